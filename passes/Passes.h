// The graph-to-graph passes, and the one list that orders them.
#pragma once

#include "compiler/ir/Graph.h"

namespace clinker {

struct Pass {
  llvm::StringRef Name; ///< its flag in clinker-opt
  llvm::StringRef Summary;
  void (*Run)(Graph &);
};

/// Every pass that is the same for all targets.
llvm::ArrayRef<Pass> allPasses();

/// Takes a graph from the front end to the form that fusion expects: no Reshape, no dead node, and
/// no arithmetic in f16 or bf16.
void optimize(Graph &G);

} // namespace clinker
