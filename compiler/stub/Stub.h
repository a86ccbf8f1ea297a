// Writes the C and C++ source that an application links: a module under a typed API.
#pragma once

#include "runtime/format/module.h"

#include "llvm/Support/Error.h"

namespace clinker {

struct StubOptions {
  /// Holds the class Model, as in "app::vision". If empty, clinker::models::NAME.
  std::string Namespace;
};

struct StubFile {
  std::string Name;                  ///< without a folder; all belong in the same one
  std::vector<format::Bytes> Pieces; ///< the contents, as format::write_file takes them
};

/// NAME.clk.h and NAME.clk.cpp, where NAME is the module's. A large module comes before them as
/// NAME.clk.bin, which the assembler includes.
llvm::Expected<std::vector<StubFile>> emitStub(const format::Module &Module,
                                               const StubOptions &Options);

} // namespace clinker
