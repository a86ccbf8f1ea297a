// `explain --dot` and `--graphml`: the graph after the passes, with its kernels as clusters.
#pragma once

#include "passes/Lowering.h"

namespace clinker {

/// These draw each entry's plan for the module's first target.
void printDot(llvm::raw_ostream &OS, const Lowered &Model);
void printGraphML(llvm::raw_ostream &OS, const Lowered &Model);

/// "gate, T=f16"
std::string titleOf(const format::Entry &Entry);
/// Paths and names need not be UTF-8, but JSON, XML and DOT must.
std::string asUTF8(llvm::StringRef Text);

} // namespace clinker
