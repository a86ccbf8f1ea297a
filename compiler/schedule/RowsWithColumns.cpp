// Sibling reductions over the rows and over the columns, in one pass.

#include "compiler/schedule/RowPlanner.h"

namespace clinker {

void RowPlanner::planWithColumns(Planner &P, const Nest &Across) const {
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

void RowPlanner::addWithColumns(const Planner &P, RowKernel K, const Nest &Across) const {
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

/// Whether a nest is a few plain reductions that need no other, and stores only their results.
static bool canGoAlong(const Nest &N) {
  /// Each takes registers for every position that a work-item holds.
  constexpr size_t MostColumnReductions = 4;
  Terms Reductions = reductionsIn(valuesOf(N.Stores));
  return Reductions.size() <= MostColumnReductions &&
         Reductions.size() == readyReductions(N.Stores).size() &&
         llvm::all_of(Reductions, [](const Term *R) { return R->Operands.size() == 1; }) &&
         !N.hasSweep();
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
