// Fusion decides which values reach memory, and which of those one kernel computes together.
#pragma once

#include "compiler/codegen/Target.h"
#include "compiler/schedule/Nest.h"

namespace clinker {

/// With the sizes that go with them, this many buffers stay within OpenCL's 1,024 bytes of
/// arguments.
inline constexpr size_t MostBuffers = 80;

/// By node: whether it starts as a kernel of its own. Any other node is computed again by each
/// kernel that needs it. One linear pass settles the clear cases, and leaves the rest to `fuse`.
/// `Seeds` has those that are settled already.
std::vector<bool> chooseSeeds(const Graph &G, const TargetInfo &Target, std::vector<bool> Seeds);

struct Fused;

/// A loop whose launches the host repeats.
struct HostLoop {
  std::shared_ptr<Fused> Body;
  std::string Reason; ///< why it is not inside a kernel
};

struct Fused {
  /// Inputs, constants, kernels, the host's loops with their counts, and the results of both.
  Graph G;
  /// For each kernel in order, the numbers of the neighbours that it is not one with, and why.
  std::vector<std::vector<std::pair<size_t, std::string>>> Boundaries = {};
  std::vector<HostLoop> Loops = {}; ///< in order
  /// For a result that is written in place, the value whose buffer it takes over.
  llvm::DenseMap<const Node *, const Node *> Overwritten =
      llvm::DenseMap<const Node *, const Node *>();

  /// The first value that lies in the node's buffer.
  const Node *storageOf(const Node *N) const;
  /// For a loop's body: the carried value whose buffer holds that output, if any does.
  std::optional<unsigned> sourceOf(unsigned Output) const;
};

/// `G` has been through `optimize`. The outputs lie in different buffers, and only one that
/// replaces a variable may lie in an input's. Unless it `Merges`, each seed stays a kernel of its
/// own.
Fused fuse(const Graph &G, const TargetInfo &Target, bool Merges = true);

/// Likewise for a loop's body, any of whose outputs may lie in any carried value's buffer.
Fused fuseBody(const Graph &Body, const TargetInfo &Target, bool Merges);

/// The input of the output's name and type, such as a variable's old value, or null.
const Node *replacedBy(const Graph &G, const Output &Out);

/// A buffer for the node's value, named after it.
const Buffer *bufferFor(const Node &N, llvm::StringRef Role);

} // namespace clinker
