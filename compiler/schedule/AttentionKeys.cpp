// Attention for a few queries on a GPU, as in decoding. The keys are then the only parallel work: a
// group takes one query and a block of keys, one for each work-item. Where one block is not enough,
// another launch combines the blocks' results.

#include "compiler/schedule/Attention.h"
#include "compiler/schedule/Team.h"

namespace clinker {
namespace {

constexpr unsigned Lanes = 4;
/// Neighbouring work-items that share a key, and so read one cache line of it between them.
constexpr int64_t MostPerKey = 8;
/// Keys that a work-item has on their way at once.
constexpr int64_t KeysInFlight = 4;

/// Each is [queries, blocks], and `Weighted` has the features after those.
struct BlockResults {
  const Buffer *Tops, *Totals, *Weighted;
};

Expr allQueries(const Attention &A) { return A.Batch.count() * A.Queries.count(); }

/// Places the batch of one of all queries, and gives its number within that.
Expr placeQuery(const Attention &A, Substitution &Outer, Expr Flat) {
  Index At = unflatten(Flat, {A.Batch.count(), A.Queries.count()});
  A.Batch.place(Outer, At[0]);
  return At[1];
}

class BlockEmitter {
public:
  BlockEmitter(Evaluator &E, const Attention &A, Expr Blocks, Expr Group)
      : E(E), A(A), Group(Group), Size(E.GroupSize), Lane(laneVariable(Lanes)),
        Weights(E.shared("weights", DType::f32, Size)) {
    Index At = unflatten(Group, {allQueries(A), Blocks});
    Query = placeQuery(A, Outer, E.define("query", At[0], allQueries(A)));
    First = E.define("block", At[1], Blocks) * Size;
  }

  void emit(std::optional<BlockResults> To) {
    const Term *Score = E.freeze(A.score(Outer, Query, First + E.Item, product(), false));
    Team All{Size, 1, E.Item};
    const Term *Lowest = Accumulator(Combiner::SumExp, DType::f32).identity()[0];
    const Term *Top = combined(All, Combiner::Max, apply(Fn::Max, {Score, Lowest}));
    const Term *Weight = E.freeze(expOfDifference(Score, Top));
    // The barriers of the sum also publish the weights.
    E.store(Store{Weights, E.Item, convert(convert(Weight, A.Rounding), DType::f32)});
    const Term *Total = combined(All, Combiner::Sum, Weight);

    int64_t PerKey = std::max<int64_t>(llvm::PowerOf2Ceil(vectorsIn(A.Features)), 4);
    Team Slices{Size / PerKey, PerKey, floorDiv(E.Item, PerKey)};
    Expr Feature = mod(E.Item, PerKey) * Lanes + Lane, Features = A.Features.count();
    const Term *Weighted = combined(Slices, Combiner::Sum, weighted(PerKey, Feature));
    E.when({-Slices.Member}, [&] {
      if (!To)
        return E.store(A.finish(Outer, Query, Feature, {Top, Total, Weighted}));
      E.store(
          {Store{To->Tops, Group, Top, {-E.Item}}, Store{To->Totals, Group, Total, {-E.Item}},
           Store{To->Weighted, Group * Features + Feature, Weighted, {Features - 1 - Feature}}});
    });
  }

private:
  static int64_t vectorsIn(const Dimension &D) { return ceilDiv(D.count(), Lanes).constantTerm(); }

  const Term *combined(const Team &Crew, Combiner How, const Term *Value) {
    PartialResult Part{Accumulator(How, DType::f32), {Value}};
    combineAcross(E, Crew, Part, false);
    return Part.Value[0];
  }

  /// Walks the block with `PerKey` neighbours on each key, and gives each a few keys at a time.
  void walkKeys(int64_t PerKey, llvm::function_ref<void(const Index &)> Batch) {
    int64_t Slots = std::min(KeysInFlight, PerKey), Side = Size / PerKey;
    Expr Rounds = ceilDiv(min(Size, A.Keys.count() - First), Slots * Side);
    E.loop("round", 0, Rounds, 1, PerKey / Slots, [&](Expr Round) {
      Index Keys;
      for (int64_t Slot = 0; Slot < Slots; ++Slot)
        Keys.push_back((Round * Slots + Slot) * Side + floorDiv(E.Item, PerKey));
      Batch(Keys);
    });
  }

  /// The product of the query and this work-item's key.
  const Term *product() {
    int64_t Vectors = vectorsIn(A.Depth);
    int64_t PerKey = std::min<int64_t>(llvm::PowerOf2Ceil(Vectors), MostPerKey);
    Accumulator Sum(Combiner::Sum, DType::f32);
    Expr Member = mod(E.Item, PerKey);
    auto Share = [&](Expr Key) {
      const Term *Dot = literal(DType::f32, 0);
      for (int64_t Vector = 0; Vector < Vectors; Vector += PerKey) {
        Expr At = (Vector + Member) * Lanes + Lane;
        Dot = apply(Fn::Fma, {A.Query.at(Outer, Query, At, Lanes),
                              A.Key.at(Outer, First + Key, At, Lanes), Dot});
      }
      return Dot;
    };
    const Term *Whole = nullptr;
    E.reusingLocalMemory([&] {
      const Buffer *Shares = E.shared("shares", DType::f32, Size * PerKey);
      walkKeys(PerKey, [&](const Index &Keys) {
        auto Dots = llvm::to_vector(llvm::map_range(Keys, Share));
        E.preload(Dots);
        for (auto [Key, Dot] : llvm::zip_equal(Keys, Dots))
          E.store(Store{Shares, Key * PerKey + Member, Sum.acrossLanes(E, {Dot}, Dot->lanes())[0]});
      });
      E.barrier();
      const Term *Own = load(Shares, E.Item * PerKey + laneVariable(PerKey),
                             {A.Keys.count() - 1 - First - E.Item});
      Whole = E.freeze(Sum.acrossLanes(E, {Own}, PerKey)[0]);
      E.barrier();
    });
    return Whole;
  }

  /// This work-item's part of the weighted sum of the values.
  const Term *weighted(int64_t PerKey, Expr Feature) {
    const Term *Sum = E.declare("weighted", literal(DType::f32, 0), Lanes);
    walkKeys(PerKey, [&](const Index &Keys) {
      const Term *Next = Sum;
      for (Expr Key : Keys)
        Next = apply(Fn::Fma,
                     {load(Weights, Key), A.Value.at(Outer, Feature, First + Key, Lanes), Next});
      E.preload(Next);
      E.assign(Sum, Next);
    });
    return Sum;
  }

  Evaluator &E;
  const Attention &A;
  Expr Group;
  int64_t Size;
  Expr Lane, Query, First;
  Substitution Outer;
  const Buffer *Weights;
};

void addBlocks(const Planner &P, const Attention &A, unsigned Size, Expr Blocks = 1,
               std::optional<BlockResults> To = {}) {
  P.add({"attention, a work-item to a key", allQueries(A) * Blocks, Size,
         [=](Evaluator &E, Expr Group) { BlockEmitter(E, A, Blocks, Group).emit(To); }});
}

void planCombination(Planner P, const Attention &A, Expr Blocks, BlockResults From) {
  Expr Query = Expr::variable("p", allQueries(A)), Block = Expr::variable("s", Blocks);
  Expr Feature = Expr::variable("f", A.Features.count()), Own = Query * Blocks + Block;
  Index Rows{Query, Feature};
  llvm::erase(Rows, Expr(0));
  const Term *Top = reduction(Combiner::Max, load(From.Tops, Own), Block, flatIndexOf(Rows));
  auto Summed = [&](const Term *X) {
    const Term *Faded = apply(Fn::Mul, {X, expOfDifference(load(From.Tops, Own), Top)});
    return reduction(Combiner::Sum, Faded, Block, flatIndexOf(Rows));
  };
  Attention::Results Found{Top, Summed(load(From.Totals, Own)),
                           Summed(load(From.Weighted, Own * A.Features.count() + Feature))};
  Substitution Outer;
  Expr InBatch = placeQuery(A, Outer, Query);
  P.GeneralOnly = true;
  planRows(P, {Rows, {Block}, A.finish(Outer, InBatch, Feature, Found)}, false);
}

} // namespace

void planAttentionByKeys(Planner P, const Attention &A) {
  const TargetInfo &Target = P.Target;
  Expr Keys = A.Keys.count(), Queries = allQueries(A);
  if (std::optional<Planner> Short = P.option({Target.GroupSize - Keys}))
    addBlocks(*Short, A, Target.GroupSize);
  // A larger group saves the second launch, which matters only while the device is not full.
  if (std::optional<Planner> Few =
          Target.LargestGroup > Target.GroupSize
              ? P.option({Target.LargestGroup - Keys, Target.Processors - Queries})
              : std::nullopt)
    addBlocks(*Few, A, Target.LargestGroup);
  if (P.done())
    return;
  Expr Blocks = Expr::alias("blocks", max(ceilDiv(Keys, Target.GroupSize), 2));
  BlockResults Parts{P.temporary("tops", DType::f32, Queries * Blocks),
                     P.temporary("totals", DType::f32, Queries * Blocks),
                     P.temporary("weighted", DType::f32, Queries * Blocks * A.Features.count())};
  addBlocks(P, A, Target.GroupSize, Blocks, Parts);
  planCombination(P, A, Blocks, Parts);
}

} // namespace clinker
