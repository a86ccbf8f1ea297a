// Readies a graph for merging. An update, and a loop that holds one, destroys the value that it
// starts from. So all that reads that value is put before it, or else it is given a copy.
#pragma once

#include "passes/Fusion.h"

#include <map>

namespace clinker {

struct Prepared {
  /// Has a node of its own for each output that needs a buffer of its own.
  Graph G;
  std::vector<bool> IsSeed = {};
  std::map<const Node *, HostLoop> Loops = {};
  /// For an update or a loop, the positions of the operands that it overwrites.
  std::map<const Node *, llvm::SmallVector<unsigned, 2>> Overwrites = {};

  /// The value whose buffer the node's own takes over, or null.
  const Node *overwrittenBy(const Node *N) const;
};

Prepared prepare(const Graph &G, const TargetInfo &Target, bool IsBody, bool Merges);

} // namespace clinker
