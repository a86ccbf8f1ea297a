// check-opencl TARGET [f64]: checks a kernel from standard input as if the compiler had emitted it.

#include "compiler/check/Check.h"

#include "llvm/Support/MemoryBuffer.h"

using namespace clinker;

int main(int Count, char **Arguments) {
  auto Text = llvm::MemoryBuffer::getSTDIN();
  std::optional<format::Target> Target =
      Count > 1 ? format::target_named(Arguments[1]) : std::nullopt;
  if (!Target || !Text)
    return 2;
  format::Code Code{.target = *Target};
  Code.kernels.push_back({.source = (*Text)->getBuffer().str(), .needs_f64 = Count > 2});
  llvm::ExitOnError()(checkEmittedCode({.code = {Code}}));
  return 0;
}
