// Integers are added by a GPU's atomics, since their sum is the same in any order. A group gathers
// its share of a small target, such as a histogram, in local memory first.

#include "compiler/schedule/Scatter.h"

#include <fmt/core.h>

namespace clinker {
namespace {

/// A larger target takes a group longer to clear and hand on than its updates take.
constexpr int64_t MostLocalPlaces = 2048;
/// Fewer updates are taken in order as soon.
constexpr int64_t FewestUpdates = 256;
/// Updates that a work-item takes at least, to repay its group's clearing and handing on.
constexpr int64_t FewestPerItem = 16;

void addAtomically(Evaluator &E, const Buffer *To, Expr At, const Term *Value) {
  std::string Add =
      E.helpers(E.qualifierOf(To) == "local " ? "clk_add_to_local" : "clk_add_to_global", To->Type);
  std::string Text = E.value(Value), Name = E.nameOf(To, true);
  E.line(fmt::format("{}(&{}[{}], {});", Add, Name, E.offset(At), Text));
}

struct AtomicKernel {
  Scattering S;
  Walk Updates;
  Expr Groups;

  void take(Evaluator &E, const Buffer *To, Expr Step) const {
    Rewriter Placed(Substitution(Updates.Axes, Updates.at(Step)));
    const Term *Keys = E.freeze(Placed(S.keys())), *Values = E.freeze(Placed(S.values()));
    for (unsigned Lane = 0; Lane < Updates.Lanes; ++Lane) {
      const Term *Key = laneOf(Keys, Updates.Lanes, Lane);
      Substitution Place(Updates.Axes, Updates.at(Step, Lane));
      Place.set(S.Key, lookupVariable(Key, S.places()));
      E.block("if (" + E.value(apply(Fn::Le, {literal(DType::i64, 0), Key})) + ")",
              [&] { addAtomically(E, To, Place(S.At), laneOf(Values, Updates.Lanes, Lane)); });
    }
  }

  void takeAll(Evaluator &E, const Buffer *To, Expr Group) const {
    E.loop("update", Group * E.GroupSize + E.Item, Updates.count(), Groups * E.GroupSize,
           Updates.count(), [&](Expr Step) { take(E, To, Step); });
  }

  void takeThroughLocalMemory(Evaluator &E, const Buffer *To, Expr Size, Expr Group) const {
    const Buffer *Bins = E.shared("bins", To->Type, Size.constant().value_or(MostLocalPlaces));
    auto EachBin = [&](llvm::function_ref<void(Expr)> Body) {
      E.loop("bin", E.Item, Size, E.GroupSize, Size, Body);
    };
    EachBin([&](Expr Bin) { E.store(Store{Bins, Bin, literal(To->Type, 0)}); });
    E.barrier();
    takeAll(E, Bins, Group);
    E.barrier();
    EachBin([&](Expr Bin) { addAtomically(E, To, Bin, load(Bins, Bin)); });
  }
};

} // namespace

void planAtomicScatter(Planner &P, const Nest &Base, const Scattering &S) {
  const TargetInfo &Target = P.Target;
  DType Type = S.values()->Type;
  if (Target.serial() || S.Replaces || S.How != Combiner::Sum || !is_integer(Type) ||
      size_of(Type) < 4)
    return;
  std::optional<Planner> Many = P.option({S.Updates.rowLength() - FewestUpdates});
  if (!Many)
    return;
  planPointwise(*Many, Base);
  AtomicKernel K{S, {S.Updates.Rows}, 1};
  K.Updates.Axes.append(S.Updates.Along);
  Terms Accesses = accessesOf(S.Updates.Stores);
  putContiguousAxisLast(K.Updates.Axes, Accesses);
  const Buffer *To = Base.Stores[0].To;
  Expr Size = Base.rowCount();
  auto Add = [&](Planner Each, unsigned Lanes) {
    K.Updates.Lanes = Lanes;
    Expr Wanted = ceilDiv(K.Updates.count() * Lanes, FewestPerItem * Target.GroupSize);
    K.Groups = Expr::alias("groups", min(Wanted, Target.EnoughGroups));
    if (std::optional<Planner> Small = Each.option({MostLocalPlaces - Size}))
      Small->add({fmt::format("scatter by atomics in local memory, {} lanes", Lanes), K.Groups,
                  Target.GroupSize,
                  [=](Evaluator &E, Expr Group) { K.takeThroughLocalMemory(E, To, Size, Group); }});
    Each.add({fmt::format("scatter by atomics, {} lanes", Lanes), K.Groups, Target.GroupSize,
              [=](Evaluator &E, Expr Group) { K.takeAll(E, To, Group); }});
  };
  unsigned Lanes = lanesFor(Target, Accesses, K.Updates.Axes.back());
  if (std::optional<Planner> Whole = Many->optionMultiples(K.Updates.innerExtent(), Lanes))
    Add(*Whole, Lanes);
  Add(*Many, 1);
}

} // namespace clinker
