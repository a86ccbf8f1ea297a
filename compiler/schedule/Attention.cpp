// Finds attention by its structure, however it was spelled.

#include "compiler/schedule/Attention.h"

#include "compiler/schedule/Accumulator.h"
#include "compiler/schedule/Cost.h"

#include <cmath>

namespace clinker {
namespace {

/// A query and its results are held on chip, which bounds their lengths.
constexpr int64_t LongestHead = 256;
/// With fewer queries the scores are small, and the keys are the only source of parallel work.
constexpr double FewestQueries = 16;

const Term *placeholder(const char *Name) {
  return make({.K = Term::Named, .Type = DType::f32, .Text = Name, .Number = 1});
}

bool isSumOfProducts(const Term *R) {
  return R->K == Term::Reduce && R->How == Combiner::Sum && R->Type == DType::f32 &&
         R->Operands[0]->is(Fn::Mul);
}

/// exp(Score - Centre), perhaps scaled by something of the row, perhaps rounded.
struct Weight {
  const Term *Score, *Centre;
  const Term *Scaling = nullptr; ///< the Mul or Div of the exponential
  DType Rounding = DType::f32;

  static std::optional<Weight> of(const Term *T, llvm::ArrayRef<Expr> Keys) {
    Weight W{};
    for (; T->is(Fn::Cast) && is_float(T->Operands[0]->Type); T = T->Operands[0])
      W.Rounding = is_storage_float(T->Type) ? T->Type : W.Rounding;
    if ((T->is(Fn::Div) || T->is(Fn::Mul)) && !T->Operands[1]->usesAny(Keys))
      T = (W.Scaling = T)->Operands[0];
    if (!T->is(Fn::Exp) || !T->Operands[0]->is(Fn::Sub) || T->Type != DType::f32)
      return std::nullopt;
    W.Score = T->Operands[0]->Operands[0];
    W.Centre = T->Operands[0]->Operands[1];
    return W.Centre->usesAny(Keys) ? std::nullopt : std::optional(W);
  }

  /// A sum of these weights, from the same sum of exp(Score - top).
  const Term *applied(const Term *Sum) const {
    const Term *Shift = expOfDifference(placeholder("top"), Centre);
    if (Scaling)
      Shift = apply(Scaling->F, {Shift, Scaling->Operands[1]});
    return apply(Fn::Mul, {Sum, Shift});
  }
};

/// Puts the stores in terms of one pass's results. False if a reduction is none of those.
bool expressByResults(Attention &A, const Term *Outer, const Weight &W) {
  Rewriter Known;
  const Term *Seen = apply(Fn::Ne, {placeholder("total"), literal(DType::f32, 0)});
  for (const Term *R : reductionsIn(valuesOf(A.Stores))) {
    std::optional<Weight> Own = Weight::of(R->Operands[0], A.Keys.Axes);
    const Term *Result = nullptr;
    if (R == A.Product->Operands[0])
      continue;
    if (R == Outer)
      Result = W.applied(placeholder("weighted"));
    else if (R->How == Combiner::Max && R->Operands[0] == A.Score)
      Result = apply(Fn::Select, {Seen, placeholder("top"), literal(DType::f32, -HUGE_VAL)});
    else if (R->How == Combiner::Sum && Own && Own->Score == A.Score && Own->Rounding == DType::f32)
      Result = Own->applied(placeholder("total"));
    if (!Result || R->Over != Outer->Over)
      return false;
    Known.replace(field(R, 0, R->Type), Known(Result));
  }
  A.Stores = Known(A.Stores);
  return reductionsIn(valuesOf(A.Stores)).empty();
}

/// Finds a mask that hides the keys past some position, as a causal one does.
void findMask(Attention &A) {
  if (!A.Score->is(Fn::Select) || A.Keys.Axes.size() != 1 || A.Queries.Axes.size() != 1)
    return;
  const Term *Test = A.Score->Operands[0];
  if (A.Score->Operands[2] != literal(DType::f32, -HUGE_VAL) ||
      !(Test->is(Fn::Le) || Test->is(Fn::Lt)) || Test->Operands[0]->Type != DType::i64)
    return;
  auto Linear = [](auto &Self, const Term *T) -> std::optional<Expr> {
    if (T->K == Term::Position || T->K == Term::Literal)
      return T->K == Term::Position ? T->At : Expr(T->Value.integer());
    if (!T->is(Fn::Add) && !T->is(Fn::Sub))
      return std::nullopt;
    std::optional<Expr> X = Self(Self, T->Operands[0]), Y = Self(Self, T->Operands[1]);
    return X && Y ? std::optional(T->is(Fn::Add) ? *X + *Y : *X - *Y) : std::nullopt;
  };
  std::optional<Expr> Low = Linear(Linear, Test->Operands[0]),
                      High = Linear(Linear, Test->Operands[1]);
  if (!Low || !High)
    return;
  Expr Visible = *High - *Low - Test->is(Fn::Lt);
  if (strideOf(Visible, A.Keys.Axes[0]) == Expr(-1) &&
      strideOf(Visible, A.Queries.Axes[0]) == Expr(1)) {
    A.Mask = Test;
    A.Visible = Visible;
  }
}

std::optional<Attention> matchWith(const Nest &N, const Term *Outer, const Weight &W,
                                   const Term *Value) {
  Terms Inner = reductionsIn(W.Score);
  if (Inner.size() != 1 || !isSumOfProducts(Inner[0]) || !reductionsIn(Value).empty() ||
      reductionsIn(W.Centre).empty())
    return std::nullopt;
  const Term *Query = Inner[0]->Operands[0]->Operands[0], *Key = Inner[0]->Operands[0]->Operands[1];
  if (Query->usesAny(N.Along))
    std::swap(Query, Key);
  Attention A{.Keys = {N.Along},
              .Depth = {Inner[0]->Over},
              .Product = field(Inner[0], 0, DType::f32),
              .Score = W.Score,
              .Rounding = W.Rounding,
              .Stores = N.Stores};
  for (Expr Axis : N.Rows)
    (!W.Score->uses(Axis)                   ? A.Features
     : Key->uses(Axis) || Value->uses(Axis) ? A.Batch
                                            : A.Queries)
        .Axes.push_back(Axis);
  // Heads that share keys could be queries too, but a long row of queries fills tiles by itself.
  while (A.Queries.Axes.size() > 1 &&
         estimated(extentOf(A.Queries.Axes.back())) >= 4 * FewestQueries) {
    A.Batch.Axes.push_back(A.Queries.Axes.front());
    A.Queries.Axes.erase(A.Queries.Axes.begin());
  }
  auto IsShort = [](const Dimension &D) {
    return !D.Axes.empty() && knownAtLeast(LongestHead, D.count()) && D.count().constant();
  };
  if (Query->usesAny(N.Along) || !IsShort(A.Depth) || !IsShort(A.Features) ||
      (A.hasFewQueries() && estimated(A.Keys.count()) < Attention::FewestKeys) ||
      !expressByResults(A, Outer, W))
    return std::nullopt;
  A.Query = Operand::of(Query, A.Queries, A.Depth);
  A.Key = Operand::of(Key, A.Keys, A.Depth);
  A.Value = Operand::of(Value, A.Features, A.Keys);
  findMask(A);
  return A;
}

} // namespace

std::optional<Attention> matchAttention(const Nest &N) {
  if (N.hasSweep())
    return std::nullopt;
  for (const Term *Outer :
       outermost(valuesOf(N.Stores), [](const Term *T) { return T->isReduction(); }))
    if (isSumOfProducts(Outer) && Outer->Over == N.Along)
      for (unsigned Side : {0, 1})
        if (auto W = Weight::of(Outer->Operands[0]->Operands[Side], N.Along))
          return matchWith(N, Outer, *W, Outer->Operands[0]->Operands[1 - Side]);
  return std::nullopt;
}

bool Attention::hasFewQueries() const { return estimated(Queries.count()) < FewestQueries; }

Expr Attention::placeBlock(Evaluator &E, Substitution &Outer, Expr Block, int64_t Size) const {
  Index At = unflatten(Block, {Batch.count(), ceilDiv(Queries.count(), Size)});
  Batch.place(Outer, E.define("batch", At[0], Batch.count()));
  return At[1];
}

const Term *Attention::score(Substitution Outer, Expr AtQuery, Expr AtKey, const Term *Dot,
                             bool Plain) const {
  Queries.place(Outer, AtQuery);
  Keys.place(Outer, AtKey);
  Expr Exists = Plain ? 0 : Keys.count() - 1 - AtKey;
  Rewriter Placed(Outer, {Queries.count() - 1 - AtQuery, Exists});
  Placed.replace(Product, Dot);
  if (Mask)
    Placed.replace(Mask, holds({Plain ? 0 : Outer(Visible)}));
  return apply(Fn::Select, {holds({Exists}), Placed(Score), literal(DType::f32, -HUGE_VAL)});
}

Index Attention::allPlain(Substitution Outer, Expr AtQuery, Expr LastKey) const {
  Queries.place(Outer, AtQuery);
  Keys.place(Outer, LastKey);
  return {Keys.count() - 1 - LastKey, Outer(Visible)};
}

Expr Attention::keysFor(Substitution Outer, Expr LastQuery) const {
  Queries.place(Outer, LastQuery);
  Keys.place(Outer, 0);
  return Mask ? max(min(Outer(Visible) + 1, Keys.count()), 0) : Keys.count();
}

std::vector<Store> Attention::finish(Substitution Outer, Expr AtQuery, Expr AtFeature,
                                     Results Found) const {
  Queries.place(Outer, AtQuery);
  Features.place(Outer, AtFeature);
  Rewriter Placed(Outer, {Queries.count() - 1 - AtQuery, Features.count() - 1 - AtFeature});
  Placed.replace(placeholder("top"), Found.Top);
  Placed.replace(placeholder("total"), Found.Total);
  Placed.replace(placeholder("weighted"), Found.Weighted);
  return Placed(Stores);
}

} // namespace clinker
