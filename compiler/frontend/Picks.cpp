#include "compiler/frontend/Picks.h"

#include "compiler/frontend/Tensors.h"
#include "compiler/ir/Loop.h"
#include "compiler/ir/Scatter.h"

namespace clinker::frontend {
namespace {

Expr wrapped(Expr Position, Expr Extent) { return Position + Extent * atLeast(-1, Position); }

llvm::Expected<Pick> pickLookup(Context &C, const Value &Given, Expr Extent) {
  CLINKER_TRY(CheckedPositions Positions, checkedPositions(C, Given, Extent, /*Wraps=*/true));
  return Pick{.K = Pick::Lookup, .Count = Extent, .Positions = Positions};
}

llvm::Expected<Pick> pickPosition(Context &C, const Value &Given, Expr Extent) {
  CLINKER_TRY(Expr Position, C.toSize(Given, "an index"));
  if (!C.Loops.canSettle({Position + Extent, Extent - 1 - Position}))
    return pickLookup(C, Given, Extent);
  CLINKER_CHECK(C.require(Value::allOf({Position + Extent, Extent - 1 - Position}),
                          "index {} is out of range for a size of {}", {Position, Extent}));
  if (!C.Loops.occurIn(Position))
    return Pick{Pick::Position, wrapped(Position, Extent)};
  Node *At = C.index({DType::i64, {}}, wrapped(Position, Extent));
  return Pick{.K = Pick::Lookup, .Count = Extent, .Positions = {At}};
}

/// A bound of a slice, wrapped but not clamped.
llvm::Expected<Expr> sliceBound(const Context &C, const Value &Given, Expr Extent, Expr Default) {
  constexpr Integer PastAnySize = Integer(1) << 60;
  if (Given.is<None>())
    return Default;
  if (Given.is<Integer>() && (Given.integer() > PastAnySize || Given.integer() < -PastAnySize))
    return Given.integer() > 0 ? Extent : Expr(-1);
  CLINKER_TRY(Expr Bound, C.toSize(Given, "a slice's bound"));
  return wrapped(Bound, Extent);
}

/// Reports the positions that are not in [0, Size), and puts 0 in their place.
CheckedPositions clamped(Context &C, Node *At, Node *Size, bool MayBeNegative,
                         const std::string &Fault) {
  Node *Zero = C.splat(At->Type, 0.0), *Ok = C.elementwise(Fn::Lt, {At, Size});
  if (MayBeNegative)
    Ok = C.elementwise(Fn::And, {Ok, C.elementwise(Fn::Le, {Zero, At})});
  return {C.elementwise(Fn::Select, {Ok, C.check(At, Ok, C.subject() + Fault), Zero}), Ok};
}

/// A slice that starts at a tensor or at a loop's counter. Its length must not move with it, so it
/// neither wraps nor clamps.
llvm::Expected<Pick> pickMovingRange(Context &C, llvm::ArrayRef<Value> Bounds, Expr Step,
                                     Expr Extent) {
  constexpr llvm::StringLiteral Rule =
      "a slice at a tensor or at a loop's counter must rise and have a fixed length, as x[i:i + 4] "
      "has; mask the rest with where, or declare the parameter as 'size'";
  llvm::SmallVector<Node *, 2> Ends;
  for (const Value &Bound : Bounds.take_front(2)) {
    Node *X = Bound.tensor();
    if (X ? !is_integer(X->dtype()) || X->Type.rank() > 0 : !Bound.isSize())
      return X ? C.fail("a slice's bound must be one integer, not {}", {Bound.describe()})
               : C.fail(Rule);
    CLINKER_TRY(Ends.emplace_back(), toTensor(C, Bound, DType::i64));
  }
  // A carried value is no longer the one that it started as.
  Affine Span = affineOf(C.elementwise(Fn::Sub, {Ends[1], Ends[0]}),
                         [&](const Node *N) { return C.Loops.carries(N); });
  if (!Span.Terms.empty() || C.Loops.occurIn(Span.Constant) || knownNonNegative(-Step))
    return C.fail(Rule);
  Pick P{Pick::Range, 0, Step, ceilDiv(max(Span.Constant, 0), Step), {Ends[0]}};
  P.Starts = Extent - (P.Count - 1) * Step;
  if (Bounds[0].is<Expr>())
    if (Expr Start = Bounds[0].as<Expr>(); C.Loops.canSettle({Start, P.Starts - 1 - Start})) {
      CLINKER_CHECK(C.require(Value::allOf({Start, P.Starts - 1 - Start}),
                              "the slice {}:{} is out of range for a size of {}",
                              {Start, Start + Span.Constant, Extent}));
      return P;
    }
  CLINKER_CHECK(C.require(Value::allOf({P.Starts - 1}),
                          "a slice of {} is out of range for a size of {}",
                          {Span.Constant, Extent}));
  P.Positions = clamped(C, Ends[0], C.index(Ends[0]->Type, P.Starts), true,
                        fillIn("a slice is out of range for a size of {}", {Extent}));
  return P;
}

llvm::Expected<Pick> pickRange(Context &C, const Slice &Given, Expr Extent) {
  llvm::ArrayRef<Value> Bounds = Given.Bounds->Items;
  CLINKER_TRY(Expr Step, C.toSize(Bounds[2].is<None>() ? Value(1) : Bounds[2], "a slice's step"));
  bool Falls = Step != 0 && knownNonNegative(-Step);
  Expr Stride = Falls ? -Step : Step;
  CLINKER_CHECK(C.require(Value::allOf({Stride - 1}), "a slice's step cannot be {}", {Step}));
  if (llvm::any_of(Bounds, [&](const Value &V) {
        return V.tensor() || (V.is<Expr>() && C.Loops.occurIn(V.as<Expr>()));
      }))
    return pickMovingRange(C, Bounds, Step, Extent);
  CLINKER_TRY(Expr Start, sliceBound(C, Bounds[0], Extent, Falls ? Extent - 1 : 0));
  CLINKER_TRY(Expr Stop, sliceBound(C, Bounds[1], Extent, Falls ? -1 : Extent));
  // Each bound is clamped on one side only: past the other the count is 0 anyway.
  Start = Falls ? min(Start, Extent - 1) : max(Start, 0);
  Expr Span = Falls ? Start - max(Stop, -1) : min(Stop, Extent) - Start;
  return Pick{Pick::Range, Start, Step, ceilDiv(max(Span, 0), Stride)};
}

/// Checks constant positions without the device, and says whether any is negative.
llvm::Expected<bool> checkConstantPositions(Context &C, Node *Positions, Expr Extent, bool Wraps) {
  std::span<const std::byte> Data = Positions->get<Bytes>().view;
  DType Type = Positions->dtype();
  Integer Least = 0, Most = 0;
  for (size_t At = 0; At < Data.size(); At += size_of(Type)) {
    Integer Position = integerOf(Scalar::load(Type, &Data[At]), Type);
    Least = std::min(Least, Position);
    Most = std::max(Most, Position);
  }
  if (Least < 0 && !Wraps)
    return C.fail("index {} is out of range for a size of {}", {Least, Extent});
  for (Integer Position : {Most, Least})
    CLINKER_CHECK(pickPosition(C, Position, Extent).takeError());
  return Least < 0;
}

} // namespace

llvm::Expected<Pick> pick(Context &C, const Value &Given, Expr Extent) {
  if (Given.is<Slice>())
    return pickRange(C, Given.as<Slice>(), Extent);
  return Given.is<Node *, ListRef>() ? pickLookup(C, Given, Extent)
                                     : pickPosition(C, Given, Extent);
}

llvm::Expected<Picks> pickAll(Context &C, Node *X, llvm::ArrayRef<Value> Indices) {
  size_t Named = llvm::count_if(Indices, [](const Value &V) { return !V.is<None, Ellipsis>(); });
  if (Named > X->Type.rank())
    return C.fail("{} indices are too many for {}", {Named, X});
  if (llvm::count_if(Indices, [](const Value &V) { return V.is<Ellipsis>(); }) > 1)
    return C.fail("a subscript may have only one '...'");
  Picks Result;
  llvm::ArrayRef<Expr> Left = X->shape();
  auto TakeWhole = [&](size_t Count) {
    for (Expr Extent : Left.take_front(Count))
      Result.push_back({.K = Pick::Range, .Count = Extent});
    Left = Left.drop_front(Count);
  };
  for (const Value &Given : Indices) {
    if (Given.is<None>()) {
      Result.push_back({Pick::NewAxis});
    } else if (Given.is<Ellipsis>()) {
      Result.push_back({Pick::Nothing});
      TakeWhole(X->Type.rank() - Named);
    } else {
      CLINKER_TRY(Result.emplace_back(), pick(C, Given, Left.front()));
      Left = Left.drop_front();
    }
  }
  TakeWhole(Left.size());
  return Result;
}

Node *CheckedPositions::keys(Builder &B) const {
  Node *Keys = extendKeys(B, nullptr, At, 1);
  return InRange ? B.elementwise(Fn::Select, {InRange, Keys, B.splat(Keys->Type, -1)}) : Keys;
}

llvm::Expected<CheckedPositions> checkedPositions(Context &C, const Value &Given, Expr Extent,
                                                  bool Wraps) {
  bool IsEmpty = Given.is<ListRef>() && Given.items().empty();
  CLINKER_TRY(Node * Positions, IsEmpty ? toTensor(C, Given, DType::i64) : toTensor(C, Given));
  DType Type = Positions->dtype();
  if (Type == DType::boolean)
    return C.fail("a bool index would give a shape that depends on data; use where(mask, a, b)");
  if (!is_integer(Type))
    return C.fail("an index tensor must hold integers, not {}; convert it with astype", {Type});
  Expr Count = Positions->Type.count();
  if (Count == 0)
    return CheckedPositions{Positions};
  CLINKER_CHECK(C.require(Value::allOf({max(Extent - 1, -Count)}),
                          "every index is out of range for a size of 0", {}));
  bool IsConstant = Positions->Kind == Op::Constant, MayBeNegative = is_signed(Type);
  if (IsConstant) {
    CLINKER_TRY(MayBeNegative, checkConstantPositions(C, Positions, Extent, Wraps));
  }
  if (IsConstant && !MayBeNegative)
    return CheckedPositions{Positions};

  bool Holds = size_of(Type) == sizeof(int64_t) ||
               knownAtLeast((int64_t(1) << (8 * size_of(Type) - 1)) - 1, Extent);
  Node *At = Holds ? Positions : C.cast(Positions, DType::i64);
  CLINKER_TRY(Node * Size, toTensor(C, Extent, At->dtype(), At->shape()));
  if (MayBeNegative && Wraps)
    At = C.elementwise(Fn::Select, {C.elementwise(Fn::Lt, {At, C.splat(At->Type, 0.0)}),
                                    C.elementwise(Fn::Add, {At, Size}), At});
  if (IsConstant)
    return CheckedPositions{At};
  return clamped(C, At, Size, MayBeNegative,
                 fillIn("an index is out of range for a size of {}", {Extent}));
}

} // namespace clinker::frontend
