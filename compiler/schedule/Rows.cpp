// Chooses the shape of the row kernel for a nest with reductions.

#include "compiler/schedule/Accumulator.h"
#include "compiler/schedule/Cost.h"
#include "compiler/schedule/RowKernel.h"
#include "compiler/schedule/Unroll.h"

#include <cmath>

namespace clinker {

double putContiguousAxisLast(Index &Axes, llvm::ArrayRef<const Term *> Accesses) {
  if (Axes.empty())
    return HUGE_VAL;
  auto Scattered = [&](Expr Axis) { return scatteredBytes(Accesses, Axis); };
  auto Best = std::ranges::min_element(Axes.rbegin(), Axes.rend(), {}, Scattered).base() - 1;
  std::rotate(Best, Best + 1, Axes.end());
  return Scattered(Axes.back());
}

namespace {

/// Elements of a row that a GPU work-item holds by choice, and at most: registers limit how many
/// work-items are in flight.
constexpr int64_t HeldElements = 16, MostHeldElements = 32;
/// A row up to this long is one work-item's, with its loop unrolled.
constexpr int64_t ShortRow = 32;
/// Fewer rows side by side would leave most of a device idle.
constexpr double FewestSharingRows = 1024;
/// Vectors that are loaded together in a loop, to cover the latency of memory.
constexpr unsigned LoopSlots = 4;
/// Unrolling stops at about this many operations, which drivers still compile quickly.
constexpr int64_t MostUnrolledOperations = 4096;
/// Neighbouring work-items that read one 128-byte line between them, at 16 bytes each.
constexpr int64_t ItemsPerLine = 8;
/// What a group streams in about the time of the launches that splitting its rows would add.
constexpr int64_t ElementsPerGroup = 1 << 15;
/// The same on a CPU, where each element runs a loop.
constexpr int64_t LoopsPerCpuGroup = 256;
/// Groups that run loops are few and long, so smaller ones share the processors more evenly.
constexpr unsigned LoopGroupSize = 128;
/// Elements that no GPU's cache holds between two passes.
constexpr int64_t LargerThanCache = 1 << 23;
/// The longest row that a CPU keeps in its cache between passes.
constexpr int64_t CpuCachedLength = 1 << 15;
/// Rows of a column block on a CPU: the lines beside one vector's are still cached for the next.
constexpr int64_t CpuColumnBlock = 128;

void planInParts(const Planner &P, const Nest &N, RowKernel K) {
  planInParts(P, {N.Rows, N.Along, withSinglePassReductions(N.Stores, N.Along)}, K.Parts,
              K.AcrossRows, [&](std::vector<Store> Partials, Expr Part) {
                K.Stores = std::move(Partials);
                K.Part = Part;
                return K.stage(P.Target);
              });
}

class RowPlanner {
public:
  RowPlanner(const TargetInfo &Target, Nest Given, bool MaySplit)
      : Target(Target), N(std::move(Given)), MaySplit(MaySplit), Accesses(accessesOf(N.Stores)) {
    Base = {
        .Stores = N.Stores, .Rows = {N.Rows}, .Along = {N.Along}, .GroupSize = Target.GroupSize};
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

  bool alongRows() const { return !Base.AcrossRows; }

  void plan(Planner P) const {
    if (Target.serial())
      return planOnCpu(P);
    std::optional<int64_t> Length = N.rowLength().constant();
    bool Vectors = alongRows() && N.Along.size() == 1 && Length.value_or(0) % 4 == 0;
    if (Length && *Length <= ShortRow && *Length > 0 && alongRows() && !Vectors &&
        mayUnroll(*Length))
      return P.add(shortRows(*Length).stage(Target));
    if (auto Short = !Length && alongRows()
                         ? P.option({N.rowLength() - 1, HeldElements - 1 - N.rowLength()})
                         : std::nullopt)
      Short->add(shortRows(HeldElements - 1).stage(Target));
    withLanes(P, [&](Planner &Each, const RowKernel &K) {
      planResident(Each, K);
      planStreamed(Each, K);
    });
  }

  void planScans(Planner &P) const {
    auto Offer = [&](int64_t LargestTeam) {
      if (auto Held =
              mayUnroll(HeldElements)
                  ? P.option({N.rowLength() - 1, HeldElements * LargestTeam - N.rowLength()})
                  : std::nullopt)
        withLanes(*Held, [&](Planner &Each, const RowKernel &K) {
          Each.add(resident(K, HeldElements, LargestTeam).stage(Target));
        });
    };
    Offer(Target.GroupSize);
    if (Target.LargestGroup > Target.GroupSize)
      Offer(Target.LargestGroup);
  }

  /// Plans the sizes at which the column reductions can go along, and leaves the others to `P`.
  void planWithColumns(Planner &P, const Nest &Across) const {
    auto Add = [&](const Planner &To, RowKernel K) { addWithColumns(To, std::move(K), Across); };
    if (Target.serial()) {
      if (auto Cached = P.option({N.rowLength() - ShortRow, CpuCachedLength / 2 - N.rowLength()}))
        Add(*Cached, cpuRows(true));
      return;
    }
    auto Offer = [&](Planner &From, RowKernel K, int64_t Elements, Expr Team) {
      int64_t Slots = Elements / K.Along.Lanes;
      std::optional<Planner> Held =
          From.option({K.Along.count() - 1, Team * Slots - K.Along.count()});
      if (!Held)
        return;
      K = resident(K, Elements, Target.GroupSize);
      if (!K.TeamSize.constant() && Team != Target.GroupSize)
        K.TeamSize = Team;
      // A group stays for many blocks, so it must keep enough bytes on their way by itself.
      K.Blocks = std::clamp<int64_t>(MostHeldElements / (int64_t(K.Slots) * K.Along.Lanes), 1, 3);
      Add(*Held, K);
    };
    if (!mayUnroll(HeldElements))
      return;
    withLanes(P,
              [&](Planner &Each, const RowKernel &K) {
                // A team of a fixed size keeps the addresses of all slots out of registers.
                if (!N.rowLength().constant())
                  Offer(Each, K, HeldElements * 3 / 4, 4 * ItemsPerLine);
                Offer(Each, K, HeldElements, Target.GroupSize);
              },
              {N.rowLength() - 1, HeldElements * Target.GroupSize - N.rowLength()});
  }

private:
  bool mayUnroll(int64_t Slots) const { return Slots * Operations <= MostUnrolledOperations; }
  unsigned loopSlots(unsigned Default) const {
    return mayUnroll(4 * LoopSlots) ? Target.choose("slots", Default, {1, 2, 4, 8}) : 1;
  }
  static Walk &laneWalk(RowKernel &K) { return K.AcrossRows ? K.Rows : K.Along; }

  /// Plans with vectors where the contiguous axis is a whole number of them, and without elsewhere.
  void withLanes(Planner &P, llvm::function_ref<void(Planner &, const RowKernel &)> Plan,
                 const Index &Guards = {}) const {
    RowKernel Wide = Base;
    Walk &Lanes = laneWalk(Wide);
    // Each lane of a column has a state of its own, which the team exchanges in local memory.
    Lanes.Lanes =
        std::min(lanesFor(Target, N.Stores, Lanes.Axes.back()), Base.AcrossRows ? 4U : 8U);
    Lanes.Lanes = Target.choose("lanes", Lanes.Lanes, {1, 2, 4}, Lanes.Lanes);
    if (std::optional<int64_t> Extent = Lanes.innerExtent().constant())
      while (*Extent % Lanes.Lanes != 0)
        Lanes.Lanes /= 2;
    if (std::optional<Planner> Whole = P.optionMultiples(Lanes.innerExtent(), Lanes.Lanes, Guards))
      Plan(*Whole, Wide);
    if (!P.done())
      Plan(P, Base);
  }

  /// A work-item to a row, of at most `Longest` elements.
  RowKernel shortRows(int64_t Longest) const {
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

  /// The largest team of a column that still leaves `Items` neighbours on neighbouring columns.
  Expr largestColumnTeam(const RowKernel &K, int64_t Items) const {
    // A few groups with long columns would leave the device idle, so each takes just one sector.
    if (knownAtLeast(Target.Processors * Items / 2, K.Rows.count()) &&
        knownAtLeast(N.rowCount() * N.rowLength(), ElementsPerGroup) &&
        knownAtLeast(ElementsPerGroup / 8, N.rowLength()))
      Items = ItemsPerLine / K.Rows.Lanes;
    Items = Target.choose("columns", Items, {4, 8, 16, 32, 64});
    return floorDiv(Target.GroupSize, powerOfTwoFor(K.Rows.count(), Items));
  }

  RowKernel resident(RowKernel K, int64_t Elements, int64_t LargestTeam) const {
    Expr Steps = K.Along.count();
    int64_t Slots = std::max<int64_t>(Elements / laneWalk(K).Lanes, 1);
    Expr Team = powerOfTwoFor(ceilDiv(Steps, Slots), LargestTeam);
    if (K.AcrossRows)
      Team = min(Team, largestColumnTeam(K, ItemsPerLine));
    else
      Team = max(Team, powerOfTwoFor(Steps, ItemsPerLine * (K.Along.Lanes == 1 ? 2 : 1)));
    // With few rows the device is mostly idle, and more work-items shorten each one's way.
    if (!K.AcrossRows && knownAtLeast(Target.Processors, K.Rows.count()) &&
        knownAtLeast(N.rowCount() * N.rowLength(), HeldElements * Target.GroupSize))
      Team = max(Team, powerOfTwoFor(Steps, Target.GroupSize));
    K.TeamSize = Expr::alias("team", Team);
    K.GroupSize = std::max<int64_t>(Target.GroupSize,
                                    Team.constant().value_or(K.AcrossRows ? 1 : LargestTeam));
    K.Slots = ceilDiv(Steps, K.TeamSize).constant().value_or(Slots);
    K.Resident = true;
    return K;
  }

  void planResident(Planner &P, const RowKernel &K) const {
    int64_t PerItem = Target.choose("held", HeldElements, {0, 8, 32});
    if (PerItem == 0)
      return;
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
      if (mayUnroll(Slots))
        if (auto Held = P.option({K.Along.count() - 1, Team * Slots - K.Along.count()}))
          Held->add(resident(K, Preferred, LargestTeam).stage(Target));
    };
    Offer(PerItem, PerItem, Target.GroupSize);
    // A group of the largest size would have a multiprocessor to itself, and idle at its barriers.
    if (Rereads && !Fixed && !K.AcrossRows && Target.LargestGroup > 2 * Target.GroupSize)
      Offer(HeldElements, HeldElements, 2 * int64_t(Target.GroupSize));
    if (Rereads && (Fixed || !K.AcrossRows))
      Offer(MostHeldElements, Fixed ? PerItem : MostHeldElements, Target.LargestGroup);
  }

  bool singlePass() const {
    return readyReductions(N.Stores).size() == reductionsIn(valuesOf(N.Stores)).size() &&
           llvm::none_of(N.Stores, [&](const Store &S) {
             return N.sweeps(S) && !reductionsIn(S.Value).empty();
           });
  }

  void planStreamed(Planner &P, RowKernel K) const {
    if (P.done())
      return;
    unsigned Lanes = laneWalk(K).Lanes;
    K.Slots = loopSlots(Lanes == 1 ? 2 * LoopSlots : LoopSlots);
    // Where each element runs a loop, one step is worth a group, and none may wait for the rest.
    K.Masked = RunsLoops;
    K.Stores = withSinglePassReductions(N.Stores, N.Along);
    auto Teamed = [&](int64_t Items) {
      RowKernel Each = K;
      Expr Team = powerOfTwoFor(K.Along.count(), Target.choose("team", Target.GroupSize, {32, 64}));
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
      planInParts(*Few, N, Cut);
    }
    P.add(Whole.stage(Target));
  }

  RowKernel cpuRows(bool Cached, bool Whole = false) const {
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

  void planCpuColumns(Planner P) const {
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
      planInParts(*Blocked, N, Cut);
    }
    P.add(K.stage(Target));
  }

  void planOnCpu(Planner P) const {
    // Rows too short for a vector are done side by side, whatever the strides.
    Expr Run = Base.Along.innerExtent();
    bool Narrow =
        knownAtLeast(CpuLanes / 4, Base.Rows.innerExtent()) && !knownAtLeast(ShortRow, Run);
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

  void planCpuRows(Planner P, bool Whole) const {
    int64_t Share = RunsLoops ? LoopsPerCpuGroup : ElementsPerGroup;
    Index Starved{Target.EnoughGroups - 1 - N.rowCount(), N.rowLength() - 2 * Share};
    if (auto Few = MaySplit ? P.option(Starved) : std::nullopt) {
      RowKernel Cut = cpuRows(false, Whole);
      Cut.Parts = Expr::alias("parts", floorDiv(N.rowLength(), Share));
      planInParts(*Few, N, Cut);
    }
    bool Streams = singlePass() || !Target.choose("cached", true, {false});
    if (auto Cached = Streams ? std::nullopt : P.option({CpuCachedLength - N.rowLength()}))
      Cached->add(cpuRows(true, Whole).stage(Target));
    if (!P.done())
      P.add(cpuRows(false, Whole).stage(Target));
  }

  void addWithColumns(const Planner &P, RowKernel K, const Nest &Across) const {
    // The column nest's rows are the positions along this one's rows, and the other way round.
    Index From = Across.Rows, To = unflatten(flatIndexOf(N.Along), extentsOf(Across.Rows));
    From.append(Across.Along);
    To.append(unflatten(flatIndexOf(N.Rows), extentsOf(Across.Along)));
    Rewriter Turned(Substitution(From, To)), Merged;
    Expr Groups = K.columnGroups(Target), Group = Expr::variable("s", Groups);
    Expr Column = flatIndexOf(Across.Rows);
    Expr Kept =
        Substitution(N.Along, unflatten(Column, extentsOf(N.Along)))(flatIndexOf(K.Along.Axes));
    for (const Term *R : reductionsIn(valuesOf(Across.Stores))) {
      const Buffer *Partials = P.temporary("partials", R->Type, Groups * N.rowLength());
      Term Own = *R;
      Own.Operands = Turned(R->Operands);
      K.Columns.push_back({make(Own), Partials});
      Own.Operands = {load(Partials, Group * N.rowLength() + Kept)};
      Own.Over = {Group};
      Merged.replace(field(R, 0, R->Type),
                     Groups == 1 ? Own.Operands[0] : field(make(Own), 0, R->Type));
    }
    P.add(K.stage(Target));
    Planner Small = P;
    Small.GeneralOnly = true;
    if (Groups == 1)
      planPointwise(Small, {Across.Rows, {}, Merged(Across.Stores)});
    else
      planRows(Small, {Across.Rows, {Group}, Merged(Across.Stores)}, false);
  }

  TargetInfo Target; ///< with the group size that is chosen
  Nest N;
  bool MaySplit;
  Terms Accesses;
  RowKernel Base;
  int64_t Operations;
  bool RunsLoops;
};

/// Whether a nest is a few plain reductions that need no other, and stores only their results.
bool canGoAlong(const Nest &N) {
  /// Each takes registers for every position that a work-item holds.
  constexpr size_t MostColumnReductions = 4;
  Terms Reductions = reductionsIn(valuesOf(N.Stores));
  return Reductions.size() <= MostColumnReductions &&
         Reductions.size() == readyReductions(N.Stores).size() &&
         llvm::all_of(Reductions, [](const Term *R) { return R->Operands.size() == 1; }) &&
         !N.hasSweep();
}

} // namespace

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

void planRowsAndColumns(Planner P, const Nest &Main, const Nest &Across) {
  for (auto [Rows, Columns] : {std::pair(&Main, &Across), std::pair(&Across, &Main)}) {
    RowPlanner Candidate(P.Target, *Rows, true);
    if (!Candidate.alongRows() || !canGoAlong(*Columns) || Rows->Rows.empty())
      continue;
    if (std::optional<Planner> Some = P.split({Rows->rowCount() - 1})) {
      Candidate.planWithColumns(*Some, *Columns);
      planRows(*Some, Across);
      planRows(*Some, Main);
      P.GeneralOnly = true;
    }
    break;
  }
  planRows(P, Across);
  planRows(P, Main);
}

} // namespace clinker
