// Algebraic identities, and only those that hold for NaN, infinities, signed zeros and integers
// that wrap. So x * 1 goes, while a float's x + 0, x * 0 and x - x stay.
//
// Precondition: specialize-dtypes has run, so that each f16 or bf16 value is already rounded.

#include "compiler/ir/Builder.h"
#include "passes/Passes.h"
#include "passes/Queries.h"

#include "llvm/Support/MathExtras.h"

#include <cmath>

namespace clinker {
namespace {

/// Up to this exponent, the roundings of repeated products stay far within the bound on pow.
constexpr int LargestExpandedPower = 4;

/// The bits of magnitude that a dtype holds exactly.
unsigned precisionOf(DType Type) {
  switch (Type) {
  case DType::boolean:
    return 1;
  case DType::bf16:
    return 8;
  case DType::f16:
    return 11;
  case DType::f32:
    return 24;
  case DType::f64:
    return 53;
  default:
    return 8 * size_of(Type) - (is_signed(Type) ? 1 : 0);
  }
}

bool holdsAll(DType Wide, DType Narrow) {
  if (is_float(Narrow))
    return Wide == Narrow || (is_float(Wide) && size_of(Wide) > size_of(Narrow));
  bool KeepsSign = !is_signed(Narrow) || is_signed(Wide) || is_float(Wide);
  return KeepsSign && precisionOf(Wide) >= precisionOf(Narrow);
}

bool isSplat(const Node *N, Scalar Value) { return splatValue(*N) && *splatValue(*N) == Value; }

/// The k of an integer splat that is 2^k.
std::optional<unsigned> integerLog2(const Node *N) {
  const Scalar *Value = splatValue(*N);
  if (!Value || !is_integer(N->dtype()) || Value->integer() <= 0 ||
      !llvm::isPowerOf2_64(Value->bits()))
    return std::nullopt;
  return llvm::Log2_64(Value->bits());
}

/// The float without those of its clips that saturating to the integer dtype does anyway.
Node *withoutClips(Node *X, DType To) {
  if (!X->is(Fn::Max) && !X->is(Fn::Min))
    return X;
  const Scalar *Bound = splatValue(*X->Operands[1]);
  Scalar End = identityOf(X->is(Fn::Max) ? Reducer::Max : Reducer::Min, To);
  bool Needless = Bound && !std::isnan(Bound->real()) && fold(Fn::Cast, *Bound, To) == End;
  return Needless ? withoutClips(X->Operands[0], To) : X;
}

/// The rules for one elementwise node. Each gives null where it has nothing better.
class Simplifier {
public:
  Simplifier(Builder &B, const Node &N, llvm::ArrayRef<Node *> Operands)
      : B(B), N(N), Operands(Operands), X(Operands.front()), Y(Operands.back()), Type(Y->dtype()) {}

  Node *run() {
    Fn F = N.get<Fn>();
    if (F == Fn::Cast)
      return cast();
    if (F == Fn::Bitcast)
      return bitcast();
    if (F == Fn::Select)
      return select();
    if (Operands.size() == 1)
      return unary(F);
    if (Operands.size() != 2)
      return nullptr;
    if (Node *Simpler = X == Y ? ofEqualOperands(F) : commutative(F, X, Y))
      return Simpler;
    if (Node *Simpler = commutative(F, Y, X))
      return Simpler;
    return ordered(F);
  }

private:
  Scalar number(double Value) const { return Scalar::fromFloat(Type, Value); }
  Scalar allOnes() const { return Scalar::fromInteger(Type, -1); }
  Node *splat(double Value) { return B.splat(N.Type, Value); }

  Node *unary(Fn F) {
    if ((F == Fn::Neg || F == Fn::Not) && X->is(F))
      return X->Operands[0];
    if (F == Fn::Abs && (is_unsigned(Type) || X->is(Fn::Abs)))
      return X;
    if (F == Fn::Abs && X->is(Fn::Neg))
      return B.elementwise(Fn::Abs, X->Operands);
    return nullptr;
  }

  Node *ofEqualOperands(Fn F) {
    if (F == Fn::Max || F == Fn::Min || F == Fn::And || F == Fn::Or)
      return X;
    if (is_float(Type))
      return nullptr;
    if (F == Fn::Sub || F == Fn::Xor || F == Fn::Ne || F == Fn::Lt)
      return splat(0);
    return F == Fn::Eq || F == Fn::Le ? splat(1) : nullptr;
  }

  /// The value that leaves the other operand as it is.
  std::optional<Scalar> neutralOf(Fn F) const {
    switch (F) {
    case Fn::Add:
      return number(-0.0);
    case Fn::Mul:
      return number(1);
    case Fn::Max:
      return identityOf(Reducer::Max, Type);
    case Fn::Min:
      return identityOf(Reducer::Min, Type);
    case Fn::And:
      return allOnes();
    case Fn::Or:
    case Fn::Xor:
      return number(0);
    default:
      return std::nullopt;
    }
  }

  Node *commutative(Fn F, Node *Left, Node *Right) {
    if (F == Fn::Add && Right->is(Fn::Neg))
      return B.elementwise(Fn::Sub, {Left, Right->Operands[0]});
    if (!splatValue(*Right))
      return nullptr;
    if (std::optional<Scalar> Neutral = neutralOf(F); Neutral && isSplat(Right, *Neutral))
      return Left;
    if (F == Fn::Mul && splatValue(*Right)->is(-1))
      return B.elementwise(Fn::Neg, Left);
    bool ZeroAbsorbs = F == Fn::And || (F == Fn::Mul && !is_float(Type));
    if ((ZeroAbsorbs && isSplat(Right, number(0))) || (F == Fn::Or && isSplat(Right, allOnes())))
      return Right;
    return nullptr;
  }

  Node *ordered(Fn F) {
    switch (F) {
    case Fn::Sub:
      if (Y->is(Fn::Neg))
        return B.elementwise(Fn::Add, {X, Y->Operands[0]});
      [[fallthrough]];
    case Fn::Shl:
    case Fn::Shr:
      return isSplat(Y, number(0)) ? X : nullptr;
    case Fn::Div:
      return divide();
    case Fn::FloorDiv:
    case Fn::Mod:
      return divideIntegers(F);
    case Fn::Pow:
      return power();
    case Fn::Lt:
      return isAboveAll() ? splat(1) : nullptr;
    default:
      return nullptr;
    }
  }

  /// Whether X is a widened integer that cannot reach the number Y, as a byte that indexes a table.
  bool isAboveAll() const {
    if (!X->is(Fn::Cast) || !is_signed(Type) || !splatValue(*Y))
      return false;
    DType From = X->Operands[0]->dtype();
    return holdsAll(Type, From) && splatValue(*Y)->integer() >> precisionOf(From) > 0;
  }

  Node *divide() {
    const Scalar *Divisor = splatValue(*Y);
    if (!Divisor)
      return nullptr;
    if (Divisor->is(1))
      return X;
    // A denormal on either side might be flushed to zero.
    int Exponent = 0;
    double Fraction = std::frexp(Divisor->real(), &Exponent);
    bool BothNormal = std::abs(Exponent - 1) < 1 - std::numeric_limits<float>::min_exponent;
    if (std::abs(Fraction) != 0.5 || !BothNormal)
      return nullptr;
    return B.elementwise(Fn::Mul, {X, splat(1 / Divisor->real())});
  }

  Node *divideIntegers(Fn F) {
    std::optional<unsigned> Shift = integerLog2(Y);
    if (!Shift)
      return nullptr;
    if (F == Fn::FloorDiv)
      return *Shift == 0 ? X : B.elementwise(Fn::Shr, {X, splat(*Shift)});
    Scalar Mask = Scalar::fromInteger(Type, splatValue(*Y)->integer() - 1);
    return B.elementwise(Fn::And, {X, B.splat(N.Type, Mask)});
  }

  Node *raise(int Exponent) {
    if (Exponent <= 1)
      return Exponent == 1 ? X : splat(1);
    Node *Part = raise(Exponent % 2 == 0 ? Exponent / 2 : Exponent - 1);
    return B.elementwise(Fn::Mul, {Part, Exponent % 2 == 0 ? Part : X});
  }

  Node *power() {
    const Scalar *Exponent = splatValue(*Y);
    if (!Exponent)
      return nullptr;
    if (is_float(Type) && Exponent->is(-1))
      return B.elementwise(Fn::Div, {splat(1), X});
    for (int Whole = 0; Whole <= LargestExpandedPower; ++Whole)
      if (Exponent->is(Whole))
        return raise(Whole);
    return nullptr;
  }

  Node *select() {
    Node *IfTrue = Operands[1], *IfFalse = Operands[2];
    if (const Scalar *Condition = splatValue(*X))
      return Condition->integer() ? IfTrue : IfFalse;
    if (IfTrue == IfFalse)
      return IfTrue;
    return X->is(Fn::Not) ? B.elementwise(Fn::Select, {X->Operands[0], IfFalse, IfTrue}) : nullptr;
  }

  Node *cast() {
    DType To = N.dtype();
    if (To == Type)
      return X;
    if (is_float(Type) && is_integer(To))
      if (Node *Unclipped = withoutClips(X, To); Unclipped != X)
        return B.cast(Unclipped, To);
    if (!X->is(Fn::Cast) || !holdsAll(Type, X->Operands[0]->dtype()))
      return nullptr;
    Node *First = X->Operands[0];
    DType From = First->dtype();
    if (From == To)
      return First;
    // An integer wraps on its way to a narrower one, but saturates if it comes by way of a float.
    bool Saturates = !is_float(From) && is_float(Type) && is_integer(To) && !holdsAll(To, From);
    return Saturates || is_storage_float(From) ? nullptr : B.cast(First, To);
  }

  Node *bitcast() {
    Node *First = X->is(Fn::Bitcast) ? X->Operands[0] : X;
    if (First->dtype() == N.dtype())
      return First;
    return First == X ? nullptr : B.bitcast(First, N.dtype());
  }

  Builder &B;
  const Node &N;
  llvm::ArrayRef<Node *> Operands;
  Node *X, *Y; ///< the first operand and the last
  DType Type;  ///< of the last operand
};

} // namespace

void simplify(Graph &G) {
  rewrite(G, [](Builder &B, const Node &N, llvm::ArrayRef<Node *> Operands) -> Node * {
    if (N.Kind == Op::Check && isSplat(Operands[1], Scalar::fromInteger(DType::boolean, 1)))
      return Operands[0];
    return N.Kind == Op::Elementwise ? Simplifier(B, N, Operands).run() : nullptr;
  });
}

} // namespace clinker
