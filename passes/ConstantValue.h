// Computes the dense elements of a node that is made of constants alone, at about the speed of
// memory for what is done to weights: transposes, joins, casts and scalings.
#pragma once

#include "compiler/ir/Graph.h"

#include "llvm/ADT/SetVector.h"

namespace clinker {

/// What computing a node takes.
struct ConstantWork {
  llvm::SmallSetVector<const Node *, 4> Sources; ///< the Constants that it reads
  int64_t MostElements = 0;                      ///< of any node on the way
};

/// Nothing where the node depends on an input or a size, or is more than a few steps from its
/// constants.
std::optional<ConstantWork> constantWork(const Node &N);

/// Of a node that has a ConstantWork.
Bytes constantValue(const Node &N);

} // namespace clinker
