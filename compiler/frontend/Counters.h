// The loops whose bodies are being evaluated. A counter is a run-time size until its loop is
// closed, so that it adapts to dtypes as a number does, and conditions on it can be settled ahead.
#pragma once

#include "compiler/ir/Graph.h"

#include "llvm/ADT/DenseSet.h"

namespace clinker::frontend {

struct OpenLoop {
  Location Loc;
  Expr Round;                ///< a symbol, which counts from 0
  std::optional<Expr> Count; ///< where that is a size
  bool MayEndEarly = false;
  size_t FirstNode = 0;
  /// The nodes that stand for the carried values as a round begins.
  llvm::DenseSet<const Node *> Carried = {};
};

/// Whether the expression depends on the symbol.
bool mentions(Expr E, Expr Symbol);

struct Counters {
  std::vector<OpenLoop> Open; ///< outermost first

  bool occurIn(Expr E) const;
  bool carries(const Node *N) const;

  /// A condition on sizes alone that holds just where `Holds` does in every round, if there is one.
  /// `Worst` gets the round of each loop that comes nearest to failing.
  std::optional<Expr> forAllRounds(Expr Holds, Substitution &Worst) const;
  bool canSettle(llvm::ArrayRef<Expr> Conditions) const;
};

} // namespace clinker::frontend
