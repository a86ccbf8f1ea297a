// Solves an index map for the elements that read a given element of its source, so that what flows
// back through a view can be gathered, and need not be scattered.
#pragma once

#include "compiler/ir/IndexMap.h"

namespace clinker {

struct MapInverse {
  /// Variables that pick an element of the source, and their values over the source's axes.
  Index Kept, KeptValues;
  /// Over the source's axes: where one is negative, the element has no reader.
  Index Reached;
  /// Variables that run over the readers of that element.
  Index Summed;
  /// The reader's index, over both. It counts where it is in range and all conditions are >= 0.
  Index At, Conditions;
  /// False where some part of the map was not solved, and `Summed` tries every candidate for it.
  bool Solved = true;
};

/// `Map` has no lookups. It ranges over `Sizes`, and reads a tensor of the shape `Source`.
MapInverse invert(const IndexMap &Map, const Shape &Sizes, const Shape &Source);

} // namespace clinker
