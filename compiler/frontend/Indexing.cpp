#include "compiler/frontend/Indexing.h"

#include "compiler/frontend/Picks.h"
#include "compiler/frontend/Tensors.h"
#include "compiler/ir/Scatter.h"

#include "llvm/ADT/SetVector.h"

namespace clinker::frontend {
namespace {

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

/// The elements that a subscript picks.
struct Selection {
  Shape Sizes;
  Shape Looked; ///< the part of `Sizes` that the index tensors stretch to
  size_t Place; ///< where that part begins
};

llvm::Expected<Selection> selectionOf(Context &C, const Picks &All) {
  Selection Made{plainShape(All), {}, placeOfLookups(All)};
  for (const Pick &P : All)
    if (P.K == Pick::Lookup) {
      CLINKER_TRY(Made.Looked, broadcastShapes(C, Made.Looked, P.Positions.At->shape()));
    }
  Made.Sizes.insert(Made.Sizes.begin() + Made.Place, Made.Looked.begin(), Made.Looked.end());
  return Made;
}

llvm::Expected<Value> readTensor(Context &C, Node *X, const Picks &All) {
  CLINKER_TRY(Selection Selected, selectionOf(C, All));
  const auto &[Sizes, Looked, Place] = Selected;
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
  CLINKER_TRY(Selection Selected, selectionOf(C, All));
  const auto &[Given, Looked, Place] = Selected;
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
  CLINKER_TRY(Selection Selected, selectionOf(C, All));
  const auto &[Given, Looked, Place] = Selected;
  CLINKER_TRY(Node * Part, assignedValue(C, New, X->dtype(), Given));
  if (product(Given) == 0 || X->Type.count() == 0)
    return X;

  Shape Along = product(Looked) == 1 ? Shape{} : Shape{product(Looked)};
  Shape Sizes = plainShape(All);
  Sizes.append(Along);
  Index Axes = axesOf(Sizes), From(llvm::drop_end(Axes, Along.size()));
  Index Turn = unflatten(Along.empty() ? 0 : Axes.back(), Looked);
  From.insert(From.begin() + Place, Turn.begin(), Turn.end());
  Node Update{
      Op::Update, X->Type, {X, C.view(Part, Sizes, {From}), C.splat({DType::boolean, Along}, 1)}};

  auto Spread = [&](Node *Own) { return C.reshape(C.broadcast(Own, Selected.Looked), Along); };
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

} // namespace

Expr addLookup(IndexMap &Map, Expr Extent) {
  return Map.Lookups.emplace_back(Expr::variable("v" + std::to_string(Map.Lookups.size()), Extent));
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
