// Turns graph nodes into terms: "the value of this node at this index".
#pragma once

#include "compiler/codegen/Term.h"
#include "compiler/ir/Graph.h"

#include <map>

namespace clinker {

class TermLowering {
public:
  explicit TermLowering(llvm::function_ref<const Buffer *(const Node *)> Stored) : Stored(Stored) {}

  const Term *at(const Node *N, const Index &At);
  /// The index into a reduction's operand, from that of its result and a flat position along it.
  static Index operandIndex(const Node *Reduction, const Index &Kept, Expr Along);

  /// Sizes that index arithmetic reaches, apart from those of buffers.
  Index Reach;
  /// The node that each reduction came from.
  llvm::DenseMap<const Term *, const Node *> Origins;

  /// The sorts that were met. Each one's positions appear as loads from a buffer of its own.
  llvm::SmallDenseMap<const Node *, const Buffer *, 2> Sorts;

private:
  const Term *compute(const Node *N, const Index &At);
  const Term *viewed(const Node *N, const Index &At);
  const Term *reduced(const Node *N, const Index &At);

  llvm::function_ref<const Buffer *(const Node *)> Stored;
  std::map<std::pair<const Node *, llvm::SmallVector<const Polynomial *, 4>>, const Term *> Done;
};

/// The sizes of a Reduce's or a Scan's operand on the axes that it runs along.
Shape reducedSizes(const Node *N);
/// The variable that reductions of this length run over, unless they are inside another.
Expr alongVariable(Expr Length);
Combiner combinerOf(Reducer How);

} // namespace clinker
