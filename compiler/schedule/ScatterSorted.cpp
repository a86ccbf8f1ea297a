// A scatter into many places. A stable sort of the keys puts each place's updates in one run, in
// their own order. Each element of the target then adds up its run, or the last of a run is stored.

#include "compiler/schedule/Accumulator.h"
#include "compiler/schedule/Scatter.h"

#include <fmt/core.h>

namespace clinker {
namespace {

/// An owner reads this many keys in the time of the sort's launches.
constexpr int64_t FewestUpdates = 256;
/// Updates of a long run that are loaded together.
constexpr int64_t Batch = 8;

struct SortedScatter {
  Scattering S;
  /// The rows that have keys of their own.
  Index KeyRows;
  Walk Rows = {};
  const Buffer *Order = nullptr;
  /// For each key, its first rank and the one after its last. Negative keys come after all others.
  const Buffer *Runs = nullptr;

  Expr count() const { return S.Updates.rowLength(); }
  Expr keyRowCount() const { return product(extentsOf(KeyRows)); }
  const Term *sortKey(DType Type) const {
    const Term *Valid = apply(Fn::Le, {literal(DType::i64, 0), S.keys()});
    return apply(Fn::Select, {Valid, convert(S.keys(), Type), position(Type, S.places())});
  }
  Expr runAt(const Substitution &Row, Expr Key) const {
    return (Row(flatIndexOf(KeyRows)) * (S.places() + 1) + Key) * 2;
  }

  /// Adds to a row the update that has this rank in it.
  Substitution atRank(Substitution Row, Expr Rank) const {
    Expr At = Row(flatIndexOf(KeyRows)) * count() + Rank;
    Row.set(flatIndexOf(S.Updates.Along), lookupVariable(load(Order, At), count()));
    return Row;
  }
  Expr keyAt(Evaluator &E, const Substitution &Row, Expr Rank) const {
    return lookupVariable(E.freeze(Rewriter(atRank(Row, Rank))(sortKey(DType::i32))),
                          S.places() + 1);
  }
  /// Runs the body where the rank is the last of its run.
  void atEndOfRun(Evaluator &E, const Substitution &Row, Expr Rank,
                  llvm::function_ref<void(Expr Key, Expr Next)> Body) const {
    Expr Key = keyAt(E, Row, Rank), Next = keyAt(E, Row, min(Rank + 1, count() - 1));
    E.when({Next - Key - 1 + atLeast(Rank, count() - 1)}, [&] { Body(Key, Next); });
  }

  void markRuns(Evaluator &E, Expr Unit) const {
    Index At = namedPoint(E, Unit, {keyRowCount(), count()});
    Substitution Row(KeyRows, unflatten(At[0], extentsOf(KeyRows)));
    const Term *End = position(DType::u32, At[1] + 1);
    atEndOfRun(E, Row, At[1], [&](Expr Key, Expr Next) {
      E.store({{Runs, runAt(Row, Key) + 1, End}, {Runs, runAt(Row, Next), End, {Next - Key - 1}}});
    });
  }

  Index maskOf(Expr Step) const { return {Rows.laneGuard(Step, laneVariable(Rows.Lanes))}; }

  void storeLast(Evaluator &E, Expr Unit) const {
    Index At = namedPoint(E, Unit, {count(), Rows.count()}), Mask = maskOf(At[1]);
    Substitution Row(Rows.Axes, Rows.at(At[1]));
    atEndOfRun(E, Row, At[0], [&](Expr Key, Expr) {
      E.when({S.places() - 1 - Key}, [&] {
        Substitution Place = Row;
        Place.set(S.Key, E.define("key", Key, S.places()));
        const Term *Value = Rewriter(atRank(Row, At[0]), Mask)(S.values());
        E.store(Store{S.Replaces, Place(S.At), Value, Mask});
      });
    });
  }

  void addRun(Evaluator &E, const Nest &Base, Expr Unit) const {
    bool KeysInside = strideOf(S.At, S.Key) == Expr(1);
    Index At = namedPoint(
        E, Unit, KeysInside ? Shape{Rows.count(), S.places()} : Shape{S.places(), Rows.count()});
    Expr Key = At[KeysInside], Step = At[!KeysInside];
    Index Mask = maskOf(Step);
    Substitution Row(Rows.Axes, Rows.at(Step));
    Row.set(S.Key, Key);
    Substitution InBase(Base.Rows, unflatten(Row(S.At), extentsOf(Base.Rows)));
    Store Result = Rewriter(InBase, Mask)(Base.Stores[0]);
    Result.Value = E.freeze(Result.Value);

    auto Bound = [&](int64_t Side) {
      return lookupVariable(E.freeze(load(Runs, runAt(Row, Key) + Side)), count() + 1);
    };
    Expr First = Bound(0), End = Bound(1);
    Expr Middle = E.define("middle", End - mod(End - First, Batch), count() + 1);
    Accumulator Of(S.How, Result.To->Type);
    RunningState Total(E, Of, Rows.Lanes, true);
    auto Take = [&](Expr From, Expr To, int64_t AtOnce) {
      E.loop("rank", From, To, AtOnce, count(), [&](Expr Rank) {
        std::vector<Element> Updates;
        for (int64_t Each = 0; Each < AtOnce; ++Each)
          Updates.push_back({{E.freeze(Rewriter(atRank(Row, Rank + Each), Mask)(S.values()))}});
        Total.absorb(Updates);
      });
    };
    Take(First, Middle, Batch);
    Take(Middle, End, 1);
    // An element with no update keeps its bits, and so the sign of a zero.
    const Term *Combined = Of.combine({Result.Value}, Total.result())[0];
    Result.Value = apply(Fn::Select, {holds({End - First - 1}), Combined, Result.Value});
    E.store(Result);
  }
};

} // namespace

void planSortedScatter(Planner &P, const Nest &Base, const Scattering &S) {
  const TargetInfo &Target = P.Target;
  SortedScatter K{S, S.Updates.Rows};
  llvm::erase_if(K.KeyRows, [&](Expr Axis) { return !S.keys()->uses(Axis); });
  K.Rows = rowsOf(Target, S, S.Replaces ? S.Replaces : Base.Stores[0].To);
  // A core takes single updates in order faster than it sorts them.
  if (!S.Key.atom() || (Target.serial() && (K.Rows.Lanes == 1 || S.Replaces)))
    return;
  Expr Places = 2 * K.keyRowCount() * (S.places() + 1), Keys = K.keyRowCount() * K.count();
  std::optional<Planner> Many =
      P.option({K.count() - FewestUpdates, INT32_MAX / 2 - Places, INT32_MAX / 2 - Keys});
  if (!Many)
    return;
  Many->GeneralOnly = true;

  DType Type = knownAtLeast(UINT8_MAX, S.places())    ? DType::u8
               : knownAtLeast(UINT16_MAX, S.places()) ? DType::u16
                                                      : DType::u32;
  K.Order = Many->temporary("order", DType::u32, Keys);
  Expr Own = flatIndexOf(K.KeyRows) * K.count() + flatIndexOf(S.Updates.Along);
  planSort(*Many, {K.KeyRows, S.Updates.Along, {{K.Order, Own, Sorting::found()}}},
           {{K.KeyRows, S.Updates.Along, {{nullptr, 0, K.sortKey(Type)}}}});
  if (S.Replaces)
    return Many->add(stageOfUnits(Target, "scatter the last of each run",
                                  K.count() * K.Rows.count(), K.Rows.Lanes,
                                  [K](Evaluator &E, Expr Unit) { K.storeLast(E, Unit); }));

  K.Runs = Many->temporary("runs", DType::u32, Places);
  Expr Each = Expr::variable("p", Places);
  planPointwise(*Many, {{Each}, {}, {{K.Runs, Each, literal(DType::u32, 0)}}});
  Many->add(stageOfUnits(Target, "find the runs of keys", Keys, 1,
                         [K](Evaluator &E, Expr Unit) { K.markRuns(E, Unit); }));
  Many->add(stageOfUnits(Target, fmt::format("scatter by sorted runs, {} lanes", K.Rows.Lanes),
                         S.places() * K.Rows.count(), K.Rows.Lanes,
                         [K, Base](Evaluator &E, Expr Unit) { K.addRun(E, Base, Unit); }));
}

} // namespace clinker
