// Folds what scales and shifts each column of a product into its constant weights and one bias, as
// an inference-time batch norm after a convolution does. It changes only the rounding: a weight
// that would overflow or vanish keeps its scale apart, and so do 16-bit weights.
//
// Precondition: constants and views are folded, and cse and dce have run.

#include "compiler/ir/Builder.h"
#include "passes/ConstantReader.h"
#include "passes/Passes.h"
#include "passes/Products.h"
#include "passes/Queries.h"

#include "llvm/ADT/STLExtras.h"

#include <cmath>
#include <cstring>

namespace clinker {
namespace {

/// A node whose value is a product, times Scale plus Shift along one of its axes.
struct Affine {
  Product Of;
  unsigned Side;       ///< of the weight
  unsigned Axis;       ///< of the result
  unsigned WeightAxis; ///< that goes with it
  std::vector<double> Scale, Shift;
};

/// A product whose weight has one axis that is not summed, and no other use.
std::optional<Affine> startAt(const Node &N, llvm::ArrayRef<unsigned> Uses) {
  std::optional<Product> P = Product::of(N);
  if (!P || P->Terms.size() != 1 || N.dtype() != DType::f32)
    return std::nullopt;
  for (unsigned Side : {1, 0}) {
    const Node &Weight = *P->sourceOf(Side);
    if (Weight.Kind != Op::Constant || Uses[Weight.Id] != 1 || Uses[P->Factors[Side]->Id] != 1)
      continue;
    Index Kept = P->Axes;
    for (unsigned Axis : llvm::reverse(N.get<Reduction>().Axes))
      Kept.erase(Kept.begin() + Axis);
    for (auto [WeightAxis, Position] : llvm::enumerate(P->indexOf(Side)))
      if (const Expr *Axis = llvm::find(Kept, Position);
          Position.atom() && Axis != Kept.end() &&
          Position.atom()->A == Weight.shape()[WeightAxis]) {
        size_t Count = Position.atom()->A.constantTerm();
        return Affine{*P,
                      Side,
                      unsigned(Axis - Kept.begin()),
                      unsigned(WeightAxis),
                      std::vector(Count, 1.0),
                      std::vector(Count, 0.0)};
      }
  }
  return std::nullopt;
}

/// The elements along an axis, of a constant that varies along no other.
std::optional<std::vector<double>> valuesAlong(const Node &N, unsigned Axis) {
  if (!isPlainView(N))
    return std::nullopt;
  Expr Variable = axesOf(N.shape())[Axis];
  const Index &At = N.get<IndexMap>().Results;
  auto Varies = [&](Expr E) { return E.variables().size() > size_t(E.uses(Variable)); };
  Shape Sizes{N.shape()[Axis]};
  IndexMap Along{Substitution(Variable, axesOf(Sizes)[0])(At)};
  std::optional<ConstantReader> Reader =
      llvm::any_of(At, Varies)
          ? std::nullopt
          : ConstantReader::of({Op::View, {N.dtype(), Sizes}, N.Operands, Along});
  if (!Reader)
    return std::nullopt;
  std::vector<double> Values(Sizes[0].constantTerm());
  std::ranges::generate(Values, [&] { return Reader->next().real(); });
  return Values;
}

/// Applies N, whose operand `Side` is the affine value. False if that leaves it no longer affine.
bool extend(Affine &A, const Node &N, unsigned Side) {
  if (!N.is(Fn::Add) && !N.is(Fn::Mul) && (Side == 1 || (!N.is(Fn::Sub) && !N.is(Fn::Div))))
    return false;
  std::optional<std::vector<double>> Values = valuesAlong(*N.Operands[1 - Side], A.Axis);
  if (!Values)
    return false;
  for (auto [Scale, Shift, Value] : llvm::zip_equal(A.Scale, A.Shift, *Values)) {
    double Factor = N.is(Fn::Mul) ? Value : N.is(Fn::Div) ? 1 / Value : 1;
    Scale *= Factor;
    Shift = Shift * Factor + (N.is(Fn::Add) ? Value : N.is(Fn::Sub) ? -Value : 0);
  }
  return true;
}

Bytes bytesOf(std::vector<float> Values) {
  auto Owner = std::make_shared<std::vector<float>>(std::move(Values));
  return {std::as_bytes(std::span(*Owner)), Owner};
}

std::optional<std::vector<float>> scaledWeight(const Affine &A) {
  const Node &Weight = *A.Of.sourceOf(A.Side);
  std::vector<float> Values(Weight.Type.count().constantTerm());
  std::memcpy(Values.data(), Weight.get<Bytes>().view.data(), Values.size() * sizeof(float));
  size_t Run = product(llvm::ArrayRef(Weight.shape()).drop_front(A.WeightAxis + 1)).constantTerm();
  bool Safe = llvm::all_of(A.Scale, [](double Scale) { return std::isnormal(float(Scale)); }) &&
              llvm::all_of(A.Shift, [](double Shift) { return std::isfinite(float(Shift)); });
  for (size_t First = 0; First < Values.size(); First += Run)
    for (double Scale = A.Scale[First / Run % A.Scale.size()];
         float &Value : std::span(Values).subspan(First, Run)) {
      auto Scaled = float(Value * Scale);
      Safe &= std::isnormal(Scaled) || (!std::isnormal(Value) && std::isfinite(Scaled));
      Value = Scaled;
    }
  return Safe ? std::optional(std::move(Values)) : std::nullopt;
}

/// `Sum` is the product in the graph that is being built.
Node *folded(Builder &B, const Affine &A, const Node &Sum) {
  if (llvm::all_of(A.Scale, [](double Scale) { return Scale == 1; }))
    return nullptr;
  std::optional<std::vector<float>> Values = scaledWeight(A);
  if (!Values)
    return nullptr;
  const Node &Old = *A.Of.sourceOf(A.Side);
  Node *Weight = B.constant(Old.Type, bytesOf(std::move(*Values)));
  Weight->Name = Old.Name;
  llvm::SmallVector<Node *, 3> Factors = Sum.Operands[0]->Operands;
  Factors[A.Side] = B.view(Weight, Factors[0]->shape(), {A.Of.indexOf(A.Side)});
  Node *Bias =
      B.constant({DType::f32, {Sum.shape()[A.Axis]}}, bytesOf({A.Shift.begin(), A.Shift.end()}));
  return B.elementwise(Fn::Add, {B.clone(Sum, B.elementwise(Fn::Mul, Factors)),
                                 B.view(Bias, Sum.shape(), {{axesOf(Sum.shape())[A.Axis]}})});
}

} // namespace

void foldScales(Graph &G) {
  std::vector<unsigned> Uses = countUses(G);
  // Only the last node of each chain keeps its entry.
  llvm::DenseMap<unsigned, Affine> Chains;
  for (const auto &N : G.Nodes) {
    if (std::optional<Affine> A = startAt(*N, Uses))
      Chains.try_emplace(N->Id, std::move(*A));
    for (auto [Side, X] : llvm::enumerate(N->Operands))
      if (auto Found = Chains.find(X->Id);
          Found != Chains.end() && Uses[X->Id] == 1 && extend(Found->second, *N, Side)) {
        Affine Longer = std::move(Found->second);
        Chains.erase(Found);
        Chains.try_emplace(N->Id, std::move(Longer));
      }
  }
  if (Chains.empty())
    return;
  llvm::DenseMap<const Node *, Node *> Sums;
  rewrite(G, [&](Builder &B, const Node &N, llvm::ArrayRef<Node *> Operands) -> Node * {
    if (N.Kind == Op::Reduce)
      return Sums[&N] = B.clone(N, Operands);
    auto Found = Chains.find(N.Id);
    return Found == Chains.end() ? nullptr : folded(B, Found->second, *Sums[Found->second.Of.Sum]);
  });
  eliminateDeadCode(G);
}

} // namespace clinker
