// The parallel scan. A team takes a row a tile at a time: lanes, then members, then a carry. Few
// long rows are cut into parts, whose totals are scanned first to give each part its start.

#include "compiler/schedule/Cost.h"
#include "compiler/schedule/Planner.h"
#include "compiler/schedule/Team.h"
#include "compiler/schedule/Walk.h"

#include <fmt/core.h>

namespace clinker {
namespace {

/// Consecutive steps that a work-item scans by itself, between the team's barriers.
constexpr int64_t UsualSlots = 4;
/// The length of a part of a row, and of a column, whose parts lie side by side.
constexpr int64_t RowPart = 4096, ColumnPart = 128;
/// A CPU scans rows this short side by side.
constexpr int64_t ShortCpuRow = 2 * CpuLanes;

struct ScanKernel {
  Store Result;
  const Term *Start;
  Accumulator Of;
  Walk Rows, Along;
  Expr TeamSize = 1;
  int64_t Slots = UsualSlots;

  const Term *combine(const Term *A, const Term *B) const {
    return A == Of.identity()[0] ? B : Of.combine({A}, {B})[0];
  }

  const Term *acrossLanes(Evaluator &E, const Term *X) const {
    Expr Lane = laneVariable(Along.Lanes);
    for (unsigned Distance = 1; Distance < Along.Lanes; Distance *= 2) {
      X = E.freeze(X);
      const Term *Behind = laneOf(X, Along.Lanes, max(Lane - Distance, 0));
      X = apply(Fn::Select, {holds({Lane - Distance}), combine(Behind, X), X});
    }
    return E.freeze(X);
  }

  void emitTile(Evaluator &E, const Team &Crew, const Store &Row, const Term *Carry, Expr Tile,
                bool Masked) const {
    std::vector<Store> Stores;
    for (int64_t Slot = 0; Slot < Slots; ++Slot) {
      Expr Step = (Tile * TeamSize + Crew.Member) * Slots + Slot;
      // A step may be past the row's end, where Walk::at does not hold.
      Expr At = Step * Along.Lanes + laneVariable(Along.Lanes);
      Index Guards{Along.innerExtent() - 1 - At};
      if (!Masked)
        Guards.clear();
      Store &S = Stores.emplace_back(Rewriter(Substitution(Along.Axes[0], At), Guards)(Row));
      S.Value = Of.merge(Element{{S.Value}, Guards})[0];
    }
    E.preload(valuesOf(Stores));
    const Term *Total = Of.identity()[0];
    for (Store &S : Stores) {
      S.Value = E.freeze(combine(Total, acrossLanes(E, S.Value)));
      Total = Along.Lanes > 1 ? laneOf(S.Value, Along.Lanes, Along.Lanes - 1) : S.Value;
    }
    auto [Before, All] = prefixAcross(E, Crew, Of, Total);
    const Term *Base = E.freeze(combine(Before, Carry));
    for (Store &S : Stores)
      S.Value = combine(Base, S.Value);
    E.store(Stores);
    E.assign(Carry, combine(Carry, All));
  }

  void emitRow(Evaluator &E, const Team &Crew, Expr Step, const Index &Exists) const {
    Index Mask{Rows.laneGuard(Step, laneVariable(Rows.Lanes))};
    Rewriter Place(Substitution(Rows.Axes, Rows.at(Step)), Mask);
    Store Row = Place(Result);
    Row.Guards.append(Exists);
    const Term *Carry = E.declare("carry", Place(Start), Rows.Lanes);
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

void planWholeRows(const Planner &P, const Nest &N, const Term *Start) {
  Accumulator Of(*N.Running, N.Stores[0].Value->Type);
  ScanKernel K{N.Stores[0], Start ? Start : Of.identity()[0], Of, {N.Rows}, {N.Along}};
  Terms Accesses = accessesOf(N.Stores);
  putContiguousAxisLast(K.Rows.Axes, Accesses);
  bool Across = acrossRows(P.Target, N);
  Walk &Wide = Across ? K.Rows : K.Along;
  Wide.Lanes = P.Target.serial() ? CpuLanes
               : Across          ? 1
                                 : std::min(lanesFor(P.Target, Accesses, N.Along[0]), 4U);
  Wide.Whole = mod(Wide.innerExtent(), Wide.Lanes) == 0;
  K.Slots = P.Target.choose("slots", UsualSlots, {1, 2, 8});
  if (!Across && !P.Target.serial())
    K.TeamSize = powerOfTwoFor(ceilDiv(K.Along.count(), K.Slots), P.Target.GroupSize);
  P.add(K.stage(P.Target));
}

void planParts(Planner P, const Nest &N, int64_t Length) {
  const Store &Whole = N.Stores[0];
  DType Type = Whole.Value->Type;
  const Term *Identity = Accumulator(*N.Running, Type).identity()[0];
  Expr Parts = ceilDiv(N.rowLength(), Length);
  Expr Part = Expr::variable("s", Parts), Within = Expr::variable("w", Length);
  Index Exists{N.rowLength() - 1 - Part * Length - Within}, Rows = N.Rows;
  Rows.insert(Length == ColumnPart ? Rows.begin() : Rows.end(), Part);
  Store Cut = Rewriter(Substitution(N.Along[0], Part * Length + Within))(Whole);
  Cut = {Cut.To, Cut.At, guarded(Exists, Cut.Value, Identity), Exists};

  Expr At = flatIndexOf(Rows), Count = product(extentsOf(Rows));
  const Buffer *Totals = P.temporary("totals", Type, Count),
               *Starts = P.temporary("starts", Type, Count);
  const Term *Total = make({.K = Term::Reduce,
                            .Type = Type,
                            .Operands = {Cut.Value},
                            .At = At,
                            .Over = {Within},
                            .How = *N.Running});
  P.GeneralOnly = true;
  planRows(P, {Rows, {Within}, {{Totals, At, field(Total, 0, Type)}}}, false);
  planWholeRows(P, {N.Rows, {Part}, {{Starts, At, load(Totals, At)}}, N.Running}, nullptr);
  const Term *Start = guarded({Part - 1}, load(Starts, Substitution(Part, Part - 1)(At)), Identity);
  planWholeRows(P, {Rows, {Within}, {Cut}, N.Running}, Start);
}

} // namespace

void planScan(Planner P, const Nest &N) {
  if (N.rowCount() * N.rowLength() == 0)
    return;
  bool Across = acrossRows(P.Target, N);
  int64_t Length = Across ? ColumnPart : P.Target.choose("part", RowPart, {2048, 8192, 32768});
  // A CPU would read each element twice to gain a second core, so it takes more to be worth it.
  int64_t Enough = P.Target.serial()
                       ? (Across ? CpuLanes : 1)
                       : P.Target.EnoughGroups / 4 * (Across ? P.Target.GroupSize : 1);
  if (auto Few = P.option({Enough - N.rowCount(), N.rowLength() - 8 * Length}))
    planParts(*Few, N, Length);
  if (!P.done())
    planWholeRows(P, N, nullptr);
}

} // namespace clinker
