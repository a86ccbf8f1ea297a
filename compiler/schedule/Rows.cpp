// The row planner's choice of axes, and its plans for a GPU.

#include "compiler/schedule/Accumulator.h"
#include "compiler/schedule/Cost.h"
#include "compiler/schedule/RowPlanner.h"
#include "compiler/schedule/Scan.h"
#include "compiler/schedule/Unroll.h"

#include <cmath>

namespace clinker {

/// Fewer rows side by side would leave most of a device idle.
static constexpr double FewestSharingRows = 1024;
/// Groups that run loops are few and long, so smaller ones share the processors more evenly.
static constexpr unsigned LoopGroupSize = 128;
/// Elements that no GPU's cache holds between two passes.
static constexpr int64_t LargerThanCache = 1 << 23;

double putContiguousAxisLast(Index &Axes, llvm::ArrayRef<const Term *> Accesses) {
  if (Axes.empty())
    return HUGE_VAL;
  auto Scattered = [&](Expr Axis) { return scatteredBytes(Accesses, Axis); };
  auto Best = std::ranges::min_element(Axes.rbegin(), Axes.rend(), {}, Scattered).base() - 1;
  std::rotate(Best, Best + 1, Axes.end());
  return Scattered(Axes.back());
}

void RowPlanner::addInParts(const Planner &P, RowKernel K) const {
  planInParts(P, {N.Rows, N.Along, withSinglePassReductions(N.Stores, N.Along)}, K.Parts,
              K.AcrossRows, [&](std::vector<Store> Partials, Expr Part) {
                K.Stores = std::move(Partials);
                K.Part = Part;
                return K.stage(P.Target);
              });
}

RowPlanner::RowPlanner(const TargetInfo &Target, Nest Given, bool MaySplit)
    : Target(Target), N(std::move(Given)), MaySplit(MaySplit), Accesses(accessesOf(N.Stores)) {
  Base = {.Stores = N.Stores, .Rows = {N.Rows}, .Along = {N.Along}, .GroupSize = Target.GroupSize};
  double AlongRows = putContiguousAxisLast(Base.Along.Axes, Accesses);
  double AcrossRows = putContiguousAxisLast(Base.Rows.Axes, Accesses);
  // Windows side by side read neighbouring elements, and need no team.
  Base.AcrossRows = AcrossRows < AlongRows || (AcrossRows == AlongRows && slides(N));
  // Rows that all pass over the same elements, as in an N-body sum, share each load side by side.
  auto Own = [&](const Term *T) { return T->usesAny(N.Along) && T->usesAny(N.Rows); };
  if (llvm::none_of(Accesses, Own) && estimated(N.rowCount()) >= FewestSharingRows &&
      !holdsLoop(valuesOf(N.Stores)) &&
      llvm::any_of(Accesses, [&](const Term *T) { return T->usesAny(N.Along); }))
    Base.AcrossRows = true;
  Operations =
      operationsIn(valuesOf(N.Stores), [&](const Term *T) { return T->usesAny(N.Along); }) + 1;
  RunsLoops = holdsLoop(valuesOf(N.Stores));
  // The states of a column team would overflow local memory in a larger group.
  this->Target.GroupSize = Base.GroupSize =
      Target.choose("group", Target.GroupSize, {64, 128, 512},
                    alongRows() ? Target.LargestGroup : Target.GroupSize);
}

void RowPlanner::plan(Planner P) const {
  if (Target.serial())
    return planOnCpu(P);
  std::optional<int64_t> Length = N.rowLength().constant();
  bool Vectors = alongRows() && N.Along.size() == 1 && Length.value_or(0) % 4 == 0;
  // Tiles take the room of the cache that a gather needs.
  bool Gathers = llvm::any_of(Accesses, [](const Term *T) { return !T->Lookups.empty(); });
  if (Length && *Length <= (Gathers ? HeldElements : ShortRow) && *Length > 0 && alongRows() &&
      !Vectors && mayUnroll(*Length))
    return P.add(shortRows(*Length).stage(Target));
  if (auto Short = !Length && alongRows()
                       ? P.option({N.rowLength() - 1, HeldElements - 1 - N.rowLength()})
                       : std::nullopt)
    Short->add(shortRows(HeldElements - 1).stage(Target));
  withLanes(P, [&](Planner &Each, const RowKernel &K) {
    bool OnlyLong = planResident(Each, K) && alongRows();
    planStreamed(Each, K, OnlyLong);
  });
}

void RowPlanner::planScans(Planner &P) const {
  auto Offer = [&](int64_t LargestTeam) {
    if (auto Held = mayUnroll(HeldElements)
                        ? P.option({N.rowLength() - 1, HeldElements * LargestTeam - N.rowLength()})
                        : std::nullopt)
      withLanes(*Held, [&](Planner &Each, const RowKernel &K) {
        addResident(Each, resident(K, HeldElements, LargestTeam));
      });
  };
  Offer(Target.GroupSize);
  if (Target.LargestGroup > Target.GroupSize)
    Offer(Target.LargestGroup);
}

unsigned RowPlanner::loopSlots(unsigned Default) const {
  return mayUnroll(4 * LoopSlots) ? Target.choose("slots", Default, {1, 2, 4, 8}) : 1;
}

void RowPlanner::withLanes(Planner &P, llvm::function_ref<void(Planner &, const RowKernel &)> Plan,
                           const Index &Guards) const {
  RowKernel Wide = Base;
  Walk &Lanes = laneWalk(Wide);
  unsigned Full = lanesFor(Target, N.Stores, Lanes.Axes.back());
  // Each lane of a column has a state of its own, which the team exchanges in local memory.
  Lanes.Lanes = std::min(Full, Base.AcrossRows ? 4U : 8U);
  // Two slots of eight lanes would leave up to half of a held row's registers empty.
  if (Full == 8 && !singlePass() &&
      !knownAtLeast(N.rowLength() - 1, MostHeldElements * Target.LargestGroup))
    Lanes.Lanes = 4;
  Lanes.Lanes = Target.choose("lanes", Lanes.Lanes, {1, 2, 4}, Lanes.Lanes);
  if (std::optional<int64_t> Extent = Lanes.innerExtent().constant())
    while (*Extent % Lanes.Lanes != 0)
      Lanes.Lanes /= 2;
  if (std::optional<Planner> Whole = P.optionMultiples(Lanes.innerExtent(), Lanes.Lanes, Guards))
    Plan(*Whole, Wide);
  if (!P.done())
    Plan(P, Base);
}

RowKernel RowPlanner::shortRows(int64_t Longest) const {
  /// A work-item takes rows until it has about this many elements on their way.
  constexpr int64_t FewestElements = 8;
  RowKernel K = Base;
  K.Resident = N.rowLength().constant().has_value();
  K.Slots = K.Resident ? Longest : 1;
  int64_t Held = Longest * std::max<int64_t>(FewestElements / Longest, 1), Bytes = 0;
  for (const Term *Access : K.stagedAccesses())
    Bytes += Held * int64_t(size_of(Access->Type)) + 1;
  if (Bytes == 0 || Bytes * K.GroupSize / 2 > Target.LocalBytes ||
      knownAtLeast(K.GroupSize, N.rowCount()) || !Target.choose("staged", true, {false}))
    return K;
  if (Bytes * K.GroupSize > Target.LocalBytes / 2)
    K.GroupSize /= 2;
  K.StagedElements = Held * K.GroupSize;
  return K;
}

Expr RowPlanner::largestColumnTeam(const RowKernel &K, int64_t Items) const {
  // A few groups with long columns would leave the device idle, so each takes just one sector.
  if (knownAtLeast(Target.Processors * Items / 2, K.Rows.count()) &&
      knownAtLeast(N.rowCount() * N.rowLength(), ElementsPerGroup) &&
      knownAtLeast(ElementsPerGroup / 8, N.rowLength()))
    Items = ItemsPerLine / K.Rows.Lanes;
  Items = Target.choose("columns", Items, {4, 8, 16, 32, 64});
  return floorDiv(Target.GroupSize, powerOfTwoFor(K.Rows.count(), Items));
}

RowKernel RowPlanner::resident(RowKernel K, int64_t Elements, int64_t LargestTeam) const {
  Expr Steps = K.Along.count();
  int64_t Slots = std::max<int64_t>(Elements / laneWalk(K).Lanes, 1);
  int64_t Neighbours = ItemsPerLine * (K.Along.Lanes == 1 ? 2 : 1);
  Expr Team = powerOfTwoFor(ceilDiv(Steps, Slots), LargestTeam);
  if (K.AcrossRows)
    Team = min(Team, largestColumnTeam(K, ItemsPerLine));
  else
    Team = max(Team, powerOfTwoFor(Steps, Neighbours));
  // With few rows the device is mostly idle, and more work-items shorten each one's way.
  if (!K.AcrossRows && knownAtLeast(Target.Processors, K.Rows.count()) &&
      knownAtLeast(N.rowCount() * N.rowLength(), HeldElements * Target.GroupSize))
    Team = max(Team, powerOfTwoFor(Steps, Target.GroupSize));
  // The larger offers get only rows that fill over half of them.
  if (!K.AcrossRows && !Team.constant() && Elements * LargestTeam > HeldElements * Target.GroupSize)
    Team = LargestTeam;
  K.TeamSize = Expr::alias("team", Team);
  K.GroupSize = std::max<int64_t>(Target.GroupSize, Team.constant().value_or(1));
  K.Slots = ceilDiv(Steps, K.TeamSize).constant().value_or(Slots);
  K.Resident = true;
  if (!K.AcrossRows && !Team.constant() && K.Along.Lanes == 1 &&
      scansIn(valuesOf(N.Stores)).empty())
    K.PieceMembers = Neighbours;
  return K;
}

void RowPlanner::addResident(Planner &P, const RowKernel &K) const {
  bool Varies = alongRows() && !N.rowLength().constant() && K.GroupSize <= 2 * Target.GroupSize;
  for (unsigned Quarters = K.TeamSize.constant() ? 3 : 1; Varies && Quarters < 4; ++Quarters) {
    RowKernel Fewer = K;
    Fewer.Slots = K.Slots * Quarters / 4;
    if (Fewer.Slots >= 2)
      if (auto Fits = P.option({K.TeamSize * Fewer.Slots - K.Along.count()}))
        Fits->add(Fewer.stage(Target));
  }
  P.add(K.stage(Target));
}

bool RowPlanner::planResident(Planner &P, const RowKernel &K) const {
  int64_t PerItem = Target.choose("held", HeldElements, {0, 8, 32});
  if (PerItem == 0)
    return false;
  bool Fixed = N.rowLength().constant().has_value();
  bool Rereads = !singlePass();
  // A window's few elements are one work-item's, if there are enough windows to fill the device.
  if (int64_t Length = N.rowLength().constant().value_or(0);
      K.AcrossRows && !Rereads && Length > 0 && Length <= ShortRow && mayUnroll(Length))
    if (auto Many = P.option({K.Rows.count() - int64_t(Target.Processors) * Target.GroupSize})) {
      RowKernel Alone = K;
      Alone.Slots = Length;
      Alone.Resident = true;
      Many->add(Alone.stage(Target));
    }
  auto Offer = [&](int64_t Elements, int64_t Preferred, int64_t LargestTeam) {
    int64_t Slots = Elements / std::max(K.Rows.Lanes, K.Along.Lanes);
    Expr Team = K.AcrossRows ? largestColumnTeam(K, ItemsPerLine) : LargestTeam;
    std::optional<Planner> Held =
        mayUnroll(Slots) ? P.option({K.Along.count() - 1, Team * Slots - K.Along.count()})
                         : std::nullopt;
    if (Held)
      addResident(*Held, resident(K, Preferred, LargestTeam));
    return Held.has_value();
  };
  bool TookShort = Offer(PerItem, PerItem, Target.GroupSize);
  for (int64_t Team = 2 * int64_t(Target.GroupSize);
       Rereads && !Fixed && !K.AcrossRows && Team <= Target.LargestGroup; Team *= 2)
    Offer(HeldElements, HeldElements, Team);
  if (Rereads && (Fixed || !K.AcrossRows))
    Offer(MostHeldElements, Fixed ? PerItem : MostHeldElements, Target.LargestGroup);
  return TookShort;
}

bool RowPlanner::singlePass() const {
  return readyReductions(N.Stores).size() == reductionsIn(valuesOf(N.Stores)).size() &&
         llvm::none_of(N.Stores, [&](const Store &S) {
           return N.sweeps(S) && !reductionsIn(S.Value).empty();
         });
}

void RowPlanner::planStreamed(Planner &P, RowKernel K, bool OnlyLong) const {
  if (P.done())
    return;
  unsigned Lanes = laneWalk(K).Lanes;
  K.Slots = loopSlots(Lanes == 1 ? 2 * LoopSlots : LoopSlots);
  // Where each element runs a loop, one step is worth a group, and none may wait for the rest.
  K.Masked = RunsLoops;
  K.Stores = withSinglePassReductions(N.Stores, N.Along);
  auto Teamed = [&](int64_t Items) {
    RowKernel Each = K;
    int64_t Most = Target.choose("team", Target.GroupSize, {32, 64});
    Expr Team = OnlyLong ? Most : powerOfTwoFor(K.Along.count(), Most);
    Each.TeamSize =
        Expr::alias("team", K.AcrossRows ? min(Team, largestColumnTeam(K, Items)) : Team);
    return Each;
  };
  RowKernel Whole = Teamed(Lanes == 1 ? 4 * ItemsPerLine : ItemsPerLine);
  Expr PerGroup = Whole.rowsPerGroup() * K.Along.count() * Lanes;
  Index Starved{Target.EnoughGroups / 2 - Whole.rowBlocks(),
                PerGroup - (K.Masked ? Target.GroupSize * Lanes + 1 : ElementsPerGroup)};
  // Rows that are read twice from memory go faster as a launch for each pass, too.
  Expr Spare = N.rowCount() * N.rowLength() - LargerThanCache;
  if (!singlePass())
    Starved = {max(min(Starved[0], Starved[1]), Spare)};
  if (P.OneGroup) {
    Whole.TeamSize = Expr::alias(
        "team", min(powerOfTwoFor(K.Along.count(), Target.GroupSize),
                    floorDiv(Target.GroupSize, powerOfTwoFor(K.Rows.count(), Target.GroupSize))));
    Whole.Masked = true;
  }
  if (std::optional<Planner> Few =
          MaySplit && Target.choose("split", true, {false}) ? P.option(Starved) : std::nullopt) {
    RowKernel Cut = Teamed(4 * ItemsPerLine);
    if (RunsLoops && !K.AcrossRows)
      Cut.TeamSize = Cut.GroupSize = LoopGroupSize;
    Expr Rounds = (K.Masked ? ceilDiv : floorDiv)(Cut.Along.count(), Cut.TeamSize * Cut.Slots);
    // A column's parts have more to store and to combine than a row's, so they are fewer.
    int64_t Groups = K.AcrossRows ? Target.EnoughGroups / 2 : 4 * Target.EnoughGroups;
    Expr Wanted =
        ceilDiv(Target.choose("groups", Groups, {128, 256, 1024, 2048}), max(Cut.rowBlocks(), 1));
    Cut.Parts = Expr::alias("parts", max(min(Wanted, Rounds), 2));
    addInParts(*Few, Cut);
  }
  P.add(Whole.stage(Target));
}

void planRows(Planner P, const Nest &N, bool MaySplit) {
  if (N.rowCount() != 0 && !P.done())
    RowPlanner(P.Target, N, MaySplit).plan(P);
}

void planResidentScans(Planner &P, const Nest &N) {
  if (P.Target.serial())
    return;
  if (RowPlanner Rows(P.Target, N, false); Rows.alongRows())
    Rows.planScans(P);
}

} // namespace clinker
