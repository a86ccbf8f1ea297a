// The kernel IR: nested blocks of statements. The printer lays them out and decides nothing.
#pragma once

#include "llvm/ADT/StringRef.h"

#include <list>
#include <string>

namespace clinker {

struct Statement {
  enum Kind : uint8_t {
    Simple,
    Comment,
    Block, ///< Text is its head: "if (...)", "for (...)" or nothing
    Else,  ///< follows a Block
  } K;
  std::string Text;
  std::list<Statement> Body = {};
};

std::string print(const Statement &S);

/// Users' text, made safe to stand in a line comment.
std::string shortComment(llvm::StringRef Text);
/// Users' text, made safe to begin an identifier.
std::string identifierText(llvm::StringRef Text);

} // namespace clinker
