#include "compiler/ir/Loop.h"

#include "llvm/ADT/STLExtras.h"

namespace clinker {

bool loopHasEffects(const Node &N) {
  return N.Kind == Op::Loop &&
         (!N.Body->Effects.empty() ||
          llvm::any_of(N.Body->Nodes, [](const auto &Inner) { return loopHasEffects(*Inner); }));
}

bool Affine::isOnHost() const {
  return llvm::all_of(llvm::make_first_range(Terms), [](const Node *N) {
    return N->Kind == Op::Input && N->get<ParameterKind>() == ParameterKind::scalar;
  });
}

static Affine addScaled(Affine Sum, const Affine &Part, Expr Factor) {
  Sum.Constant = Sum.Constant + Part.Constant * Factor;
  for (auto [N, Own] : Part.Terms)
    Sum.Terms[N] = Sum.Terms[N] + Own * Factor;
  Sum.Terms.remove_if([](const auto &Term) { return Term.second == 0; });
  return Sum;
}

static bool keepsValue(const Node &N) {
  if (N.Operands.size() != 1 || N.Operands[0]->Type.rank() > 0)
    return false;
  DType From = N.Operands[0]->dtype();
  return N.Kind == Op::View ||
         (N.is(Fn::Cast) && is_integer(From) && is_signed(N.dtype()) &&
          (From == N.dtype() || size_of(From) < size_of(N.dtype()) || N.dtype() == DType::i64));
}

static Affine opened(const Node *N, llvm::function_ref<bool(const Node *)> IsClosed,
                     unsigned Depth) {
  /// Operands are opened once for each way to them, which must not run away.
  constexpr unsigned Deepest = 10;
  Affine Whole;
  Whole.Terms[N] = 1;
  if (Depth == Deepest || (IsClosed && IsClosed(N)))
    return Whole;
  if (N->Kind == Op::Splat || N->Kind == Op::Index)
    return {N->Kind == Op::Index ? N->get<Expr>() : Expr(N->get<Scalar>().integer()), {}};
  if (keepsValue(*N))
    return opened(N->Operands[0], IsClosed, Depth + 1);
  bool IsWide = is_signed(N->dtype()) && size_of(N->dtype()) >= sizeof(int32_t);
  if (!IsWide || !(N->is(Fn::Add) || N->is(Fn::Sub) || N->is(Fn::Mul)))
    return Whole;
  Affine Left = opened(N->Operands[0], IsClosed, Depth + 1);
  Affine Right = opened(N->Operands[1], IsClosed, Depth + 1);
  if (!N->is(Fn::Mul))
    return addScaled(Left, Right, N->is(Fn::Add) ? 1 : -1);
  if (Left.Terms.empty())
    std::swap(Left, Right);
  return Right.Terms.empty() ? addScaled({}, Left, Right.Constant) : Whole;
}

Affine affineOf(const Node *N, llvm::function_ref<bool(const Node *)> IsClosed) {
  return opened(N, IsClosed, 0);
}

} // namespace clinker
