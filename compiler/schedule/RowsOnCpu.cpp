// The row planner's plans for a CPU.

#include "compiler/schedule/Accumulator.h"
#include "compiler/schedule/Cost.h"
#include "compiler/schedule/RowPlanner.h"

namespace clinker {

/// A group's share of a row, in place of ElementsPerGroup, where each element runs a loop.
static constexpr int64_t LoopsPerCpuGroup = 256;
/// Rows of a column block on a CPU: the lines beside one vector's are still cached for the next.
static constexpr int64_t CpuColumnBlock = 128;

RowKernel RowPlanner::cpuRows(bool Cached, bool Whole) const {
  RowKernel K = Base;
  K.AcrossRows = false;
  K.Along.useLanes(CpuLanes);
  K.Along.Whole |= Whole;
  K.Slots = loopSlots(LoopSlots);
  if (Cached)
    K.CachedLength = llvm::alignTo(N.rowLength().constant().value_or(CpuCachedLength), CpuLanes);
  else
    K.Stores = withSinglePassReductions(N.Stores, N.Along);
  return K;
}

void RowPlanner::planCpuColumns(Planner P) const {
  RowKernel K = Base;
  K.AcrossRows = true;
  K.Rows.useLanes(CpuLanes);
  if (int64_t Length = N.rowLength().constant().value_or(0);
      Length > 0 && Length <= ShortRow && mayUnroll(4 * Length)) {
    K.Slots = Length;
    K.Resident = true;
    return P.add(K.stage(Target));
  }
  K.Slots = loopSlots(LoopSlots);
  int64_t Block = Target.choose("block", CpuColumnBlock, {16, 32, 64, 512});
  Index Tall{N.rowLength() - 4 * Block, N.rowLength() * N.rowCount() - ElementsPerGroup};
  if (auto Blocked = MaySplit && Base.AcrossRows ? P.option(Tall) : std::nullopt) {
    RowKernel Cut = K;
    Cut.Parts = Expr::alias("parts", floorDiv(N.rowLength(), Block));
    addInParts(*Blocked, Cut);
  }
  P.add(K.stage(Target));
}

void RowPlanner::planOnCpu(Planner P) const {
  // Rows too short for a vector are done side by side, whatever the strides.
  Expr Run = Base.Along.innerExtent();
  bool Narrow = knownAtLeast(CpuLanes / 4, Base.Rows.innerExtent()) && !knownAtLeast(ShortRow, Run);
  if (Base.AcrossRows && !Narrow)
    return planCpuColumns(P);
  if (auto Short = N.Rows.empty() ? std::nullopt : P.option({ShortRow - 1 - Run}))
    planCpuColumns(*Short);
  // Along several axes, rounds can run on from one run to the next only if no vector is short.
  if (auto Whole = N.Along.size() > 1 ? P.optionMultiples(Run, CpuLanes) : std::nullopt)
    planCpuRows(*Whole, true);
  if (!P.done())
    planCpuRows(P, false);
}

void RowPlanner::planCpuRows(Planner P, bool Whole) const {
  int64_t Share = RunsLoops ? LoopsPerCpuGroup : ElementsPerGroup;
  Index Starved{Target.EnoughGroups - 1 - N.rowCount(), N.rowLength() - 2 * Share};
  if (auto Few = MaySplit ? P.option(Starved) : std::nullopt) {
    RowKernel Cut = cpuRows(false, Whole);
    Cut.Parts = Expr::alias("parts", floorDiv(N.rowLength(), Share));
    addInParts(*Few, Cut);
  }
  bool Streams = singlePass() || !Target.choose("cached", true, {false});
  if (auto Cached = Streams ? std::nullopt : P.option({CpuCachedLength - N.rowLength()}))
    Cached->add(cpuRows(true, Whole).stage(Target));
  if (!P.done())
    P.add(cpuRows(false, Whole).stage(Target));
}

} // namespace clinker
