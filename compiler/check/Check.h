// Has Clang check the syntax and types of the OpenCL C that the compiler emitted, so that a fault
// of the compiler shows at build time and not on a customer's device.
#pragma once

#include "runtime/format/module.h"

#include "llvm/Support/Error.h"

namespace clinker {

/// Checks each target's program. The error holds Clang's own messages.
llvm::Error checkEmittedCode(const format::Module &Module);

} // namespace clinker
