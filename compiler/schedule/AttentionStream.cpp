// Attention without tensor cores. Each lane of a CPU, or each work-item of a GPU, owns one query,
// so the running maximum and sums need no exchange; tiles of keys and values are shared.

#include "compiler/schedule/Accumulator.h"
#include "compiler/schedule/Attention.h"

namespace clinker {
namespace {

/// Keys, or features, whose sums are built together from one load of a query or a weight.
constexpr int64_t Block = 4;

struct StreamPlan {
  unsigned GroupSize, Lanes;
  int64_t Vectors; ///< of queries, to a work-item
  int64_t Keys;    ///< in a tile
  int64_t queries() const { return GroupSize * Vectors * Lanes; }
};

class StreamEmitter {
public:
  StreamEmitter(Evaluator &E, const Attention &A, const StreamPlan &P, Expr Group)
      : E(E), A(A), P(P), Lane(laneVariable(P.Lanes)), CopyLanes(std::max(P.Lanes, 4U)),
        Depth(llvm::alignTo(A.Depth.count().constantTerm(), CopyLanes)),
        Features(llvm::alignTo(A.Features.count().constantTerm(), CopyLanes)) {
    Expr Own = A.placeBlock(E, Outer, Group, P.queries());
    First = E.define("block", Own, ceilDiv(A.Queries.count(), P.queries())) * P.queries();
  }

  void emit() {
    int64_t Own = P.Vectors * P.Lanes;
    Queries = E.privateArray("queries", DType::f32, Own * Depth);
    Sums = E.privateArray("sums", DType::f32, Own * Features);
    Tops = E.privateArray("tops", DType::f32, Own);
    Totals = E.privateArray("totals", DType::f32, Own);
    Weights = E.privateArray("weights", DType::f32, P.Keys * P.Lanes);
    Keys = E.shared("keys", DType::f32, P.Keys * Depth);
    Values = E.shared("values", DType::f32, P.Keys * Features);
    eachVector([&](Expr V) {
      each("d", Depth,
           [&](Expr D) { put(Queries, V * Depth + D, A.Query.at(Outer, queryAt(V), D, P.Lanes)); });
      each("f", Features, [&](Expr F) { put(Sums, V * Features + F, literal(DType::f32, 0)); });
      State Start = Accumulator(Combiner::SumExp, DType::f32).identity();
      put(Tops, V, Start[0]);
      put(Totals, V, Start[1]);
    });
    Expr Tiles = ceilDiv(A.keysFor(Outer, First + P.queries() - 1), P.Keys);
    E.loop("tile", 0, Tiles, 1, ceilDiv(A.Keys.count(), P.Keys), [&](Expr Tile) {
      Expr Start = Tile * P.Keys;
      copy(Keys, Depth, [&](Expr K, Expr D) { return A.Key.at(Outer, Start + K, D, CopyLanes); });
      copy(Values, Features,
           [&](Expr K, Expr F) { return A.Value.at(Outer, F, Start + K, CopyLanes); });
      E.barrier();
      eachVector([&](Expr V) { absorb(V, Start); });
      E.barrier();
    });
    eachVector([&](Expr V) {
      Attention::Results Found{E.freeze(get(Tops, V)), E.freeze(get(Totals, V)), nullptr};
      each("f", Features, [&](Expr F) {
        Found.Weighted = get(Sums, V * Features + F);
        E.store(A.finish(Outer, queryAt(V), F, Found));
      });
    });
  }

private:
  Expr queryAt(Expr Vector) const { return First + (E.Item * P.Vectors + Vector) * P.Lanes + Lane; }
  const Term *get(const Buffer *From, Expr At) const { return load(From, At * P.Lanes + Lane); }
  void put(const Buffer *To, Expr At, const Term *Value) {
    E.store(Store{To, At * P.Lanes + Lane, Value});
  }
  /// A GPU keeps an array in registers only if every loop over it is unrolled.
  void each(llvm::StringRef Name, int64_t Count, llvm::function_ref<void(Expr)> Body) {
    E.loop(Name, 0, Count, 1, Count, Body, E.Target.serial() ? 1 : Count);
  }
  void eachVector(llvm::function_ref<void(Expr)> Body) {
    each("vector", P.Vectors, [&](Expr V) {
      E.when({A.Queries.count() - 1 - laneOf(queryAt(V), P.Lanes, 0)[0]}, [&] { Body(V); });
    });
  }

  void copy(const Buffer *To, int64_t Width, llvm::function_ref<const Term *(Expr, Expr)> Element) {
    int64_t PerKey = Width / CopyLanes;
    E.loop("copied", E.Item, P.Keys * PerKey, E.GroupSize, P.Keys * PerKey, [&](Expr V) {
      Expr Within = laneVariable(CopyLanes);
      E.store(Store{To, V * CopyLanes + Within,
                    Element(floorDiv(V, PerKey), mod(V, PerKey) * CopyLanes + Within)});
    });
  }

  /// For each I of a block, the sum over K of Own(K) * Shared(I, K).
  Terms products(int64_t Count, llvm::function_ref<const Term *(Expr)> Own,
                 llvm::function_ref<const Term *(int64_t, Expr)> Shared) {
    Terms Results;
    for (int64_t I = 0; I < Block; ++I)
      Results.push_back(E.declare("sum", literal(DType::f32, 0), P.Lanes));
    each("k", Count, [&](Expr K) {
      Terms Next;
      for (auto [I, Sum] : llvm::enumerate(Results))
        Next.push_back(apply(Fn::Fma, {Own(K), Shared(I, K), Sum}));
      E.assign(Results, Next);
    });
    return Results;
  }

  void absorb(Expr V, Expr Start) {
    const Term *Before = E.freeze(get(Tops, V)), *Top = E.declare("top", Before, P.Lanes);
    each("keys", P.Keys / Block, [&](Expr B) {
      Terms Dots = products(
          Depth, [&](Expr D) { return get(Queries, V * Depth + D); },
          [&](int64_t I, Expr D) { return load(Keys, (B * Block + I) * Depth + D); });
      for (auto [I, Dot] : llvm::enumerate(Dots)) {
        const Term *Score = E.freeze(A.score(Outer, queryAt(V), Start + B * Block + I, Dot, false));
        put(Weights, B * Block + I, Score);
        E.assign(Top, apply(Fn::Max, {Top, Score}));
      }
    });
    const Term *Fading = E.freeze(expOfDifference(Before, Top)),
               *Total = E.declare("total", literal(DType::f32, 0), P.Lanes);
    each("key", P.Keys, [&](Expr K) {
      const Term *Own = E.freeze(expOfDifference(get(Weights, K), Top));
      E.assign(Total, apply(Fn::Add, {Total, Own}));
      put(Weights, K, convert(convert(Own, A.Rounding), DType::f32));
    });
    put(Tops, V, Top);
    put(Totals, V, apply(Fn::Fma, {get(Totals, V), Fading, Total}));
    each("features", Features / Block, [&](Expr B) {
      Terms Parts = products(
          P.Keys, [&](Expr K) { return get(Weights, K); },
          [&](int64_t I, Expr K) { return load(Values, K * Features + B * Block + I); });
      for (auto [I, Part] : llvm::enumerate(Parts)) {
        Expr At = V * Features + B * Block + I;
        put(Sums, At, apply(Fn::Fma, {get(Sums, At), Fading, Part}));
      }
    });
  }

  Evaluator &E;
  const Attention &A;
  const StreamPlan &P;
  Expr Lane;
  unsigned CopyLanes;
  int64_t Depth, Features;
  Substitution Outer;
  Expr First;
  const Buffer *Queries = nullptr, *Sums = nullptr, *Tops = nullptr, *Totals = nullptr,
               *Weights = nullptr, *Keys = nullptr, *Values = nullptr;
};

} // namespace

void planAttention(Planner P, const Attention &A) {
  if (A.hasFewQueries() && !P.Target.serial())
    return planAttentionByKeys(P, A);
  if (P.Target.Id == format::Target::nvidia)
    planAttentionOnTensorCores(P, A);
  /// With fewer queries for each processor, reading the keys for each costs less than idling does.
  constexpr int64_t QueriesToFill = 24;
  if (!P.Target.serial())
    if (auto Few =
            P.option({QueriesToFill * P.Target.Processors - A.Batch.count() * A.Queries.count(),
                      A.Keys.count() - Attention::FewestKeys, P.Target.GroupSize - A.Keys.count()}))
      planAttentionByKeys(*Few, A);
  // A GPU's unrolled step is about 2,000 products. A CPU converts each tile once for 128 queries.
  int64_t Width = (A.Depth.count() + A.Features.count()).constantTerm();
  StreamPlan Plan = P.Target.serial() ? StreamPlan{1, CpuLanes, 8, 64}
                                      : StreamPlan{64, 1, 1, Width > 128 ? 8 : 16};
  Plan.Keys = P.Target.choose("keys", Plan.Keys, {Plan.Keys / 2, Plan.Keys * 2},
                              P.Target.LocalBytes / (8 * Width));
  if (P.Target.serial())
    Plan.Vectors = P.Target.choose("vectors", Plan.Vectors, {2, 4, 16});
  else
    Plan.GroupSize = P.Target.choose("group", Plan.GroupSize, {32, 128, 256});
  P.add({"attention, streamed over keys", A.blocks(Plan.queries()), Plan.GroupSize,
         [=](Evaluator &E, Expr Group) { StreamEmitter(E, A, Plan, Group).emit(); }});
}

} // namespace clinker
