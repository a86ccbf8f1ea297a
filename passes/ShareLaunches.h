// Small stages share launches: independent ones side by side, and tiny dependent ones one after
// another in a single work-group.
#pragma once

#include "compiler/schedule/Planner.h"

namespace clinker {

struct PlannedKernel {
  const Node *Of;
  std::string Name;
  Group Nests;
  std::vector<const Buffer *> Reads, Writes;
  std::vector<Stage> Stages;
  std::vector<const Buffer *> Replaces; ///< inputs that it should be free to overwrite
  /// Those that it has where the whole graph runs as one work-group.
  std::vector<Stage> Compact = {};
  /// The one that it has beside its neighbours, where a run-time batch is short.
  std::vector<Stage> Beside = {};
  /// The first and the last launch that its stages are in.
  size_t FirstLaunch = 0, LastLaunch = 0;
  size_t Number = 0;        ///< among the kernels of the report
  std::string Choices = {}; ///< those of tuning, with which its stages were planned
};

struct Step {
  const PlannedKernel *Kernel;
  const Stage *Own;
};

struct SharedLaunch {
  /// Each has groups of its own: those of its stage, or one if it has several stages.
  std::vector<std::vector<Step>> Chains;

  /// If not empty, it stands in for its kernels' other launches where these guards hold.
  Index Small = {};
  /// Guards besides those of its stages, such as tuning's.
  Index When = {};

  const Step &first() const { return Chains[0][0]; }
  bool isWholeGraph() const { return !Small.empty() && Chains.size() == 1; }
  /// All of it as one stage. `OnChip` buffers stay in local memory.
  Stage combined(std::vector<const Buffer *> OnChip) const;
};

/// The kernels are in an order that they can run in.
std::vector<SharedLaunch> shareLaunches(llvm::MutableArrayRef<PlannedKernel> Kernels,
                                        const TargetInfo &Target);

} // namespace clinker
