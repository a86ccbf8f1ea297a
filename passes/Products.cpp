#include "passes/Products.h"

#include "passes/Queries.h"

#include "llvm/ADT/STLExtras.h"

namespace clinker {

std::optional<Product> Product::of(const Node &N) {
  if (N.Kind != Op::Reduce || N.get<Reduction>().How != Reducer::Sum)
    return std::nullopt;
  const Node *X = N.Operands[0];
  Product P{.Sum = &N, .Axes = axesOf(X->shape())};
  for (; X->is(Fn::Select); X = X->Operands[1])
    P.Terms.push_back(X);
  if (!X->is(Fn::Mul))
    return std::nullopt;
  P.Terms.push_back(X);
  for (auto [Factor, Operand] : llvm::zip_equal(P.Factors, X->Operands)) {
    Factor = Operand;
    if (isWidening(*Factor)) {
      P.Terms.push_back(Factor);
      Factor = Factor->Operands[0];
    }
  }
  auto IsBroadcast = [&](unsigned Side) { return broadcasts(P.indexOf(Side), X->shape()); };
  return IsBroadcast(0) || IsBroadcast(1) ? std::optional(P) : std::nullopt;
}

bool Product::sums(Expr Axis) const {
  return llvm::any_of(Sum->get<Reduction>().Axes, [&](unsigned A) { return Axes[A] == Axis; });
}

bool Product::sumsAlong(Expr Position) const {
  return llvm::any_of(Position.variables(), [&](const Atom *V) { return sums(Expr::of(V)); });
}

Index Product::indexOf(unsigned Side) const {
  return isPlainView(*Factors[Side]) ? Factors[Side]->get<IndexMap>().Results : Axes;
}

const Node *Product::sourceOf(unsigned Side) const {
  return isPlainView(*Factors[Side]) ? Factors[Side]->Operands[0] : Factors[Side];
}

bool Product::reads(unsigned Side, Expr Axis) const { return anyUses(indexOf(Side), Axis); }

bool Product::readsWindows(unsigned Side) const {
  return llvm::any_of(indexOf(Side), [&](Expr Position) {
    return sumsAlong(Position) && llvm::any_of(Position.variables(), [&](const Atom *V) {
             return !sums(Expr::of(V)) && !reads(1 - Side, Expr::of(V));
           });
  });
}

} // namespace clinker
