#include "compiler/ir/Adjoint.h"

#include "compiler/ir/KnownElements.h"
#include "compiler/ir/MapInverse.h"
#include "compiler/ir/Scatter.h"

#include "llvm/ADT/STLExtras.h"

namespace clinker {
namespace {

bool anyHas(llvm::ArrayRef<Expr> List, Expr Variable) {
  return llvm::any_of(List, [&](Expr E) { return E.uses(Variable); });
}

Shape sizesOf(llvm::ArrayRef<Expr> Variables) {
  return llvm::to_vector<4>(llvm::map_range(Variables, [](Expr V) { return V.atom()->A; }));
}

/// A plain view, or a place among one number.
bool onlyMoves(const Node &N) {
  return (N.Kind == Op::View && N.Operands.size() == 1) ||
         (N.Kind == Op::Place && N.Operands[1]->Kind == Op::Splat);
}

/// A tensor that is read at an index, and is 0 where a guard fails.
struct Reading {
  Node *Of;
  Index At, Guards = {};

  /// Whether a guard on these variables would make it vary along no further one.
  bool covers(Expr Guard) const {
    return llvm::all_of(Guard.variables(), [&](const Atom *V) { return anyHas(At, Expr::of(V)); });
  }

  /// The guards are applied before any broadcast, so that fusion sees how often an element is read.
  Node *over(Builder &B, const Index &Variables) const {
    Index Used = Variables;
    llvm::erase_if(Used, [&](Expr V) { return !anyHas(At, V) && !anyHas(Guards, V); });
    Shape Small = sizesOf(Used), Sizes = sizesOf(Variables);
    Substitution Renamed(Used, axesOf(Small));
    IndexMap Map{Renamed(At)};
    for (Expr Guard : Renamed(Guards))
      if (!llvm::is_contained(Map.Guards, Guard))
        Map.Guards.push_back(Guard);
    Node *Placed = B.place(Of, B.splat({Of->dtype(), Small}, 0), std::move(Map));
    return B.view(Placed, Sizes, {Substitution(Variables, axesOf(Sizes))(Used)});
  }
};

bool variesAlong(const Node &N, Expr Axis) {
  if (!onlyMoves(N) || !Axis.atom())
    return true;
  return anyHas(N.get<IndexMap>().Results, Axis) || anyHas(N.get<IndexMap>().Guards, Axis);
}

/// The operands of a product of moved values, and the conditions that those are under.
llvm::SmallVector<Node *, 2> factorsOf(Node *Gradient) {
  if (!Gradient->is(Fn::Mul))
    return {Gradient};
  llvm::SmallVector<Node *, 2> Factors{Gradient->Operands[0], Gradient->Operands[1]};
  for (unsigned Side : {0, 1})
    for (; Factors[Side]->is(Fn::Select) && isAllZeros(*Factors[Side]->Operands[2]);
         Factors[Side] = Factors[Side]->Operands[1])
      Factors.push_back(Factors[Side]->Operands[0]);
  if (!llvm::all_of(Factors, [](const Node *X) { return onlyMoves(*X); }))
    return {Gradient};
  return Factors;
}

/// The factors of a gradient, each with only the guards that it needs. Schedules see a contraction
/// only where neither factor varies along the other's own axes.
llvm::SmallVector<Reading, 2> readFactors(Node *Gradient, const MapInverse &Inverse) {
  llvm::SmallVector<Reading, 2> Factors;
  for (Node *Factor :
       Inverse.Summed.empty() ? llvm::SmallVector<Node *, 2>{Gradient} : factorsOf(Gradient))
    Factors.push_back({Factor, Inverse.At});
  Index Loose = Inverse.Conditions;
  for (auto [I, Axis, At] : llvm::enumerate(axesOf(Gradient->shape()), Inverse.At)) {
    Index InRange{At, Gradient->shape()[I] - 1 - At};
    bool Guarded = false;
    for (Reading &Factor : Factors) {
      if (Factors.size() == 1 || variesAlong(*Factor.Of, Axis)) {
        Factor.Guards.append(InRange);
        Guarded = true;
      } else {
        Factor.At[I] = 0;
      }
    }
    if (!Guarded)
      Loose.append(InRange);
  }
  for (Expr Guard : Loose)
    Factors[Factors.size() > 1 && Factors[1].covers(Guard)].Guards.push_back(Guard);
  return Factors;
}

/// Their product, which is 0 where a factor is absent even if the other is infinite.
Node *productOf(Builder &B, llvm::ArrayRef<Reading> Factors, const Index &Variables) {
  Node *Terms = Factors[0].over(B, Variables);
  if (Factors.size() == 1)
    return Terms;
  Terms = B.elementwise(Fn::Mul, {Terms, Factors[1].over(B, Variables)});
  for (Reading Factor : Factors) {
    if (Factor.Of->dtype() != DType::boolean) {
      if (llvm::all_of(Factor.Guards, knownNonNegative))
        continue;
      Factor = {B.splat({DType::boolean, {}}, 1), {}, Factor.Guards};
    }
    Terms = B.elementwise(Fn::Select, {Factor.over(B, Variables), Terms, B.splat(Terms->Type, 0)});
  }
  return Terms;
}

/// The kept variables and then the summed ones, unless the gradient's own order keeps the former's:
/// a plain sum then has the rows that its neighbours have.
Index orderOfVariables(const MapInverse &Inverse) {
  Index All = Inverse.Kept, Own = Inverse.At;
  All.append(Inverse.Summed);
  llvm::erase(Own, Expr(0));
  Index Kept = Own;
  llvm::erase_if(Kept, [&](Expr E) { return llvm::is_contained(Inverse.Summed, E); });
  return Kept == Inverse.Kept && Own.size() == All.size() ? Own : All;
}

Node *gatherReaders(Builder &B, Node *Gradient, const Shape &Source, const IndexMap &Map) {
  MapInverse Inverse = invert(Map, Gradient->shape(), Source);
  // A condition on the source's element alone is tested once, outside the sum.
  IndexMap Outer{Inverse.KeptValues, Inverse.Reached};
  for (Expr Condition : std::exchange(Inverse.Conditions, {}))
    if (llvm::any_of(Inverse.Summed, [&](Expr Variable) { return Condition.uses(Variable); }))
      Inverse.Conditions.push_back(Condition);
    else
      Outer.Guards.push_back(Substitution(Inverse.Kept, Inverse.KeptValues)(Condition));
  Index Variables = orderOfVariables(Inverse);
  Node *Terms = productOf(B, readFactors(Gradient, Inverse), Variables);
  Reduction Sum;
  for (auto [Axis, Variable] : llvm::enumerate(Variables))
    if (llvm::is_contained(Inverse.Summed, Variable))
      Sum.Axes.push_back(Axis);
  Node *Zeros = B.splat({Gradient->dtype(), Source}, 0);
  return B.place(Sum.Axes.empty() ? Terms : B.reduce(Terms, Sum), Zeros, std::move(Outer));
}

/// The source's axes whose positions come from index tensors, or from a map with no inverse.
llvm::SmallVector<unsigned, 4> scatteredAxes(const IndexMap &Map, const Shape &Sizes,
                                             const Shape &Source) {
  llvm::SmallVector<unsigned, 4> Axes;
  for (auto [Axis, Result, Size] : llvm::enumerate(Map.Results, Source))
    if (Size != 1 && Result != 0 &&
        (llvm::any_of(Map.Lookups,
                      [&, Result = Result](Expr Lookup) { return Result.uses(Lookup); }) ||
         !invert({{Result}, Map.Guards}, Sizes, {Size}).Solved))
      Axes.push_back(Axis);
  return Axes;
}

/// The row-major position that each element reads along the axes, and -1 where it reads nothing.
Node *keysOf(Builder &B, const Shape &Sizes, const Shape &Source, const IndexMap &Map,
             llvm::ArrayRef<Node *> Indices, llvm::ArrayRef<unsigned> Axes) {
  TensorType Type{DType::i64, Sizes};
  Node *Keys = nullptr;
  for (unsigned Axis : Axes)
    Keys = extendKeys(B, Keys, B.indexAt(Sizes, Map.Results[Axis], Map.Lookups, Indices),
                      Source[Axis]);
  return B.place(Keys, B.splat(Type, -1), {axesOf(Sizes), Map.Guards});
}

} // namespace

Node *adjointOfMap(Builder &B, Node *Gradient, const Shape &Source, const IndexMap &Map,
                   llvm::ArrayRef<Node *> Indices) {
  const Shape &Sizes = Gradient->shape();
  if (product(Sizes) == 0 || product(Source) == 0)
    return B.splat({Gradient->dtype(), Source}, 0);
  llvm::SmallVector<unsigned, 4> Scattered = scatteredAxes(Map, Sizes, Source);
  if (Scattered.empty())
    return gatherReaders(B, Gradient, Source, Map);

  // The map is a gather from a plain view, which has the scattered axes and those that the other
  // positions use. The scatter undoes the gather, with a row for each point of the latter.
  Index Rows, Middle;
  Reduction Sum;
  IndexMap Plain = {Map.Results};
  for (auto [Axis, Result] : llvm::enumerate(Plain.Results)) {
    if (llvm::is_contained(Scattered, Axis)) {
      Result = Expr::variable("s" + std::to_string(Axis), Source[Axis]);
      Sum.Axes.push_back(Middle.size());
      Middle.push_back(Result);
      continue;
    }
    for (const Atom *V : Result.variables())
      if (!llvm::is_contained(Rows, Expr::of(V)))
        Middle.push_back(Rows.emplace_back(Expr::of(V)));
  }
  Index Order = Rows;
  for (Expr Axis : axesOf(Sizes))
    if (Axis.atom() && !llvm::is_contained(Rows, Axis))
      Order.push_back(Axis);
  Shape InRows = sizesOf(Rows), Between = sizesOf(Middle);
  InRows.push_back(product(sizesOf(llvm::ArrayRef(Order).drop_front(Rows.size()))));
  auto ByRow = [&](Node *X) { return B.reshape(Reading{X, axesOf(Sizes)}.over(B, Order), InRows); };
  Node *Keys = ByRow(keysOf(B, Sizes, Source, Map, Indices, Scattered));
  Node *Sums = scatter(B, B.splat({Gradient->dtype(), Between}, 0), ByRow(Gradient), Keys, Sum);
  return gatherReaders(B, Sums, Source, {Substitution(Middle, axesOf(Between))(Plain.Results)});
}

} // namespace clinker
