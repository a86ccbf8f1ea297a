// Takes a program through the passes, fusion, the schedules and memory planning, to a module.
#pragma once

#include "compiler/ir/Graph.h"

namespace clinker {

/// One fused kernel, for `explain`. Figures are those at an estimate of any run-time sizes.
struct KernelReport {
  std::string Name;
  std::string Schedule;                   ///< its kind and plan, in a few words
  std::vector<Location> Lines;            ///< the source lines that it computes, in order
  std::vector<std::string> Reads, Writes; ///< "x: f32[N, 4096]"
  double Bytes = 0, Flops = 0;
  unsigned Launches = 0;
  unsigned Variants = 0; ///< launch sequences that guards on run-time sizes choose among
  std::vector<std::string> Boundaries; ///< why it is not fused with its neighbours
  const Node *Of = nullptr;            ///< in PlanReport::Fused
};

/// "file:line"
std::string briefLine(Location Loc);

/// A loop whose launches the host repeats.
struct LoopReport {
  Location Loc;
  std::string Reason; ///< why it is not inside a kernel
  bool Waits = false; ///< for its condition, in each round
  size_t FirstKernel = 0, EndKernel = 0;
};

struct PlanReport {
  std::vector<KernelReport> Kernels;
  std::vector<LoopReport> Loops;
  unsigned Launches = 0; ///< with one round of each loop
  double ScratchBytes = 0;
  std::vector<std::pair<std::string, int64_t>> AssumedSizes; ///< the estimate of each symbol
  std::shared_ptr<const Graph> Fused;
};

struct Lowered {
  format::Module Module;
  /// By entry, then by target, as Entry::plans is.
  std::vector<std::vector<PlanReport>> Reports;
};

struct Tuning;

struct LoweringOptions {
  /// Otherwise nothing is folded, simplified or contracted, and no kernels are merged.
  bool Optimizes = true;
  bool ForProfile = false; ///< fills in format::Plan::work
  Tuning *Tuned = nullptr;
};

/// `P` is as the front end gives it. The module has an entry for each of its graphs.
llvm::Expected<Lowered> lowerProgram(Program P, llvm::ArrayRef<format::Target> Targets,
                                     LoweringOptions Options = {});

} // namespace clinker
