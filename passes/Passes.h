// The graph-to-graph passes, and the one list that orders them.
#pragma once

#include "compiler/ir/Graph.h"

namespace clinker {

// Each has a file of its own, which says what it does. All take time linear in the graph's size.
void specializeDTypes(Graph &G);
void foldConstants(Graph &G);
void foldViews(Graph &G);
void simplify(Graph &G);
void simplifyLoops(Graph &G);
void eliminateCommonSubexpressions(Graph &G);
void eliminateDeadCode(Graph &G);
void hoistScales(Graph &G);
void foldScales(Graph &G);
void foldScatters(Graph &G);
void layOutActivations(Graph &G);
void layOutWeights(Graph &G);
void formFma(Graph &G);

struct Pass {
  llvm::StringRef Name; ///< its flag in clinker-opt
  llvm::StringRef Summary;
  void (*Run)(Graph &);

  /// On the graph, after the bodies of its loops.
  void run(Graph &G) const;
};

/// Every pass that is the same for all targets.
llvm::ArrayRef<Pass> allPasses();

/// The passes that `optimize` runs, in order. Some come more than once.
llvm::ArrayRef<const Pass *> pipeline();

/// Takes a graph from the front end to the form that fusion expects: no Reshape, no dead node, and
/// no arithmetic in f16 or bf16.
void optimize(Graph &G);
/// Likewise, but computes all that the source does, in the way that it says.
void legalize(Graph &G);

} // namespace clinker
