// Gives intermediate values their scratch buffers, and finds which outputs may overwrite inputs.
#pragma once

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
std::vector<format::InPlace> planInPlace(llvm::ArrayRef<PlannedKernel> Kernels,
                                         llvm::ArrayRef<const Buffer *> Inputs,
                                         llvm::ArrayRef<const Buffer *> Outputs);

} // namespace clinker
