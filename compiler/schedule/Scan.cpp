// The scan's own kernel. A team takes a row a tile at a time: lanes, then members, then a carry.
// Few long rows are cut into parts, whose totals are scanned first to give each part its start.

#include "compiler/schedule/Scan.h"

#include "compiler/schedule/Cost.h"
#include "compiler/schedule/Planner.h"
#include "compiler/schedule/Team.h"
#include "compiler/schedule/Walk.h"

#include <fmt/core.h>

namespace clinker {

const Term *scanOf(Combiner How, const Term *X, Expr At) {
  return make({.K = Term::Scan, .Type = X->Type, .Operands = {X}, .At = At, .How = How});
}

Terms scansIn(llvm::ArrayRef<const Term *> Roots) {
  Terms Found;
  forEachTerm(Roots, [&](const Term *T) {
    if (T->K == Term::Scan)
      Found.push_back(T);
  });
  return Found;
}

const Term *after(const Accumulator &Of, const Term *Before, const Term *X) {
  return Before == Of.identity()[0] ? X : Of.combine({Before}, {X})[0];
}

const Term *scanInOrder(Evaluator &E, const Accumulator &Of,
                        llvm::MutableArrayRef<const Term *> Vectors, unsigned Lanes) {
  Expr Lane = laneVariable(Lanes);
  const Term *Total = Of.identity()[0];
  for (const Term *&X : Vectors) {
    for (unsigned Distance = 1; Distance < Lanes; Distance *= 2) {
      X = E.freeze(X);
      const Term *Behind = laneOf(X, Lanes, max(Lane - Distance, 0));
      X = apply(Fn::Select, {holds({Lane - Distance}), after(Of, Behind, X), X});
    }
    X = E.freeze(after(Of, Total, E.freeze(X)));
    Total = Lanes > 1 ? laneOf(X, Lanes, Lanes - 1) : X;
  }
  return Total;
}

namespace {

/// Consecutive steps that a work-item scans by itself, between the team's barriers.
constexpr int64_t UsualSlots = 4;
/// The length of a part of a row, and of a column, whose parts lie side by side.
constexpr int64_t RowPart = 4096, ColumnPart = 128;
/// A CPU scans rows this short side by side.
constexpr int64_t ShortCpuRow = 2 * CpuLanes;

const Term *scanIn(llvm::ArrayRef<Store> Stores) { return scansIn(valuesOf(Stores))[0]; }
Accumulator accumulatorOf(const Term *Scan) { return {Scan->How, Scan->Type}; }

/// The stores hold one scan, and no reduction.
struct ScanKernel {
  std::vector<Store> Stores;
  Accumulator Of;
  Walk Rows, Along;
  Expr TeamSize = 1;
  int64_t Slots = UsualSlots;

  void emitTile(Evaluator &E, const Team &Crew, llvm::ArrayRef<Store> Row, const Term *Carry,
                Expr Tile, bool Masked) const {
    auto PlaceOf = [&](int64_t Slot) {
      Expr Step = (Tile * TeamSize + Crew.Member) * Slots + Slot;
      // A step may be past the row's end, where Walk::at does not hold.
      Expr At = Step * Along.Lanes + laneVariable(Along.Lanes);
      Index Guards = Masked ? Index{Along.innerExtent() - 1 - At} : Index{};
      return std::pair(Rewriter(Substitution(Along.Axes[0], At), Guards), Guards);
    };
    const Term *Scan = scanIn(Row);
    Terms Values;
    for (int64_t Slot = 0; Slot < Slots; ++Slot) {
      auto [Placed, Guards] = PlaceOf(Slot);
      Values.push_back(Of.merge(Element{Placed(Scan->Operands), Guards})[0]);
    }
    E.preload(Values);
    auto [Before, All] = prefixesAcross(E, Crew, Of, scanInOrder(E, Of, Values, Along.Lanes))[0];
    const Term *Base = E.freeze(after(Of, Before, Carry));
    std::vector<Store> Results;
    for (int64_t Slot = 0; Slot < Slots; ++Slot) {
      Rewriter Placed = PlaceOf(Slot).first;
      Placed.replace(Scan, after(Of, Base, Values[Slot]));
      llvm::append_range(Results, Placed(Row));
    }
    E.store(Results);
    E.assign(Carry, after(Of, Carry, All));
  }

  void emitRow(Evaluator &E, const Team &Crew, Expr Step, Index Mask) const {
    Mask.push_back(Rows.laneGuard(Step, laneVariable(Rows.Lanes)));
    std::vector<Store> Row = Rewriter(Substitution(Rows.Axes, Rows.at(Step)), Mask)(Stores);
    const Term *Carry = E.declare("carry", Of.identity()[0], Rows.Lanes);
    Expr Size = TeamSize * Slots * Along.Lanes, Length = Along.innerExtent();
    Expr Full = Expr::alias("tiles", floorDiv(Length, Size));
    E.loop("tile", Full, [&](Expr Tile) { emitTile(E, Crew, Row, Carry, Tile, false); });
    if (Full * Size != Length)
      emitTile(E, Crew, Row, Carry, Full, true);
  }

  Stage stage(const TargetInfo &Target) const {
    std::string Text = fmt::format("scan, {} lanes", std::max(Rows.Lanes, Along.Lanes));
    if (TeamSize == 1)
      return stageOfUnits(
          Target, Text, Rows.count(), Along.innerExtent() * Rows.Lanes,
          [K = *this](Evaluator &E, Expr Row) { K.emitRow(E, {1, 1, 0}, Row, {}); });
    Expr PerGroup = Expr::alias("rows", floorDiv(Target.GroupSize, TeamSize));
    return {Text, ceilDiv(Rows.count(), PerGroup), Target.GroupSize,
            [K = *this, PerGroup](Evaluator &E, Expr Group) {
              Team Crew{K.TeamSize, 1, E.define("member", mod(E.Item, K.TeamSize), K.TeamSize)};
              Expr Row = Group * PerGroup + floorDiv(E.Item, K.TeamSize), Count = K.Rows.count();
              K.emitRow(E, Crew, E.define("row", min(Row, Count - 1), Count), {Count - 1 - Row});
            }};
  }
};

/// Whether lanes or work-items side by side should take rows, and not parts of one row.
bool acrossRows(const TargetInfo &Target, const Nest &N) {
  Terms Accesses = accessesOf(N.Stores);
  Index Rows = N.Rows;
  return putContiguousAxisLast(Rows, Accesses) < scatteredBytes(Accesses, N.Along[0]) ||
         (Target.serial() && !Rows.empty() && knownAtLeast(ShortCpuRow, N.rowLength()));
}

void planWholeRows(Planner P, const Nest &N) {
  planResidentScans(P, N);
  if (P.done())
    return;
  ScanKernel K{N.Stores, accumulatorOf(scanIn(N.Stores)), {N.Rows}, {N.Along}};
  Terms Accesses = accessesOf(N.Stores);
  putContiguousAxisLast(K.Rows.Axes, Accesses);
  bool Across = acrossRows(P.Target, N);
  Walk &Wide = Across ? K.Rows : K.Along;
  Wide.useLanes(P.Target.serial() ? CpuLanes
                : Across          ? 1
                                  : std::min(lanesFor(P.Target, Accesses, N.Along[0]), 4U));
  // A GPU's work-item walks a column alone, and needs many loads on their way.
  K.Slots = P.Target.choose("slots", UsualSlots * (Wide.Lanes == 1 ? 4 : 1), {1, 2, 4, 8, 16});
  if (!Across && !P.Target.serial())
    K.TeamSize = powerOfTwoFor(ceilDiv(K.Along.count(), K.Slots), P.Target.GroupSize);
  P.add(K.stage(P.Target));
}

void planParts(Planner P, const Nest &N, int64_t Length) {
  const Term *Scan = scanIn(N.Stores);
  Accumulator Of = accumulatorOf(Scan);
  DType Type = Scan->Type;
  Expr Parts = ceilDiv(N.rowLength(), Length);
  Expr Part = Expr::variable("s", Parts), Within = Expr::variable("w", Length);
  Index Exists{N.rowLength() - 1 - Part * Length - Within}, Rows = N.Rows;
  Rows.insert(Length == ColumnPart ? Rows.begin() : Rows.end(), Part);
  Substitution InPart(N.Along[0], Part * Length + Within);
  const Term *Cut = guarded(Exists, Rewriter(InPart)(Scan->Operands[0]), Of.identity()[0]);

  Expr At = flatIndexOf(Rows), Count = product(extentsOf(Rows));
  const Buffer *Totals = P.temporary("totals", Type, Count),
               *Starts = P.temporary("starts", Type, Count);
  P.GeneralOnly = true;
  planRows(P, {Rows, {Within}, {{Totals, At, reduction(Of.How, Cut, Within, At)}}}, false);
  planWholeRows(P, {N.Rows, {Part}, {{Starts, At, scanOf(Of.How, load(Totals, At), At)}}});
  const Term *Start =
      guarded({Part - 1}, load(Starts, Substitution(Part, Part - 1)(At)), Of.identity()[0]);
  Rewriter Started(InPart, Exists);
  Started.replace(Scan, after(Of, Start, scanOf(Of.How, Cut, At * Length + Within)));
  planWholeRows(P, {Rows, {Within}, Started(N.Stores)});
}

void planOneScan(Planner P, const Nest &N) {
  bool Across = acrossRows(P.Target, N);
  int64_t Length = Across ? ColumnPart : P.Target.choose("part", RowPart, {2048, 8192, 32768});
  // A CPU would read each element twice to gain a second core, so it takes more to be worth it.
  int64_t Enough = P.Target.serial()
                       ? (Across ? CpuLanes : 1)
                       : P.Target.EnoughGroups / 4 * (Across ? P.Target.GroupSize / 4 : 1);
  if (auto Few = P.option({Enough - N.rowCount(), N.rowLength() - 8 * Length}))
    planParts(*Few, N, Length);
  if (!P.done())
    planWholeRows(P, N);
}

/// A nest with neither scan nor reduction has stores for each element, and others for each row.
void planElements(const Planner &P, const Nest &N) {
  Nest Elements{N.Rows, {}, {}}, Rows = Elements;
  Elements.Rows.append(N.Along);
  for (const Store &S : N.Stores)
    (N.sweeps(S) ? Elements : Rows).Stores.push_back(S);
  for (const Nest &Each : {Elements, Rows})
    if (!Each.Stores.empty())
      planPointwise(P, Each);
}

/// Stores what a term is for each element, and gives the load of that.
const Term *planStored(const Planner &P, const Nest &N, const Term *T) {
  auto Sweep = llvm::find_if(N.Stores, [&](const Store &S) { return N.sweeps(S); });
  Expr At = Sweep == N.Stores.end() ? flatIndexOf(N.Rows) * N.rowLength() + N.Along[0] : Sweep->At;
  const Buffer *To = P.temporary("scanned", T->Type, N.rowCount() * N.rowLength());
  planScans(P, {N.Rows, N.Along, {{To, At, T}}});
  return load(To, At);
}

} // namespace

void planScans(Planner P, Nest N) {
  Terms Scans = scansIn(valuesOf(N.Stores));
  if (Scans.empty())
    return reductionsIn(valuesOf(N.Stores)).empty() ? planElements(P, N) : planRows(P, N);
  if (N.rowCount() == 0)
    return;
  if (Scans.size() == 1 && reductionsIn(valuesOf(N.Stores)).empty() &&
      llvm::all_of(N.Stores, [&](const Store &S) { return N.sweeps(S); }))
    return N.rowLength() == 0 ? void() : planOneScan(P, N);
  planResidentScans(P, N);
  if (P.done())
    return;
  // The rest goes through memory, a scan at a time.
  const Term *First = Scans[0], *Elements = First->Operands[0];
  if (!reductionsIn(Elements).empty())
    Elements = planStored(P, N, Elements);
  Rewriter Stored;
  Stored.replace(First, planStored(P, N, scanOf(First->How, Elements, First->At)));
  planScans(P, {N.Rows, N.Along, Stored(N.Stores)});
}

} // namespace clinker
