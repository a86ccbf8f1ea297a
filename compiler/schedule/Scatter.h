// The scatter's plans. Every run of each gives the same bits.
#pragma once

#include "compiler/schedule/Planner.h"
#include "compiler/schedule/Walk.h"

namespace clinker {

/// The rows of the updates, in vectors where a key picks a run of the target.
Walk rowsOf(const TargetInfo &Target, const Scattering &S, const Buffer *To);

/// Each plans the sizes that it suits, and leaves the others to `P`.
void planAtomicScatter(Planner &P, const Nest &Base, const Scattering &S);
void planSortedScatter(Planner &P, const Nest &Base, const Scattering &S);

} // namespace clinker
