// Chooses the scatter's plan, and has those for few updates or few places. Each key has one owner,
// which walks the updates in their order and takes those that are its own. Many updates into few
// places are cut into parts, each with a copy of the target, and the copies are then reduced.

#include "compiler/schedule/Scatter.h"

#include "compiler/schedule/Accumulator.h"

#include <fmt/core.h>

namespace clinker {
namespace {

/// Each owner reads all keys. This many work-items hide the latency of a large GPU's memory, and
/// more would only add to that reading.
constexpr int64_t WantedWorkItems = 1 << 15, MostOwners = 1 << 12;
/// A part has at least as many updates as the target has places, so that all copies together are
/// no larger than the updates, and at least this many.
constexpr int64_t ShortestPart = 256;
/// The owners of more places would each pass over too many keys that are not theirs.
constexpr int64_t MostCopiedPlaces = 1024;
/// Updates whose loads a GPU's work-item has on their way while it takes one.
constexpr int64_t Batch = 8;

struct ScatterKernel {
  Scattering S;
  const Buffer *To;
  Expr Parts, PartSize;
  Walk Rows = {};
  Expr Owners = 1; ///< a power of two

  void take(Evaluator &E, Substitution Place, Expr Owner, Expr Part, const Index &Mask) const {
    const Term *Key = Rewriter(Place)(S.keys());
    const Term *Own = apply(Fn::Le, {literal(DType::i64, 0), Key});
    if (Owners != 1) {
      const Term *Low = apply(Fn::And, {Key, position(DType::i64, Owners - 1)});
      Own = apply(Fn::And, {Own, apply(Fn::Eq, {Low, position(DType::i64, Owner)})});
    }
    E.block("if (" + E.value(Own) + ")", [&] {
      const Term *Value = Rewriter(Place, Mask)(S.values());
      if (S.Key.atom())
        Place.set(S.Key, lookupVariable(Key, S.places()));
      Expr At = Part * PartSize + Place(S.At);
      if (!S.Replaces)
        Value = Accumulator(S.How, To->Type).combine({load(To, At, Mask)}, {Value})[0];
      E.store(Store{To, At, Value, Mask});
    });
  }

  void emit(Evaluator &E, Expr Unit) const {
    Shape Sizes{Parts, Owners, Rows.count()};
    Index At = unflatten(Unit, Sizes);
    Expr Part = E.define("part", At[0], Parts), Owner = E.define("owner", At[1], Owners);
    Expr Step = E.define("row", At[2], Rows.count()), Count = S.Updates.rowLength();
    Index Mask{Rows.laneGuard(Step, laneVariable(Rows.Lanes))};
    auto PlaceOf = [&](Expr Update) {
      Substitution Place(Rows.Axes, Rows.at(Step));
      Place.set(flatIndexOf(S.Updates.Along), Update);
      return Place;
    };
    auto Take = [&](Expr Update) { take(E, PlaceOf(Update), Owner, Part, Mask); };
    // A core reads a run of updates, and work-items side by side read neighbouring ones.
    if (Expr Share = Expr::alias("share", ceilDiv(Count, Parts)); E.Target.serial())
      return E.loop("update", Part * Share, min((Part + 1) * Share, Count), 1, Count, Take);
    Expr Rounds = Parts == 1 ? 0 : Expr::alias("rounds", floorDiv(Count, Batch * Parts));
    E.loop("round", Rounds, [&](Expr Round) {
      auto UpdateOf = [&](int64_t Each) { return (Round * Batch + Each) * Parts + Part; };
      for (int64_t Each = 0; Each < Batch; ++Each) {
        E.preload(Rewriter(PlaceOf(UpdateOf(Each)))(S.keys()));
        if (Owners == 1 && S.values()->K == Term::Load && S.values()->Lookups.empty())
          E.preload(Rewriter(PlaceOf(UpdateOf(Each)), Mask)(S.values()));
      }
      for (int64_t Each = 0; Each < Batch; ++Each)
        Take(UpdateOf(Each));
    });
    E.loop("update", Rounds * Batch * Parts + Part, Count, Parts, Count, Take);
  }
};

void addUpdates(const Planner &P, ScatterKernel K) {
  K.Rows = rowsOf(P.Target, K.S, K.To);
  Expr Units = Expr::alias("units", K.Parts * K.Rows.count());
  if (!P.Target.serial())
    K.Owners = powerOfTwoFor(
        min(floorDiv(P.Target.choose("items", WantedWorkItems, {1 << 13, 1 << 17}), max(Units, 1)),
            K.S.places()),
        MostOwners);
  Expr Elements = ceilDiv(K.S.Updates.rowLength(), K.Parts) * K.Rows.Lanes;
  P.add(stageOfUnits(P.Target, fmt::format("scatter, {} lanes", K.Rows.Lanes), Units * K.Owners,
                     Elements, [K](Evaluator &E, Expr Unit) { K.emit(E, Unit); }));
}

void planCopies(Planner P, const Nest &Base, const Scattering &S, Expr Parts) {
  Store Result = Base.Stores[0];
  DType Type = Result.To->Type;
  Accumulator Of(S.How, Type);
  Expr Size = Base.rowCount(), Part = Expr::variable("s", Parts);
  Expr Each = Expr::variable("p", Parts * Size);
  const Buffer *Copies = P.temporary("copies", Type, Parts * Size);
  P.GeneralOnly = true;
  planPointwise(P, {{Each}, {}, {{Copies, Each, Of.identity()[0]}}});
  addUpdates(P, {S, Copies, Parts, Size});
  const Term *Total = reduction(S.How, load(Copies, Part * Size + Result.At), Part, Result.At);
  Result.Value = Of.combine({Result.Value}, {Total})[0];
  planRows(P, {Base.Rows, {Part}, {Result}});
}

} // namespace

Walk rowsOf(const TargetInfo &Target, const Scattering &S, const Buffer *To) {
  Walk Rows{S.Updates.Rows};
  if (Expr Last = Rows.Axes.empty() ? 0 : Rows.Axes.back();
      Last.atom() && strideOf(S.At, Last) == Expr(1) && !S.keys()->uses(Last))
    Rows.useLanes(lanesFor(Target, load(To, S.At), Last));
  return Rows;
}

void planScatter(Planner P, const Nest &Base, const Scattering &S) {
  planAtomicScatter(P, Base, S);
  Expr Count = S.Updates.rowLength(), Length = max(S.places(), ShortestPart);
  Index Many{Count - 2 * Length};
  Expr Parts = max(floorDiv(Count, Length), 1);
  if (!P.Target.serial())
    Many.push_back(MostCopiedPlaces - S.places());
  else if (!is_float(S.values()->Type)) // no rounding grows with the length of a part
    Parts = min(Parts, P.Target.EnoughGroups);
  if (std::optional<Planner> Copied = S.Replaces ? std::nullopt : P.option(Many))
    planCopies(*Copied, Base, S, Expr::alias("parts", Parts));
  planSortedScatter(P, Base, S);
  if (P.done())
    return;
  if (!S.Replaces)
    planPointwise(P, Base);
  addUpdates(P, {S, S.Replaces ? S.Replaces : Base.Stores[0].To, 1, 0});
}

} // namespace clinker
