// Cuts a source file into tokens. No word is reserved: the parser knows keywords by their place.
#pragma once

#include "compiler/frontend/Value.h"

namespace clinker::frontend {

struct Token {
  enum Kind : uint8_t { Word, Literal, Symbol, Newline, End } K;
  llvm::StringRef Text;
  Location Loc;
  Value Content = {}; ///< of a literal
};

/// The last token is End. There is no Newline inside ( ) and [ ].
llvm::Expected<std::vector<Token>> tokenize(const SourceFile &File);

} // namespace clinker::frontend
