// Gives intermediate values their scratch buffers, and finds which outputs may overwrite inputs.
#pragma once

#include "passes/Fusion.h"
#include "passes/ShareLaunches.h"

namespace clinker {

struct ScratchPlan {
  llvm::DenseMap<const Buffer *, unsigned> SlotOf;
  std::vector<Index> Slots; ///< the bytes of each tenant; a slot is as large as its largest
};

/// `Uses` has the scratch values that each launch touches. Those whose lives are apart share a
/// slot.
ScratchPlan planScratch(llvm::ArrayRef<std::vector<const Buffer *>> Uses);

/// The pairs in which the input is dead, or dies element by element, when the output is written.
/// A null output is passed over.
std::vector<format::InPlace> planInPlace(llvm::ArrayRef<PlannedKernel> Kernels,
                                         llvm::ArrayRef<const Buffer *> Inputs,
                                         llvm::ArrayRef<const Buffer *> Outputs);

/// Carried values that pass buffers among them. Each member takes over that of the one before.
struct Ring {
  llvm::SmallVector<unsigned, 2> Members;
  bool NeedsSpare;
};

/// `Pairs` are the body's inputs and outputs that may share a buffer.
std::vector<Ring> planRings(const Fused &Body, llvm::ArrayRef<format::InPlace> Pairs);

} // namespace clinker
