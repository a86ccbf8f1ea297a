// check-opencl TARGET [f64]: checks a kernel from standard input as if the compiler had emitted it.

#include "compiler/check/Check.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace clinker;

int main(int Count, char **Arguments) {
  auto Text = llvm::MemoryBuffer::getSTDIN();
  if (Count < 2 || !Text)
    return 2;
  format::Code Code;
  Code.target = static_cast<format::Target>(llvm::find(format::target_names, Arguments[1]) -
                                            format::target_names.begin());
  Code.kernels.push_back({.source = (*Text)->getBuffer().str(), .needs_f64 = Count > 2});
  llvm::ExitOnError()(checkEmittedCode({.code = {Code}}));
  return 0;
}
