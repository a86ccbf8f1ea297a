// What `explain` and a profile say of a planned kernel.
#pragma once

#include "passes/Lowering.h"
#include "passes/ShareLaunches.h"
#include "passes/SizeProgram.h"

namespace clinker {

/// Whether the stage is launched at the estimates of the run-time sizes.
bool isExpected(const Stage &S);

/// All but the name and the boundaries.
KernelReport reportOf(const PlannedKernel &K);
/// All but the launches.
format::Work profiledWork(const PlannedKernel &K, const KernelReport &R, SizeProgram &Sizes);

} // namespace clinker
