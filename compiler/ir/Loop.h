// The parts of a Loop node, and the linear form of an integer such as its count.
#pragma once

#include "compiler/ir/Graph.h"

#include "llvm/ADT/MapVector.h"

namespace clinker {

inline unsigned carriedCount(const Node &Loop) { return Loop.Body->Outputs.size(); }

/// The number of the carried value that is the loop's condition, if it has one.
inline std::optional<unsigned> conditionOf(const Node &Loop) {
  const auto *Number = std::get_if<unsigned>(&Loop.Attr);
  return Number ? std::optional(*Number) : std::nullopt;
}

/// Whether the node is a loop that runs for its faults, even if nothing uses it.
bool loopHasEffects(const Node &N);

/// A size, plus each of some integers of rank 0 times a size.
struct Affine {
  Expr Constant = 0;
  llvm::MapVector<const Node *, Expr> Terms;

  /// Whether all of those integers are the host's.
  bool isOnHost() const;
};

/// Opens the sums, products and widening casts that give an integer of rank 0, apart from those
/// that `IsClosed` accepts. It takes no signed value to wrap.
Affine affineOf(const Node *N, llvm::function_ref<bool(const Node *)> IsClosed = {});

} // namespace clinker
