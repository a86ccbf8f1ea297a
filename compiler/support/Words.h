// What a name is made of, alike in the language, the IR and OpenCL C.
#pragma once

#include "llvm/ADT/StringExtras.h"

namespace clinker {

inline bool isWordCharacter(char C) { return llvm::isAlnum(C) || C == '_'; }

} // namespace clinker
