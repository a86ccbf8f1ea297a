// Cuts reductions across groups. Launches combine the parts, so that no group waits for another.

#include "compiler/schedule/Accumulator.h"
#include "compiler/schedule/RowKernel.h"

namespace clinker {

void planInParts(const Planner &P, Nest N, Expr Parts, bool PartsOutside,
                 llvm::function_ref<Stage(std::vector<Store>, Expr)> Make) {
  Expr Part = Expr::variable("s", Parts);
  Expr Row = flatIndexOf(N.Rows), Count = N.rowCount();
  Expr At = PartsOutside ? Part * Count + Row : Row * Parts + Part;
  for (Terms Ready = readyReductions(N.Stores); !Ready.empty(); Ready = readyReductions(N.Stores)) {
    std::vector<Store> First;
    Rewriter Merged;
    for (const Term *R : Ready) {
      Term Merge{.K = Term::Merge, .Type = R->Type, .At = Row, .Over = {Part}, .How = R->How};
      for (auto [Number, Type] : llvm::enumerate(Accumulator(R).Types)) {
        const Buffer *Partials = P.temporary("partials", Type, Count * Parts);
        First.push_back({Partials, At, field(R, Number, Type)});
        Merge.Operands.push_back(load(Partials, At));
      }
      Merged.replace(R, make(Merge));
    }
    auto NeedsOnlyReady = [&](const Term *T) {
      return llvm::all_of(reductionsIn(T),
                          [&](const Term *R) { return llvm::is_contained(Ready, R); });
    };
    bool Last = llvm::all_of(N.Stores, [&](const Store &S) {
      return N.sweeps(S) ? reductionsIn(S.Value).empty() : NeedsOnlyReady(S.Value);
    });
    Nest Combine{N.Rows, {Part}, {}};
    llvm::erase_if(N.Stores, [&](const Store &S) {
      if (N.sweeps(S) && Last)
        First.push_back(S);
      else if (!N.sweeps(S) && NeedsOnlyReady(S.Value))
        Combine.Stores.push_back(Merged(S));
      else
        return false;
      return true;
    });
    // Later launches read what they need of each row ready-made.
    Rewriter Stored;
    for (const Term *T : outermost(valuesOf(N.Stores), [&](const Term *T) {
           return !T->usesAny(N.Along) && NeedsOnlyReady(T);
         }))
      if (!reductionsIn(T).empty()) {
        const Buffer *Results = P.temporary("per_row", T->Type, Count);
        Combine.Stores.push_back({Results, Row, Merged(T)});
        Stored.replace(T, load(Results, Row));
      }
    N.Stores = Stored(N.Stores);
    P.add(Make(First, Part));
    Planner Small = P;
    Small.GeneralOnly = true;
    planRows(Small, Combine, false);
  }
  N.Rows.append(std::exchange(N.Along, {}));
  // What the last launch read last is still in the cache.
  Planner Back = P;
  Back.Backwards = !P.Target.serial();
  if (!N.Stores.empty())
    planPointwise(Back, N);
}

} // namespace clinker
