// What `explain` says of a planned kernel.
#pragma once

#include "passes/Lowering.h"
#include "passes/ShareLaunches.h"

namespace clinker {

/// Whether the stage is launched at the estimates of the run-time sizes.
bool isExpected(const Stage &S);

/// All but the name and the boundaries.
KernelReport reportOf(const PlannedKernel &K);

} // namespace clinker
