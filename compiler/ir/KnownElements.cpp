#include "compiler/ir/KnownElements.h"

#include "compiler/ir/Builder.h"

#include "llvm/Support/SaveAndRestore.h"

#include <cmath>

namespace clinker {
namespace {

/// Shapes take few steps. These end the search in a tensor that turns out to be data.
constexpr unsigned MostSteps = 200'000, Deepest = 1'000;
/// Scales such as 0.5 and 1.25 multiply a size without rounding, which 0.7 does not.
constexpr int64_t FinestFraction = 1024;
constexpr int64_t LargestFactor = int64_t(1) << 40;

/// A number that depends on run-time sizes. A truth is 0 or 1, and only a float has a denominator.
struct Ratio {
  Expr Top;
  Expr Bottom = 1; ///< never negative
};

using Element = std::optional<std::variant<Scalar, Ratio>>;

std::optional<Ratio> ratioOf(const std::variant<Scalar, Ratio> &Value) {
  if (const auto *Already = std::get_if<Ratio>(&Value))
    return *Already;
  Scalar Fixed = std::get<Scalar>(Value);
  if (!(std::abs(Fixed.convertedTo(DType::f64).real()) <= LargestFactor))
    return std::nullopt;
  if (!is_float(Fixed.dtype()))
    return Ratio{Fixed.integer()};
  for (int64_t Bottom = 1; Bottom <= FinestFraction; Bottom *= 2)
    if (double Top = Fixed.real() * double(Bottom); Top == std::trunc(Top))
      return Ratio{int64_t(Top), Bottom};
  return std::nullopt;
}

Expr truncated(Expr A, Expr B) { return floorDiv(max(A, 0), B) - floorDiv(max(-A, 0), B); }
Expr isZero(Expr A) { return atLeast(A, 0) * atLeast(0, A); }

std::optional<Ratio> ofOne(Fn F, Ratio A, DType Type) {
  switch (F) {
  case Fn::Neg:
    return Ratio{-A.Top, A.Bottom};
  case Fn::Abs:
    return Ratio{max(A.Top, -A.Top), A.Bottom};
  case Fn::Floor:
    return Ratio{floorDiv(A.Top, A.Bottom)};
  case Fn::Ceil:
    return Ratio{ceilDiv(A.Top, A.Bottom)};
  case Fn::Trunc:
    return Ratio{truncated(A.Top, A.Bottom)};
  case Fn::Not:
    return Ratio{(Type == DType::boolean ? 1 : -1) - A.Top};
  case Fn::Cast:
    if (Type == DType::boolean)
      return Ratio{1 - isZero(A.Top)};
    return is_float(Type) ? A : Ratio{truncated(A.Top, A.Bottom)};
  default:
    return std::nullopt;
  }
}

/// A and B are over one denominator.
std::optional<Ratio> divided(Fn F, Expr A, Expr B, Expr Bottom) {
  if (B == 0 || !knownNonNegative(B))
    return std::nullopt;
  if (F == Fn::Mod || F == Fn::Fmod)
    return Ratio{F == Fn::Mod ? mod(A, B) : A - B * truncated(A, B), Bottom};
  return F == Fn::Div ? Ratio{A, B} : Ratio{floorDiv(A, B)};
}

std::optional<Ratio> ofTwo(Fn F, Ratio Left, Ratio Right, DType Type) {
  Expr A = Left.Top * Right.Bottom, B = Right.Top * Left.Bottom;
  Expr Bottom = Left.Bottom * Right.Bottom;
  if (infoOf(F).Takes == Signature::Bits && Type != DType::boolean)
    return std::nullopt;
  switch (F) {
  case Fn::Add:
    return Ratio{A + B, Bottom};
  case Fn::Sub:
    return Ratio{A - B, Bottom};
  case Fn::Mul:
  case Fn::And:
    return Ratio{Left.Top * Right.Top, Bottom};
  case Fn::Max:
  case Fn::Or:
    return Ratio{max(A, B), Bottom};
  case Fn::Min:
    return Ratio{min(A, B), Bottom};
  case Fn::Eq:
    return Ratio{isZero(A - B)};
  case Fn::Ne:
  case Fn::Xor:
    return Ratio{1 - isZero(A - B)};
  case Fn::Lt:
  case Fn::Le:
    return Ratio{atLeast(B, F == Fn::Lt ? A + 1 : A)};
  case Fn::Div:
  case Fn::FloorDiv:
  case Fn::Mod:
  case Fn::Fmod:
    return divided(F, A, B, Bottom);
  default:
    return std::nullopt;
  }
}

/// A Scalar where the sizes have dropped out.
Element settled(std::optional<Ratio> Value, DType Type) {
  if (!Value || Value->Top.overflowed() || Value->Bottom.overflowed())
    return std::nullopt;
  std::optional<int64_t> Top = Value->Top.constant(), Bottom = Value->Bottom.constant();
  if (!Top || !Bottom)
    return *Value;
  return Bottom == 1 ? Scalar::fromInteger(Type, *Top)
                     : Scalar::fromFloat(Type, double(*Top) / double(*Bottom));
}

Element applied(Fn F, llvm::ArrayRef<std::variant<Scalar, Ratio>> Operands, DType Type) {
  llvm::SmallVector<Scalar, 3> Fixed;
  for (const auto &Operand : Operands)
    if (const auto *Value = std::get_if<Scalar>(&Operand))
      Fixed.push_back(*Value);
  if (Fixed.size() == Operands.size())
    return F == Fn::Threefry ? Element() : fold(F, Fixed, Type);
  llvm::SmallVector<Ratio, 3> R;
  for (const auto &Operand : Operands) {
    std::optional<Ratio> Value = ratioOf(Operand);
    if (!Value)
      return std::nullopt;
    R.push_back(*Value);
  }
  if (F != Fn::Select)
    return settled(R.size() == 1 ? ofOne(F, R[0], Type) : ofTwo(F, R[0], R[1], Type), Type);
  Expr Top = R[0].Top * R[1].Top * R[2].Bottom + (1 - R[0].Top) * R[2].Top * R[1].Bottom;
  return settled(Ratio{Top, R[1].Bottom * R[2].Bottom}, Type);
}

class Finder {
public:
  Finder(bool IsShape, llvm::function_ref<bool(const Node *)> Varies)
      : IsShape(IsShape), Varies(Varies) {}

  const Node *Needed = nullptr;

  Element at(const Node &N, const Index &At) {
    llvm::SaveAndRestore Level(Depth, Depth + 1);
    if (++Steps > MostSteps || Depth > Deepest || (Varies && Varies(&N)))
      return std::nullopt;
    std::pair Key(&N, flatten(At, N.shape()).pointer());
    if (auto Found = Seen.find(Key); Found != Seen.end())
      return Found->second;
    Element Value = compute(N, At);
    if (const Ratio *Open = Value ? std::get_if<Ratio>(&*Value) : nullptr;
        Open && !holds(N.dtype(), Open->Top))
      Value.reset();
    return Seen[Key] = Value;
  }

private:
  bool holds(DType Type, Expr Value) const {
    if (Type == DType::i64 || Type == DType::boolean)
      return true;
    return IsShape && size_of(Type) >= sizeof(int32_t) &&
           (!is_unsigned(Type) || knownNonNegative(Value));
  }

  Element compute(const Node &N, const Index &At) {
    switch (N.Kind) {
    case Op::Input:
      Needed = &N;
      return std::nullopt;
    case Op::Splat:
      return N.get<Scalar>();
    case Op::Constant:
      return ofConstant(N, flatten(At, N.shape()));
    case Op::Index:
      return settled(Ratio{Substitution(axesOf(N.shape()), At)(N.get<Expr>())}, N.dtype());
    case Op::Elementwise:
      return ofElementwise(N, At);
    case Op::Reshape:
    case Op::View:
    case Op::Place:
      return moved(N, At);
    case Op::Reduce:
    case Op::Scan:
      return reduced(N, At);
    case Op::Check:
      return integerAt(*N.Operands[1], At) == Expr(1) ? at(*N.Operands[0], At) : std::nullopt;
    default:
      return std::nullopt;
    }
  }

  std::optional<Expr> integerAt(const Node &N, const Index &At) {
    Element Value = at(N, At);
    std::optional<Ratio> Whole = Value ? ratioOf(*Value) : std::nullopt;
    return Whole ? std::optional(Whole->Top) : std::nullopt;
  }

  static Element ofConstant(const Node &N, Expr Offset) {
    int64_t Position = Offset.constant().value_or(-1);
    if (Position < 0 || Position >= N.Type.count().constantTerm())
      return std::nullopt;
    return Scalar::load(N.dtype(), &N.get<Bytes>().view[Position * size_of(N.dtype())]);
  }

  Element ofElementwise(const Node &N, const Index &At) {
    llvm::SmallVector<std::variant<Scalar, Ratio>, 3> Operands;
    for (const Node *Operand : N.Operands) {
      Element Value = at(*Operand, At);
      if (!Value)
        return std::nullopt;
      const auto *Fixed = std::get_if<Scalar>(&*Value);
      if (N.is(Fn::Select) && Operands.empty() && Fixed)
        return at(*N.Operands[Fixed->integer() ? 1 : 2], At);
      Operands.push_back(*Value);
    }
    return applied(N.get<Fn>(), Operands, N.dtype());
  }

  Element moved(const Node &N, const Index &At) {
    IndexMap Map = mapOf(N);
    Substitution Here(axesOf(N.shape()), At);
    for (auto [Variable, Positions] : llvm::zip(Map.Lookups, llvm::drop_begin(N.Operands))) {
      std::optional<Expr> Position = integerAt(*Positions, At);
      if (!Position)
        return std::nullopt;
      Here.set(Variable, *Position);
    }
    Index Guards = Here(Map.Guards);
    if (llvm::any_of(Guards, [](Expr Guard) { return knownAtLeast(-1, Guard); }))
      return at(*N.Operands[1], At);
    if (!llvm::all_of(Guards, knownNonNegative))
      return std::nullopt;
    return at(*N.Operands[0], Here(Map.Results));
  }

  Element reduced(const Node &N, const Index &At) {
    const auto &R = N.get<Reduction>();
    const Node &X = *N.Operands[0];
    Shape Sizes;
    Index From = At;
    for (unsigned Axis : R.Axes) {
      Sizes.push_back(N.Kind == Op::Scan ? At[Axis] + 1 : X.shape()[Axis]);
      if (N.Kind == Op::Reduce)
        From.insert(From.begin() + Axis, 0);
    }
    Element Total;
    int64_t Count = R.How <= Reducer::Min ? product(Sizes).constant().value_or(0) : 0;
    for (int64_t K = 0; K < Count; ++K) {
      for (auto [Axis, Position] : llvm::zip_equal(R.Axes, unflatten(K, Sizes)))
        From[Axis] = Position;
      Element Next = at(X, From);
      Total = Total && Next ? applied(operatorOf(R.How), {*Total, *Next}, N.dtype()) : Next;
      if (!Total)
        break;
    }
    return Total;
  }

  bool IsShape;
  llvm::function_ref<bool(const Node *)> Varies;
  llvm::DenseMap<std::pair<const Node *, const Polynomial *>, Element> Seen;
  unsigned Steps = 0, Depth = 0;
};

} // namespace

KnownElements knownElements(const Node &N, bool IsShape,
                            llvm::function_ref<bool(const Node *)> Varies) {
  std::optional<int64_t> Count = N.Type.count().constant();
  if (!Count)
    return {.Needed = N.Kind == Op::Input ? &N : nullptr};
  Finder Search(IsShape, Varies);
  std::vector<std::variant<Scalar, Expr>> Values;
  for (int64_t K = 0; K < *Count; ++K) {
    Element Value = Search.at(N, unflatten(K, N.shape()));
    if (!Value)
      return {.Needed = Search.Needed};
    if (const auto *Fixed = std::get_if<Scalar>(&*Value))
      Values.emplace_back(*Fixed);
    else if (const Ratio &Open = std::get<Ratio>(*Value); Open.Bottom == 1)
      Values.emplace_back(Open.Top);
    else
      return {};
  }
  return {std::move(Values)};
}

bool isAllZeros(const Node &N) {
  if (N.is(Fn::Cast) || N.Kind == Op::View)
    return N.Operands.size() == 1 && isAllZeros(*N.Operands[0]);
  return N.Kind == Op::Splat && N.get<Scalar>().bits() == 0;
}

} // namespace clinker
