// The IR's primitives as the library sees them. The library has checked axes and index maps; what
// it hands on from the user unchecked (tensors, shapes, dtypes) is checked here.

#include "compiler/frontend/Builtins.h"
#include "compiler/frontend/Indexing.h"
#include "compiler/frontend/Numbers.h"
#include "compiler/frontend/Picks.h"
#include "compiler/frontend/Tensors.h"
#include "compiler/ir/Scatter.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringSwitch.h"

namespace clinker::frontend {
namespace {

using Arguments = llvm::ArrayRef<Value>;
using Result = llvm::Expected<Value>;

/// _map(operator, operands...)
Result map(Context &C, Arguments A) {
  std::optional<Fn> F = fnNamed(A[0].as<std::string>());
  return F ? applyElementwise(C, *F, A.drop_front()) : C.fail("no operator '{}'", {A[0]});
}

/// _tensor(x, dtype = none): x as a tensor, cast only if it has another dtype.
Result tensor(Context &C, Arguments A) {
  if (A.size() == 1 || A[1].is<None>())
    return toTensor(C, A[0]);
  CLINKER_TRY(DType Type, C.toDType(A[1]));
  return toTensor(C, A[0], Type);
}

/// _rounded(x): x, with a cast that rounds it if it is an f16 or a bf16.
Result rounded(Context &C, Arguments A) {
  CLINKER_TRY(Node * X, toTensor(C, A[0]));
  return is_storage_float(X->dtype()) && !X->is(Fn::Cast) ? C.cast(X, X->dtype()) : X;
}

/// _cast(x, dtype)
Result cast(Context &C, Arguments A) {
  CLINKER_TRY(DType Type, C.toDType(A[1]));
  CLINKER_TRY(Node * X, toTensor(C, A[0], A[0].tensor() ? A[0].tensor()->dtype() : Type));
  return C.cast(X, Type);
}

/// _bitcast(x, dtype)
Result bitcast(Context &C, Arguments A) {
  CLINKER_TRY(Node * X, toTensor(C, A[0]));
  CLINKER_TRY(DType Type, C.toDType(A[1]));
  if (size_of(Type) != size_of(X->dtype()) || Type == DType::boolean ||
      X->dtype() == DType::boolean)
    return C.fail("needs two number dtypes of one width, not {} and {}", {X->dtype(), Type});
  return C.bitcast(X, Type);
}

/// _broadcast(x, shape, dtype)
Result broadcast(Context &C, Arguments A) {
  CLINKER_TRY(Shape Sizes, C.toShape(A[1]));
  CLINKER_TRY(DType Type, C.toDType(A[2]));
  return toTensor(C, A[0], Type, Sizes);
}

/// _broadcast_shapes(a, b)
Result commonShape(Context &C, Arguments A) {
  CLINKER_TRY(Shape Left, C.toShape(A[0]));
  CLINKER_TRY(Shape Right, C.toShape(A[1]));
  return broadcastShapes(C, Left, Right);
}

/// _axes(shape): the variables over which the maps of _view, _place and _iota are written.
Result axes(Context &C, Arguments A) {
  CLINKER_TRY(Shape Sizes, C.toShape(A[0]));
  return axesOf(Sizes);
}

/// _view(x, shape, index): each item of the index is an expression, or a tensor from _positions
/// that stretches to the shape.
Result view(Context &C, Arguments A) {
  CLINKER_TRY(Node * X, toTensor(C, A[0]));
  CLINKER_TRY(Shape Sizes, C.toShape(A[1]));
  if (X->Type.count() == 0)
    return C.splat({X->dtype(), Sizes}, 0.0);
  IndexMap Map;
  llvm::SmallVector<Node *> Tensors;
  for (auto [Item, Extent] : llvm::zip_equal(A[2].items(), X->shape())) {
    if (Node *Positions = Item.tensor()) {
      Map.Results.push_back(addLookup(Map, Extent));
      Tensors.push_back(C.broadcast(Positions, Sizes));
    } else {
      CLINKER_TRY(Map.Results.emplace_back(), C.toSize(Item, "an index"));
    }
  }
  return C.view(X, Sizes, Map, Tensors);
}

/// _positions(indices, size, wraps)
Result positions(Context &C, Arguments A) {
  CLINKER_TRY(Expr Extent, C.toSize(A[1], "a size"));
  CLINKER_TRY(CheckedPositions Checked, checkedPositions(C, A[0], Extent, A[2].as<bool>()));
  return Checked.At;
}

/// _keys(indices, size)
Result keys(Context &C, Arguments A) {
  CLINKER_TRY(Expr Extent, C.toSize(A[1], "a size"));
  CLINKER_TRY(CheckedPositions Checked, checkedPositions(C, A[0], Extent, /*Wraps=*/true));
  return Checked.keys(C);
}

/// _scatter_add(base, updates, keys, axis)
Result scatterAdd(Context &C, Arguments A) {
  return scatter(C, A[0].tensor(), A[1].tensor(), A[2].tensor(),
                 {Reducer::Sum, {static_cast<unsigned>(A[3].integer())}});
}

/// _place(x, base, index, guards)
Result place(Context &C, Arguments A) {
  CLINKER_TRY(Index Results, C.toSizes(A[2], "an index"));
  CLINKER_TRY(Index Guards, C.toSizes(A[3], "an index"));
  return C.place(A[0].tensor(), A[1].tensor(), {Results, Guards});
}

/// _iota(shape, expression): an i64 tensor.
Result iota(Context &C, Arguments A) {
  CLINKER_TRY(Shape Sizes, C.toShape(A[0]));
  CLINKER_TRY(Expr Element, C.toSize(A[1], "an offset"));
  return C.index({DType::i64, Sizes}, Element);
}

/// _reshape(x, shape)
Result reshape(Context &C, Arguments A) {
  CLINKER_TRY(Node * X, toTensor(C, A[0]));
  CLINKER_TRY(Shape Sizes, C.toShape(A[1]));
  return C.reshape(X, Sizes);
}

/// _concat(tensors, axis)
Result concat(Context &C, Arguments A) {
  auto Parts = llvm::to_vector(llvm::map_range(A[0].items(), std::mem_fn(&Value::tensor)));
  return C.concat(Parts, static_cast<unsigned>(A[1].integer()));
}

Reducer reducerNamed(const Value &Name) {
  return llvm::StringSwitch<Reducer>(Name.as<std::string>())
      .Case("sum", Reducer::Sum)
      .Case("prod", Reducer::Product)
      .Case("max", Reducer::Max)
      .Case("min", Reducer::Min)
      .Case("argmax", Reducer::ArgMax)
      .Case("argmin", Reducer::ArgMin);
}

/// _reduce(reducer, x, rising axes)
Result reduce(Context &C, Arguments A) {
  CLINKER_TRY(Node * X, toTensor(C, A[1]));
  Reduction R{reducerNamed(A[0]), {}};
  for (const Value &Axis : A[2].items())
    R.Axes.push_back(static_cast<unsigned>(Axis.integer()));
  if (!R.Axes.empty())
    return C.reduce(X, R);
  bool IsPosition = givesPosition(R.How);
  return IsPosition ? C.splat({DType::i64, X->shape()}, 0.0) : X;
}

/// _scan(reducer, x, axis)
Result scan(Context &C, Arguments A) {
  return C.scan(A[1].tensor(), reducerNamed(A[0]), static_cast<unsigned>(A[2].integer()));
}

/// _sort(keys, count)
Result sort(Context &C, Arguments A) {
  Node *Keys = A[0].tensor();
  Shape Sizes = Keys->shape();
  CLINKER_TRY(Sizes.back(), C.toSize(A[1], "a count"));
  return C.add({Op::Sort, {DType::i64, Sizes}, {Keys}});
}

/// _check(x, ok, message): x, whose faults are reported even if nothing uses it.
Result check(Context &C, Arguments A) {
  return C.G.Effects.emplace_back(C.check(A[0].tensor(), A[1].tensor(), C.subject() + A[2].str()));
}

constexpr std::array<Builtin, 22> Table{{
    {"_axes", 1, 1, axes},
    {"_bitcast", 2, 2, bitcast},
    {"_broadcast", 3, 3, broadcast},
    {"_broadcast_shapes", 2, 2, commonShape},
    {"_cast", 2, 2, cast},
    {"_check", 3, 3, check},
    {"_concat", 2, 2, concat},
    {"_dtype", 1, ~0U, [](Context &C, Arguments A) -> Result { return commonDType(C, A); }},
    {"_iota", 2, 2, iota},
    {"_keys", 2, 2, keys},
    {"_map", 2, 4, map},
    {"_place", 4, 4, place},
    {"_positions", 3, 3, positions},
    {"_reduce", 3, 3, reduce},
    {"_reshape", 2, 2, reshape},
    {"_rounded", 1, 1, rounded},
    {"_scan", 3, 3, scan},
    {"_scatter_add", 4, 4, scatterAdd},
    {"_shape", 1, 1, [](Context &C, Arguments A) -> Result { return C.toShape(A[0]); }},
    {"_sort", 2, 2, sort},
    {"_tensor", 1, 2, tensor},
    {"_view", 3, 3, view},
}};

Result transposed(Context &C, Node *X, bool OfStack) {
  size_t Rank = X->Type.rank();
  if (OfStack && Rank < 2)
    return C.fail(".mT needs at least 2 axes, not {}", {X});
  if (!OfStack && Rank > 2)
    return C.fail(".T is for a matrix, not {}; .mT swaps the last two axes, and permute_dims any",
                  {X});
  auto Order = llvm::to_vector(llvm::seq<unsigned>(0, Rank));
  if (Rank >= 2)
    std::swap(Order[Rank - 2], Order[Rank - 1]);
  return C.permute(X, Order);
}

} // namespace

llvm::ArrayRef<Builtin> tensorBuiltins() { return Table; }

llvm::Expected<Value> attribute(Context &C, const Value &Base, llvm::StringRef Name) {
  CLINKER_TRY(Node * X, toTensor(C, Base));
  if (Name == "shape")
    return X->shape();
  if (Name == "ndim")
    return X->Type.rank();
  if (Name == "dtype")
    return X->dtype();
  if (Name == "size")
    return X->Type.count();
  if (Name == "T" || Name == "mT")
    return transposed(C, X, Name == "mT");
  return C.fail("a tensor has no '.{}', only .shape, .ndim, .dtype, .size, .T and .mT; a function "
                "is called as {}(x)",
                {Name, Name});
}

} // namespace clinker::frontend
