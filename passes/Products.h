// Recognizes matrix products and convolutions in a graph, for the passes that choose their layouts.
#pragma once

#include "compiler/ir/Graph.h"

namespace clinker {

/// A sum of the products of two factors, perhaps under conditions.
struct Product {
  const Node *Sum;
  /// The nodes between the sum and the factors.
  llvm::SmallVector<const Node *, 4> Terms;
  /// Without the casts that widen them.
  std::array<const Node *, 2> Factors;
  Index Axes;

  static std::optional<Product> of(const Node &N);

  bool sums(Expr Axis) const;
  bool sumsAlong(Expr Position) const;
  /// The index that a factor reads its source at, and that source.
  Index indexOf(unsigned Side) const;
  const Node *sourceOf(unsigned Side) const;
  bool reads(unsigned Side, Expr Axis) const;
  /// Whether a factor adds an axis that is kept to one that is summed.
  bool readsWindows(unsigned Side) const;
};

} // namespace clinker
