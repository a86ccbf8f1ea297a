// Makes a user's names and text safe to write into C and C++.
#pragma once

#include "compiler/support/CommentText.h"
#include "llvm/ADT/StringSet.h"

#include <set>
#include <string>

namespace clinker {

/// Whether C and C++ both allow a name, and neither they nor their libraries reserve it.
bool isFreeIdentifier(llvm::StringRef Name);

/// The names in capitals among those given out. Any of them may be a macro of the application's.
using PossibleMacros = std::set<std::string>;

/// Gives out distinct identifiers.
class NameScope {
public:
  NameScope(PossibleMacros &Macros, std::initializer_list<llvm::StringRef> Reserved = {})
      : Macros(Macros), Taken(Reserved) {}

  /// The name itself where possible; else "class_" for "class", "n2d_model" for "2d-model", and
  /// "x_2" for a second "x".
  std::string claim(llvm::StringRef Name);

private:
  PossibleMacros &Macros;
  llvm::StringSet<> Taken;
};

/// The inside of a string literal.
std::string escapeBytes(llvm::StringRef Bytes);

} // namespace clinker
