// Turns graph nodes into terms: "the value of this node at this index".
#pragma once

#include "compiler/codegen/Term.h"
#include "compiler/ir/Graph.h"

#include "llvm/ADT/SetVector.h"

#include <map>

namespace clinker {

class TermLowering {
public:
  /// `Inputs` gives the elements of a body's inputs that are not stored.
  using Elements = llvm::function_ref<const Term *(const Node *, const Index &)>;
  explicit TermLowering(llvm::function_ref<const Buffer *(const Node *)> Stored,
                        Elements Inputs = {})
      : Stored(Stored), Inputs(Inputs) {}

  const Term *at(const Node *N, const Index &At);
  /// The index into a reduction's operand, from that of its result and a flat position along it.
  static Index operandIndex(const Node *Reduction, const Index &Kept, Expr Along);

  /// Notes why the node has no term, and gives a stand-in.
  const Term *refuse(const char *Reason, const Node &N);
  /// A copy that lasts as long as terms do.
  static llvm::StringRef keptName(llvm::StringRef Name);

  /// If set, the terms are meaningless.
  const char *Refusal = nullptr;
  /// Sizes that index arithmetic reaches, apart from those of buffers.
  Index Reach;
  /// The node that each reduction came from.
  llvm::DenseMap<const Term *, const Node *> Origins;

  /// The sorts that were met. Each one's positions appear as loads from a buffer of its own.
  llvm::SmallDenseMap<const Node *, const Buffer *, 2> Sorts;

  /// The scans that have been met.
  llvm::SmallSetVector<const Node *, 2> Scans;

private:
  const Term *compute(const Node *N, const Index &At);
  const Term *viewed(const Node *N, const Index &At);
  const Term *reduced(const Node *N, const Index &At);
  const Term *scanned(const Node *N, const Index &At);
  const Term *looped(const Node *Result, const Index &At); // RoundsLowering.cpp

  llvm::function_ref<const Buffer *(const Node *)> Stored;
  Elements Inputs;
  std::map<std::pair<const Node *, llvm::SmallVector<const Polynomial *, 4>>, const Term *> Done;
};

/// The sizes of a Reduce's or a Scan's operand on the axes that it runs along.
Shape reducedSizes(const Node *N);
/// An index or a shape without the axis of a Scan.
Index keptPart(const Node *Scan, Index Whole);
/// The variable that reductions of this length run over, unless they are inside another.
Expr alongVariable(Expr Length);
Combiner combinerOf(Reducer How);

} // namespace clinker
