#include "compiler/frontend/Numbers.h"

#include "compiler/frontend/Limits.h"
#include "compiler/frontend/Tensors.h"

#include <cmath>

namespace clinker::frontend {
namespace {

/// Holds nothing where only tensors can give the answer.
using Folded = std::optional<Value>;

Value foldReals(Fn F, llvm::ArrayRef<Value> Operands) {
  llvm::SmallVector<Scalar, 3> Reals;
  for (const Value &Operand : Operands)
    Reals.push_back(Scalar::fromFloat(DType::f64, Operand.real()));
  double Result = fold(F, Reals, DType::f64).real();
  return infoOf(F).Takes == Signature::Compare ? Value(Result != 0) : Value(Result);
}

Folded onFloats(Fn F, llvm::ArrayRef<Value> Operands) {
  Signature Takes = infoOf(F).Takes;
  if (!accepts(Takes, DType::f32))
    return std::nullopt;
  if (llvm::all_of(Operands, std::mem_fn(&Value::isFixedNumber)))
    return foldReals(F, Operands);
  auto Result = std::make_shared<Formula>(Formula{F, Operands.vec()});
  for (const Value &Operand : Operands)
    if (Operand.is<FormulaRef>())
      Result->Depth = std::max(Result->Depth, Operand.as<FormulaRef>()->Depth + 1);
  if (Takes == Signature::Compare || Result->Depth > limits::Nesting)
    return std::nullopt;
  return Result;
}

Integer floorQuotient(Integer A, Integer B) {
  return B == 0 ? 0 : A / B - (A % B != 0 && (A < 0) != (B < 0) ? 1 : 0);
}

Integer power(Integer Base, Integer Exponent) {
  if (Exponent == 0)
    return 1;
  Integer Root = power(Base, Exponent / 2);
  return Root * Root * (Exponent % 2 == 0 ? 1 : Base);
}

/// The operators that fixed integers and run-time sizes spell alike.
template <typename Number> Folded ringOperator(Fn F, Number A, Number B) {
  using std::max, std::min;
  switch (F) {
  case Fn::Neg:
    return -A;
  case Fn::Abs:
    return max(A, -A);
  case Fn::Add:
    return A + B;
  case Fn::Sub:
    return A - B;
  case Fn::Mul:
    return A * B;
  case Fn::Max:
    return max(A, B);
  case Fn::Min:
    return min(A, B);
  default:
    return std::nullopt;
  }
}

Folded onIntegers(Fn F, Integer A, Integer B) {
  int Shift = static_cast<int>(B < 0 || B > limits::IntegerBits ? limits::IntegerBits + 1 : B);
  switch (F) {
  case Fn::FloorDiv:
    return floorQuotient(A, B);
  case Fn::Mod:
    return B == 0 ? 0 : A - B * floorQuotient(A, B);
  case Fn::Fmod:
    return B == 0 ? 0 : A % B;
  case Fn::Pow:
    return B < 0 ? foldReals(F, {A, B}) : Value(power(A, B));
  case Fn::Eq:
    return A == B;
  case Fn::Ne:
    return A != B;
  case Fn::Lt:
    return A < B;
  case Fn::Le:
    return A <= B;
  case Fn::And:
    return A & B;
  case Fn::Or:
    return A | B;
  case Fn::Xor:
    return A ^ B;
  case Fn::Not:
    return ~A;
  case Fn::Shl:
    return B < 0 ? 0 : A << Shift;
  case Fn::Shr:
    return A >> Shift;
  default:
    return ringOperator(F, A, B);
  }
}

/// Estimates the result in floats, before it is computed.
bool overflows(Fn F, const Value &A, const Value &B) {
  double Estimate = 0;
  if (F == Fn::Shl && A.integer() != 0)
    Estimate = A.real() * std::exp2(B.real());
  else if (F == Fn::Add || F == Fn::Sub || F == Fn::Mul || (F == Fn::Pow && B.integer() > 0))
    Estimate = foldReals(F, {A, B}).real();
  return std::abs(Estimate) > std::ldexp(1, limits::IntegerBits);
}

Value divideSizes(Fn F, Expr A, Expr B) {
  // In an index map the divisor is the size of something that exists, so it is positive.
  bool IsIndex = !A.variables().empty();
  if (F == Fn::FloorDiv)
    return floorDiv(A, B);
  return IsIndex || B.constant().value_or(0) != 0 ? mod(A, B) : mod(A, B) * min(B, 1);
}

Folded onSizes(Fn F, Expr A, Expr B) {
  constexpr int64_t HighestPower = 4, WidestShift = 62;
  int64_t Count = B.constant().value_or(-1);
  switch (F) {
  case Fn::FloorDiv:
  case Fn::Mod:
    return divideSizes(F, A, B);
  case Fn::Pow:
    return Count < 0 || Count > HighestPower ? Folded() : product(Shape(Count, A));
  case Fn::Shl:
  case Fn::Shr:
    if (Count < 0 || Count > WidestShift)
      return std::nullopt;
    return F == Fn::Shl ? A * (int64_t(1) << Count) : floorDiv(A, int64_t(1) << Count);
  case Fn::Eq:
    return sameShape({A}, {B});
  case Fn::Ne:
    return negated(sameShape({A}, {B}));
  case Fn::Lt:
    return Value::allOf({B - A - 1});
  case Fn::Le:
    return Value::allOf({B - A});
  default:
    return ringOperator(F, A, B);
  }
}

Value both(const Value &A, const Value &B) {
  if (A.is<bool>())
    return A.as<bool>() ? B : A;
  if (B.is<bool>())
    return both(B, A);
  Condition Joined = A.as<Condition>();
  for (Expr Margin : B.as<Condition>().AllOf)
    if (!llvm::is_contained(Joined.AllOf, Margin))
      Joined.AllOf.push_back(Margin);
  return Joined;
}

Value either(const Value &A, const Value &B) {
  if (A.is<bool>())
    return A.as<bool>() ? A : B;
  return B.is<bool>() ? either(B, A) : Value::allOf({max(marginOf(A), marginOf(B))});
}

Value onTruths(Fn F, const Value &A, const Value &B) {
  if (F == Fn::Not)
    return negated(A);
  if (F == Fn::Xor)
    return both(either(A, B), negated(both(A, B)));
  return F == Fn::And ? both(A, B) : either(A, B);
}

llvm::Expected<Folded> onNumbers(Context &C, Fn F, llvm::ArrayRef<Value> Operands) {
  const Value &A = Operands.front(), &B = Operands.back();
  Signature Takes = infoOf(F).Takes;
  if (Takes == Signature::Float || A.is<double, FormulaRef>() || B.is<double, FormulaRef>())
    return onFloats(F, Operands);
  if (Takes == Signature::Bits && A.isTruth() && B.isTruth())
    return Folded(onTruths(F, A, B));
  if (A.isFixedNumber() && B.isFixedNumber()) {
    if (overflows(F, A, B))
      return C.fail("this integer is past 2**{}; write a float", {limits::IntegerBits});
    return onIntegers(F, A.integer(), B.integer());
  }
  if (!A.isSize() || !B.isSize())
    return Folded();
  CLINKER_TRY(Shape Sizes, C.toSizes(Operands.vec(), "arithmetic on sizes"));
  if ((F == Fn::FloorDiv || F == Fn::Mod) && B.is<Expr>())
    CLINKER_CHECK(C.require(Value::allOf(Sizes.back()),
                            "cannot divide a size by a negative run-time size, {}", {B}));
  return onSizes(F, Sizes.front(), Sizes.back());
}

/// A bool or a Condition. Tensors within lists cannot be compared.
llvm::Expected<Value> equal(Context &C, const Value &A, const Value &B) {
  if (A.isNumber() && B.isNumber()) {
    CLINKER_TRY(Folded Same, onNumbers(C, Fn::Eq, {A, B}));
    if (!Same)
      return C.fail("cannot compare {} and {} until run time", {A.describe(), B.describe()});
    return *Same;
  }
  if (A.kind() != B.kind())
    return false;
  if (A.is<const Function *>() && B.is<const Function *>())
    return A.as<const Function *>() == B.as<const Function *>();
  if (A.is<None, Ellipsis, DType, std::string>())
    return A.str() == B.str();
  if (!A.is<ListRef>())
    return C.fail("cannot compare {} and {} at compile time", {A.describe(), B.describe()});
  Value Same = A.items().size() == B.items().size();
  for (auto [Left, Right] : llvm::zip(A.items(), B.items())) {
    CLINKER_TRY(Value Next, equal(C, Left, Right));
    Same = both(Same, Next);
  }
  return Same;
}

Value joined(const Value &A, const Value &B) {
  if (A.is<std::string>())
    return A.str() + B.str();
  std::vector<Value> Items = A.items();
  llvm::append_range(Items, B.items());
  return Items;
}

llvm::Expected<Value> repeated(Context &C, const Value &Sequence, Integer Times) {
  if (Times <= 0)
    return Sequence.is<ListRef>() ? Value(std::vector<Value>()) : Value("");
  CLINKER_TRY(Value Half, repeated(C, Sequence, Times / 2));
  Value Whole = Times % 2 == 0 ? joined(Half, Half) : joined(joined(Half, Half), Sequence);
  CLINKER_CHECK(C.checkLimits(Whole));
  return Whole;
}

} // namespace

Expr marginOf(const Value &Truth) {
  if (Truth.is<bool>())
    return Truth.as<bool>() ? 0 : -1;
  llvm::ArrayRef<Expr> Margins = Truth.as<Condition>().AllOf;
  Expr Least = Margins.front();
  for (Expr Margin : Margins.drop_front())
    Least = min(Least, Margin);
  return Least;
}

Value negated(const Value &Truth) { return Value::allOf({-marginOf(Truth) - 1}); }

llvm::Expected<Value> applyElementwise(Context &C, Fn F, llvm::ArrayRef<Value> Operands) {
  if (F != Fn::Select && llvm::all_of(Operands, std::mem_fn(&Value::isNumber))) {
    CLINKER_TRY(Folded Result, onNumbers(C, F, Operands));
    if (Result)
      return *Result;
  }
  return applyToTensors(C, F, Operands);
}

llvm::Expected<Value> applyOperator(Context &C, Fn F, const Value &Left, const Value &Right) {
  auto IsSequence = [](const Value &V) { return V.is<ListRef, std::string>(); };
  bool Arithmetic = (Left.isNumber() && Right.isNumber()) ||
                    ((Left.tensor() || Right.tensor()) && !Left.is<None>() && !Right.is<None>());
  if ((F == Fn::Eq || F == Fn::Ne) && !Arithmetic) {
    CLINKER_TRY(Value Same, equal(C, Left, Right));
    return F == Fn::Eq ? Same : negated(Same);
  }
  if (F == Fn::Add && IsSequence(Left) && Left.kind() == Right.kind())
    return joined(Left, Right);
  if (F == Fn::Add && (Left.is<std::string>() || Right.is<std::string>()))
    return C.fail("cannot add {} and {}; convert with str", {Left.describe(), Right.describe()});
  if (F == Fn::Mul && Left.isSize() && IsSequence(Right))
    return applyOperator(C, F, Right, Left);
  if (F == Fn::Mul && IsSequence(Left) && Right.is<Expr>())
    return C.fail("cannot repeat a list {} times, which is not known until run time", {Right});
  if (F == Fn::Mul && IsSequence(Left) && Right.is<Integer>())
    return repeated(C, Left, Right.integer());
  return applyElementwise(C, F, {Left, Right});
}

llvm::Expected<Value> contains(Context &C, const Value &Container, const Value &Item) {
  if (Container.is<std::string>() && Item.is<std::string>())
    return llvm::StringRef(Container.as<std::string>()).contains(Item.as<std::string>());
  if (!Container.is<ListRef>() || Item.tensor())
    return C.fail("'in' looks for a compile-time value in a list or a string, not for {} in {}",
                  {Item.describe(), Container.describe()});
  Value Found = false;
  for (const Value &Candidate : Container.items()) {
    CLINKER_TRY(Value Same, equal(C, Candidate, Item));
    Found = either(Found, Same);
  }
  return Found;
}

} // namespace clinker::frontend
