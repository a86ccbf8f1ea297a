// Keeps users' text from becoming code, in the comments of both the kernels and the stub.
#pragma once

#include "llvm/ADT/StringExtras.h"

#include <algorithm>

namespace clinker {

/// Text that cannot end or extend a line comment. A "?" goes too, as it may spell a backslash.
inline std::string commentText(llvm::StringRef Text) {
  std::string Safe = Text.str();
  std::ranges::replace_if(
      Safe, [](char C) { return !llvm::isPrint(C) || C == '\\' || C == '?'; }, '_');
  return Safe;
}

} // namespace clinker
