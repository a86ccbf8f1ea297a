// What a name is made of, alike in the language, the IR and OpenCL C.
#pragma once

#include "llvm/ADT/StringExtras.h"

namespace clinker {

inline bool isWordCharacter(char C) { return llvm::isAlnum(C) || C == '_'; }

/// Letters and digits, with single underscores for all else, and none in front. `Lead` goes before
/// one that would not start with a letter.
inline std::string identifierLike(llvm::StringRef Name, char Lead) {
  std::string Text;
  for (char C : Name) {
    if (llvm::isAlnum(C))
      Text += C;
    else if (!Text.empty() && Text.back() != '_')
      Text += '_';
  }
  return Text.empty() || llvm::isDigit(Text.front()) ? Lead + Text : Text;
}

} // namespace clinker
