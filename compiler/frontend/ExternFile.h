// Makes the functions of a user's OpenCL C file fit to stand in any kernel. Each takes along only
// the declarations that it needs, with no macro or pragma, and under names that clash with nothing.
#pragma once

#include "compiler/check/Clang.h"
#include "compiler/ir/Extern.h"

namespace clinker::frontend {

struct ExternDeclaration {
  OpenCLFunction Signature;
  const ExternFunction *Code = nullptr;
  /// Where there is no code: why a model cannot call it.
  Diagnostic::Remark Refusal = {};
};

/// All but the kernels. Each name of the file gets `Suffix`.
std::vector<ExternDeclaration> externDeclarations(OpenCLFile File, llvm::StringRef Suffix);

} // namespace clinker::frontend
