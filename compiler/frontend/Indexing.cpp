#include "compiler/frontend/Indexing.h"

#include "compiler/frontend/Tensors.h"
#include "compiler/ir/Loop.h"
#include "compiler/ir/Scatter.h"

#include "llvm/ADT/SetVector.h"

namespace clinker::frontend {
namespace {

/// What one index picks from one axis.
struct Pick {
  enum Kind : uint8_t {
    Range,    ///< Count elements, Step apart, from Start or from Positions, which is below Starts
    Position, ///< the element at Start; the axis goes
    Lookup,   ///< the elements at the values of Positions
    NewAxis,
    Nothing, ///< a `...` that stands for no axes, which still keeps index tensors apart
  } K;
  Expr Start = 0, Step = 1, Count = 1;
  CheckedPositions Positions = {};
  Expr Starts = 1;

  bool makesAxis() const { return K == Range || K == NewAxis; }
  bool moves() const { return K == Range && Positions.At; }
  bool isAdvanced() const { return K == Position || K == Lookup; }
};
using Picks = llvm::SmallVector<Pick, 4>;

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

/// The axes that ranges and `none` give.
Shape plainShape(const Picks &All) {
  Shape Sizes;
  for (const Pick &P : All)
    if (P.makesAxis())
      Sizes.push_back(P.Count);
  return Sizes;
}

/// Where the index tensors' axes go: in their place if they stand together, and otherwise first.
size_t placeOfLookups(const Picks &All) {
  auto IsAdvanced = std::mem_fn(&Pick::isAdvanced);
  const Pick *First = llvm::find_if(All, IsAdvanced);
  if (std::any_of(std::find_if_not(First, All.end(), IsAdvanced), All.end(), IsAdvanced))
    return 0;
  return std::count_if(All.begin(), First, std::mem_fn(&Pick::makesAxis));
}

/// The shape that the index tensors stretch to.
llvm::Expected<Shape> lookedShape(Context &C, const Picks &All) {
  Shape Looked;
  for (const Pick &P : All)
    if (P.K == Pick::Lookup) {
      CLINKER_TRY(Looked, broadcastShapes(C, Looked, P.Positions.At->shape()));
    }
  return Looked;
}

llvm::Expected<Value> readTensor(Context &C, Node *X, const Picks &All) {
  CLINKER_TRY(Shape Looked, lookedShape(C, All));
  size_t Place = placeOfLookups(All);
  Shape Sizes = plainShape(All);
  Sizes.insert(Sizes.begin() + Place, Looked.begin(), Looked.end());
  if (llvm::is_contained(X->shape(), Expr(0)))
    return C.splat({X->dtype(), Sizes}, 0.0);

  Index Axes = axesOf(Sizes);
  IndexMap Spread{Index(llvm::ArrayRef(Axes).slice(Place, Looked.size()))};
  Axes.erase(Axes.begin() + Place, Axes.begin() + Place + Looked.size());
  IndexMap Map;
  llvm::SmallVector<Node *> Tensors;
  const Expr *Axis = Axes.begin();
  for (const Pick &P : All) {
    if (P.moves())
      Tensors.push_back(C.broadcast(P.Positions.At, Sizes));
    if (P.K == Pick::Range)
      Map.Results.push_back((P.moves() ? addLookup(Map, P.Starts) : P.Start) + *Axis * P.Step);
    if (P.K == Pick::Position)
      Map.Results.push_back(P.Start);
    Axis += P.makesAxis() ? 1 : 0;
    if (P.K != Pick::Lookup)
      continue;
    Map.Results.push_back(addLookup(Map, P.Count));
    Tensors.push_back(C.view(C.broadcast(P.Positions.At, Looked), Sizes, Spread));
  }
  return C.view(X, Sizes, Map, Tensors);
}

/// The assigned value at the target's dtype, stretched over the elements that are picked.
llvm::Expected<Node *> assignedValue(Context &C, Value New, DType Type, const Shape &Sizes) {
  CLINKER_TRY(DType Own, commonDType(C, New));
  if ((is_float(Own) && !is_float(Type)) || (Type == DType::boolean && New.tensor() && Own != Type))
    return C.fail("cannot assign {} to elements of {}; convert it with astype",
                  {New.describe(), Type});
  if (Node *X = New.tensor(); X && X->Type.rank() > Sizes.size()) {
    llvm::ArrayRef<Expr> Given = X->shape();
    if (product(Given.drop_back(Sizes.size())) == 1)
      New = C.reshape(X, Shape(Given.take_back(Sizes.size())));
  }
  return toTensor(C, New, Type, Sizes);
}

llvm::Expected<Value> writeTensor(Context &C, Node *X, const Picks &All, const Value &New) {
  IndexMap Map;
  Index Axes = axesOf(X->shape());
  const Expr *Axis = Axes.begin();
  for (const Pick &P : All) {
    if (P.K == Pick::NewAxis)
      Map.Results.push_back(0);
    if (P.K != Pick::Range && P.K != Pick::Position)
      continue;
    Expr Direction = knownNonNegative(-P.Step) ? -1 : 1;
    Expr Distance = (*Axis++ - P.Start) * Direction, Stride = P.Step * Direction;
    Map.Guards.append({Distance, (P.Count - 1) * Stride - Distance, -mod(Distance, Stride)});
    if (P.K == Pick::Range)
      Map.Results.push_back(P.Count == 1 ? 0 : floorDiv(Distance, Stride));
  }
  CLINKER_TRY(Node * Part, assignedValue(C, New, X->dtype(), plainShape(All)));
  return C.place(Part, X, Map);
}

/// For each element along the axes that index tensors pick from, the last of the indices that
/// names it, as a row-major position in `Looked`; or -1.
Node *lastWriters(Context &C, const Picks &All, const Shape &Looked) {
  Shape Sizes;
  Reduction Last{Reducer::Max, {}};
  Node *Keys = nullptr, *Least = nullptr;
  for (const Pick &P : All) {
    if (P.K != Pick::Lookup)
      continue;
    Node *Own = C.reshape(C.broadcast(P.Positions.keys(C), Looked), {product(Looked)});
    Keys = extendKeys(C, Keys, Own, P.Count);
    Least = Least ? C.elementwise(Fn::Min, {Least, Own}) : Own;
    Last.Axes.push_back(Sizes.size());
    Sizes.push_back(P.Count);
  }
  Keys = C.elementwise(Fn::Select, {picksElement(C, Least), Keys, Least});
  return scatter(C, C.splat({DType::i64, Sizes}, -1), C.index(Keys->Type, axesOf(Keys->shape())[0]),
                 Keys, Last);
}

/// Writes all of each axis that an index tensor picks from: an element takes its last writer's
/// value.
llvm::Expected<Value> writeThroughLookups(Context &C, Node *X, const Picks &All, const Value &New) {
  CLINKER_TRY(Shape Looked, lookedShape(C, All));
  size_t Place = placeOfLookups(All);
  Shape Given = plainShape(All);
  Given.insert(Given.begin() + Place, Looked.begin(), Looked.end());
  CLINKER_TRY(Node * Part, assignedValue(C, New, X->dtype(), Given));
  if (product(Given) == 0 || X->Type.count() == 0)
    return X;
  Picks Whole = All;
  for (Pick &P : Whole)
    if (P.K == Pick::Lookup)
      P = {.K = Pick::Range, .Count = P.Count};
  Shape Sizes = plainShape(Whole);
  Index Axes = axesOf(Sizes), Picked, From;
  const Expr *Axis = Axes.begin();
  for (const Pick &P : All)
    if (P.makesAxis() || P.K == Pick::Lookup)
      (P.makesAxis() ? From : Picked).push_back(*Axis++);
  Shape Flat = plainShape(All);
  Flat.insert(Flat.begin() + Place, product(Looked));
  Part = C.reshape(Part, Flat);
  CLINKER_TRY(Value Old, readTensor(C, X, Whole));
  Node *Writers = C.view(lastWriters(C, All, Looked), Sizes, {Picked});
  return writeTensor(C, X, Whole, gatherOr(C, Part, unsigned(Place), Writers, From, Old.tensor()));
}

/// Writes only the elements that are picked. The index tensors' axes become one, which goes last.
llvm::Expected<Value> writeInPlace(Context &C, Node *X, const Picks &All, const Value &New) {
  CLINKER_TRY(Shape Looked, lookedShape(C, All));
  size_t Place = placeOfLookups(All);
  Shape Sizes = plainShape(All), Given = Sizes;
  Given.insert(Given.begin() + Place, Looked.begin(), Looked.end());
  CLINKER_TRY(Node * Part, assignedValue(C, New, X->dtype(), Given));
  if (product(Given) == 0 || X->Type.count() == 0)
    return X;

  Shape Along = product(Looked) == 1 ? Shape{} : Shape{product(Looked)};
  Sizes.append(Along);
  Index Axes = axesOf(Sizes), From(llvm::drop_end(Axes, Along.size()));
  Index Turn = unflatten(Along.empty() ? 0 : Axes.back(), Looked);
  From.insert(From.begin() + Place, Turn.begin(), Turn.end());
  Node Update{
      Op::Update, X->Type, {X, C.view(Part, Sizes, {From}), C.splat({DType::boolean, Along}, 1)}};

  auto Spread = [&](Node *Own) { return C.reshape(C.broadcast(Own, Looked), Along); };
  IndexMap Map;
  const Expr *Axis = Axes.begin();
  for (const Pick &P : All) {
    Expr Start = P.Start;
    if (P.Positions.At) {
      Start = addLookup(Map, P.moves() ? P.Starts : P.Count);
      Update.Operands.push_back(Spread(P.Positions.At));
    }
    if (Node *&Ok = Update.Operands[2]; P.Positions.InRange)
      Ok = C.elementwise(Fn::And, {Ok, Spread(P.Positions.InRange)});
    if (P.K == Pick::Range || P.isAdvanced())
      Map.Results.push_back(P.K == Pick::Range ? Start + *Axis * P.Step : Start);
    Axis += P.makesAxis() ? 1 : 0;
  }
  Update.Attr = std::move(Map);
  return C.add(std::move(Update));
}

/// Whether the tensor is in a buffer that outlasts the statement, so that a new value would have
/// to pass over all of it. Any other is computed along with what reads it.
bool isKept(const Context &C, const Value &Base) {
  const Node *X = Base.tensor();
  while (!C.Loops.carries(X) && X->Kind == Op::View && X->Operands.size() == 1 &&
         X->Type == X->Operands[0]->Type && X->get<IndexMap>().Results == axesOf(X->shape()))
    X = X->Operands[0];
  return C.Loops.carries(X) || X->Kind == Op::Update ||
         (Base.variable() && (X->Kind == Op::Input || X->Kind == Op::Result));
}

bool reads(const Node *Value, const Node *X) {
  llvm::SetVector<const Node *> Seen;
  Seen.insert(Value);
  for (size_t I = 0; I < Seen.size() && !Seen.contains(X); ++I)
    if (Seen[I]->Id > X->Id)
      Seen.insert(Seen[I]->Operands.begin(), Seen[I]->Operands.end());
  return Seen.contains(X);
}

/// Whether one pass over a tensor is no worse than writing the slice alone.
bool isBetterRewritten(const Context &C, Node *X, const Picks &All, const Value &New) {
  /// Rows this short are whole in a cache line, and a loop can hold them in registers.
  constexpr int64_t ShortRow = 8;
  Expr Part = product(plainShape(All)), Whole = X->Type.count();
  if (Part == Whole)
    return true;
  if (!C.Loops.Open.empty() && X->Type.rank() > 0 && knownAtLeast(ShortRow, X->shape().back()) &&
      knownAtLeast(Part * X->shape().back(), Whole))
    return true;
  // A source that overlaps would be stored first, so most of a tensor costs more than all of it.
  auto IsOwn = [&](const Atom *Size) { return llvm::is_contained(Whole.symbols(), Size); };
  auto Large = [](const Atom &) { return 1 << 10; };
  return llvm::all_of(Part.symbols(), IsOwn) && estimate(2 * Part - Whole, Large) > 0 &&
         New.tensor() && reads(New.tensor(), X);
}

/// The fixed position or range that a subscript picks from a list or a string.
llvm::Expected<Pick> pickItems(Context &C, const Value &Base, llvm::ArrayRef<Value> Indices) {
  if (!Base.is<ListRef, std::string>())
    return C.fail("cannot index {}", {Base.describe()});
  constexpr llvm::StringLiteral Rule =
      "a list takes one index or slice, known at compile time; asarray makes a tensor of it";
  if (Indices.size() != 1 || !Indices[0].is<Integer, Slice>())
    return C.fail(Rule);
  size_t Length = Base.is<ListRef>() ? Base.items().size() : Base.as<std::string>().size();
  CLINKER_TRY(Pick P, pick(C, Indices[0], int64_t(Length)));
  if (P.K == Pick::Lookup || P.moves() || !P.Start.constant() || !P.Step.constant() ||
      !P.Count.constant())
    return C.fail(Rule);
  return P;
}

template <typename Sequence> Sequence itemsAt(const Sequence &Items, const Pick &P) {
  Sequence Picked;
  for (int64_t K = 0; K < P.Count.constantTerm(); ++K)
    Picked.push_back(Items[P.Start.constantTerm() + K * P.Step.constantTerm()]);
  return Picked;
}

/// Checks constant positions without the device, and says whether any is negative.
llvm::Expected<bool> checkConstantPositions(Context &C, Node *Positions, Expr Extent, bool Wraps) {
  std::span<const std::byte> Data = Positions->get<Bytes>().view;
  DType Type = Positions->dtype();
  Integer Least = 0, Most = 0;
  for (size_t At = 0; At < Data.size(); At += size_of(Type)) {
    Scalar Element = Scalar::load(Type, &Data[At]);
    Integer Position = is_signed(Type) ? Integer(Element.integer()) : Integer(Element.bits());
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

Expr addLookup(IndexMap &Map, Expr Extent) {
  return Map.Lookups.emplace_back(Expr::variable("v" + std::to_string(Map.Lookups.size()), Extent));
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

llvm::Expected<Value> subscript(Context &C, const Value &Base, llvm::ArrayRef<Value> Indices) {
  if (Node *X = Base.tensor()) {
    CLINKER_TRY(Picks All, pickAll(C, X, Indices));
    return readTensor(C, X, All);
  }
  CLINKER_TRY(Pick P, pickItems(C, Base, Indices));
  if (Base.is<std::string>())
    return itemsAt(Base.as<std::string>(), P);
  if (P.K == Pick::Position)
    return Base.items()[P.Start.constantTerm()];
  return itemsAt(Base.as<ListRef>()->Items, P);
}

llvm::Expected<Value> updated(Context &C, const Value &Base, llvm::ArrayRef<Value> Indices,
                              const Value &New) {
  if (Node *X = Base.tensor()) {
    CLINKER_TRY(Picks All, pickAll(C, X, Indices));
    bool Looks = llvm::any_of(All, [](const Pick &P) { return P.K == Pick::Lookup; });
    if (llvm::any_of(All, std::mem_fn(&Pick::moves)) ||
        (isKept(C, Base) && (Looks || !isBetterRewritten(C, X, All, New))))
      return writeInPlace(C, X, All, New);
    return (Looks ? writeThroughLookups : writeTensor)(C, X, All, New);
  }
  CLINKER_TRY(Pick P, pickItems(C, Base, Indices));
  if (!Base.is<ListRef>() || P.K != Pick::Position)
    return C.fail("only a tensor's elements, or one item of a list, can be assigned to");
  std::vector<Value> Items = Base.items();
  Items[P.Start.constantTerm()] = New;
  return Items;
}

} // namespace clinker::frontend
