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
std::vector<bool> chooseSeeds(const Graph &G, const TargetInfo &Target);

struct Fused {
  /// Inputs, constants, kernels and their results. Each output is a result of its own.
  Graph G;
  /// For each kernel in order, why it is not one with its neighbours.
  std::vector<std::vector<std::string>> Boundaries;
};

/// `G` has been through `optimize`.
/// Unless it `Merges`, each seed stays a kernel of its own.
Fused fuse(const Graph &G, const TargetInfo &Target, bool Merges = true);

/// The input of the output's name and type, such as a variable's old value, or null.
const Node *replacedBy(const Graph &G, const Output &Out);

/// A buffer for the node's value, named after it.
const Buffer *bufferFor(const Node &N, llvm::StringRef Role);

} // namespace clinker
