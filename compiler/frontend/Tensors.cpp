#include "compiler/frontend/Tensors.h"

#include "compiler/frontend/Numbers.h"

namespace clinker::frontend {
namespace {

std::optional<DType> promote(DType A, DType B) {
  if (A == B || A == DType::boolean || B == DType::boolean)
    return A == DType::boolean ? B : A;
  if (is_float(A) != is_float(B))
    return is_float(A) ? A : B;
  if (is_storage_float(A) && is_storage_float(B))
    return DType::f32;
  if (info_of(A).kind == info_of(B).kind)
    return size_of(A) > size_of(B) ? A : B;
  auto [Signed, Unsigned] = is_signed(A) ? std::pair(A, B) : std::pair(B, A);
  for (DType Wide : {DType::i16, DType::i32, DType::i64})
    if (size_of(Wide) >= size_of(Signed) && size_of(Wide) > size_of(Unsigned))
      return Wide;
  return std::nullopt;
}

/// What has been seen of some values' dtypes.
struct Meeting {
  DType OfTensors = DType::boolean;
  bool HasInteger = false, HasFloat = false, HasEmptyList = false; ///< among the other values

  llvm::Error add(const Context &C, llvm::ArrayRef<Value> Values) {
    for (const Value &V : Values) {
      if (Node *X = V.tensor()) {
        std::optional<DType> Promoted = promote(OfTensors, X->dtype());
        if (!Promoted)
          return C.fail("no dtype holds both {} and {}; convert one with astype",
                        {OfTensors, X->dtype()});
        OfTensors = *Promoted;
      } else if (V.is<ListRef>()) {
        HasEmptyList |= V.items().empty();
        CLINKER_CHECK(add(C, V.items()));
      } else if (!V.isNumber()) {
        return C.fail("expected a tensor or a number, not {}", {V.describe()});
      }
      HasInteger |= V.isSize();
      HasFloat |= V.is<double, FormulaRef>();
    }
    return llvm::Error::success();
  }

  DType result() const {
    if (HasFloat && !is_float(OfTensors))
      return DType::f32;
    if (OfTensors == DType::boolean && (HasInteger || HasEmptyList))
      return HasInteger ? DType::i64 : DType::f32;
    return OfTensors;
  }
};

std::pair<Integer, Integer> rangeOf(DType Type) {
  Integer Count = Integer(1) << (8 * size_of(Type));
  return is_signed(Type) ? std::pair(-Count / 2, Count / 2 - 1) : std::pair(Integer(0), Count - 1);
}

llvm::Error requireFit(Context &C, const Value &Number, DType Type) {
  if (!is_integer(Type) || !Number.isSize())
    return llvm::Error::success();
  auto [Least, Most] = rangeOf(Type);
  Value Fits = true;
  if (Number.is<Integer>())
    Fits = Number.integer() >= Least && Number.integer() <= Most;
  else if (Expr Size = Number.as<Expr>(); size_of(Type) < sizeof(int64_t))
    Fits = Value::allOf({Size - int64_t(Least), int64_t(Most) - Size});
  else if (is_unsigned(Type))
    Fits = Value::allOf({Size});
  return C.require(Fits, "{} does not fit in {}; convert the tensor to a wider dtype with astype",
                   {Number, Type});
}

Scalar scalarOf(const Value &Number) {
  if (Number.is<double>() || Number.integer() < INT64_MIN || Number.integer() > UINT64_MAX)
    return Scalar::fromFloat(DType::f64, Number.real());
  return Scalar::fromInteger(Number.integer() < 0 ? DType::i64 : DType::u64,
                             static_cast<int64_t>(Number.integer()));
}

/// Collects the items of nested lists of fixed numbers, if they have the shape.
bool flattenNumbers(const Value &V, llvm::ArrayRef<Expr> Sizes, std::vector<Value> &Numbers) {
  if (Sizes.empty())
    return Numbers.emplace_back(V).isFixedNumber();
  return V.is<ListRef>() && Sizes[0] == int64_t(V.items().size()) &&
         llvm::all_of(V.items(), [&](const Value &Item) {
           return flattenNumbers(Item, Sizes.drop_front(), Numbers);
         });
}

llvm::Expected<Node *> stackItems(Context &C, llvm::ArrayRef<Value> Items, DType Type) {
  llvm::SmallVector<Node *> Rows;
  Shape First;
  for (const Value &Item : Items) {
    CLINKER_TRY(Node * Row, toTensor(C, Item, Type));
    if (Rows.empty())
      First = Row->shape();
    CLINKER_CHECK(
        C.require(sameShape(First, Row->shape()),
                  "the items of a list must have one shape to make a tensor, not {} and {}",
                  {First, Row->shape()}));
    Shape Sizes{1};
    Sizes.append(First);
    Rows.push_back(C.broadcast(Row, Sizes));
  }
  return C.concat(Rows, 0);
}

llvm::Expected<Node *> listToTensor(Context &C, const Value &V, DType Type) {
  Shape Sizes;
  for (const Value *Part = &V; Part && Part->is<ListRef>();) {
    Sizes.push_back(int64_t(Part->items().size()));
    Part = Part->items().empty() ? nullptr : Part->items().data();
  }
  std::vector<Value> Numbers;
  if (!flattenNumbers(V, Sizes, Numbers))
    return stackItems(C, V.items(), Type);
  std::vector<Scalar> Elements;
  for (const Value &Number : Numbers) {
    CLINKER_CHECK(requireFit(C, Number, Type));
    Elements.push_back(scalarOf(Number));
  }
  return Elements.empty() ? C.splat({Type, Sizes}, 0.0) : C.constant({Type, Sizes}, Elements);
}

llvm::Expected<Node *> compute(Context &C, Formula &F, DType Precision) {
  Node *&Result = F.Computed[Precision];
  if (Result)
    return Result;
  llvm::SmallVector<Node *> Operands;
  for (const Value &Operand : F.Operands) {
    CLINKER_TRY(Operands.emplace_back(), toTensor(C, Operand, Precision));
  }
  return Result = C.elementwise(F.Operator, Operands);
}

/// The value as a tensor of the dtype that is nearest to `Type` without a cast.
llvm::Expected<Node *> uncast(Context &C, const Value &V, DType Type) {
  if (Node *X = V.tensor())
    return X;
  if (V.is<ListRef>())
    return listToTensor(C, V, Type);
  if (V.is<FormulaRef>())
    return compute(C, *V.as<FormulaRef>(), Type == DType::f64 ? Type : DType::f32);
  if (V.is<Condition>()) {
    TensorType Wide{DType::i64, {}};
    return C.elementwise(Fn::Le, {C.splat(Wide, 0.0), C.index(Wide, marginOf(V))});
  }
  if (!V.isNumber())
    return C.fail("expected a tensor or a number, not {}", {V.describe()});
  CLINKER_CHECK(requireFit(C, V, Type));
  if (V.is<Expr>())
    return C.index({DType::i64, {}}, V.as<Expr>());
  return C.splat({Type, {}}, scalarOf(V));
}

/// NumPy's meaning of arithmetic on bool: it changes the operator or the dtype.
llvm::Error adaptToBool(const Context &C, Fn &F, DType &Type) {
  if (F == Fn::Sub || F == Fn::Neg)
    return C.fail("'-' does not take bool; use ^ or ~, or convert with astype");
  if (F == Fn::Add || F == Fn::Mul)
    F = F == Fn::Add ? Fn::Or : Fn::And;
  else
    Type = DType::i8;
  return llvm::Error::success();
}

llvm::Expected<Shape> commonShape(Context &C, llvm::ArrayRef<Value> Operands) {
  Shape Sizes;
  for (const Value &Operand : Operands)
    if (Node *X = Operand.tensor()) {
      CLINKER_TRY(Sizes, broadcastShapes(C, Sizes, X->shape()));
    }
  return Sizes;
}

} // namespace

llvm::Expected<DType> commonDType(const Context &C, llvm::ArrayRef<Value> Values) {
  Meeting Seen;
  CLINKER_CHECK(Seen.add(C, Values));
  return Seen.result();
}

llvm::Expected<Node *> toTensor(Context &C, const Value &V) {
  CLINKER_TRY(DType Type, commonDType(C, V));
  return toTensor(C, V, Type);
}

llvm::Expected<Node *> toTensor(Context &C, const Value &V, DType Type) {
  CLINKER_TRY(Node * X, uncast(C, V, Type));
  return X->dtype() == Type ? X : C.cast(X, Type);
}

llvm::Expected<Node *> toTensor(Context &C, const Value &V, DType Type, const Shape &Sizes) {
  if (V.isFixedNumber()) {
    CLINKER_CHECK(requireFit(C, V, Type));
    return C.splat({Type, Sizes}, scalarOf(V));
  }
  CLINKER_TRY(Node * X, toTensor(C, V, Type));
  if (X->shape() == Sizes)
    return X;
  Shape Wanted(llvm::ArrayRef(Sizes).take_back(X->Type.rank()));
  for (auto [Size, Own] : llvm::zip(Wanted, X->shape()))
    Size = Own == 1 ? Own : Size;
  CLINKER_CHECK(C.require(sameShape(X->shape(), Wanted), "cannot broadcast the shape {} to {}",
                          {X->shape(), Sizes}));
  return C.broadcast(X, Sizes);
}

Value sameShape(const Shape &A, const Shape &B) {
  if (A.size() != B.size())
    return false;
  Index Margins;
  for (auto [Left, Right] : llvm::zip_equal(A, B))
    if (Left != Right)
      Margins.append({Left - Right, Right - Left});
  return Value::allOf(Margins);
}

llvm::Expected<Shape> broadcastShapes(Context &C, const Shape &A, const Shape &B) {
  Shape Result = A.size() >= B.size() ? A : B;
  for (auto [Size, Left, Right] :
       llvm::zip(llvm::reverse(Result), llvm::reverse(A), llvm::reverse(B))) {
    // Of two sizes that must be equal, the plainer one keeps later indices simple.
    bool IsPlainer = Right.constant() || (!Left.constant() && !Left.atom() && Right.atom());
    Size = Left == 1 || (Right != 1 && IsPlainer) ? Right : Left;
    if (Left != Right && Left != 1 && Right != 1)
      CLINKER_CHECK(C.require(sameShape({Left}, {Right}),
                              Left.constant() && Right.constant()
                                  ? "cannot broadcast the shapes {} and {}"
                                  : "cannot broadcast the shapes {} and {}; a run-time size does "
                                    "not stretch, even if it is 1",
                              {A, B}));
  }
  return Result;
}

llvm::Expected<Node *> applyToTensors(Context &C, Fn F, llvm::ArrayRef<Value> Operands) {
  size_t Choosers = F == Fn::Select ? 1 : 0;
  CLINKER_TRY(DType Type, commonDType(C, Operands.drop_front(Choosers)));
  Signature Takes = infoOf(F).Takes;
  if (Takes == Signature::Float && !is_float(Type))
    Type = DType::f32;
  if (!accepts(Takes, Type) && Type != DType::boolean)
    return C.fail("a bitwise operator takes integers or bool, not {}; note that & and | bind more "
                  "tightly than comparisons",
                  {Type});
  if (!accepts(Takes, Type))
    CLINKER_CHECK(adaptToBool(C, F, Type));

  // A run-time number is an f32 like any literal, and to cast it to 16 bits would round it.
  auto IsRunTimeNumber = [](const Value &V) { return V.is<Expr, FormulaRef>(); };
  bool Widened = is_storage_float(Type) && llvm::any_of(Operands, IsRunTimeNumber);
  DType Working = Widened ? DType::f32 : Type;
  auto TypeOf = [&](size_t Position) { return Position < Choosers ? DType::boolean : Working; };

  llvm::SmallVector<Value, 3> Shaped(Operands);
  for (auto [Position, Operand] : llvm::enumerate(Shaped))
    if (Operand.is<ListRef>()) {
      CLINKER_TRY(Operand, toTensor(C, Operand, TypeOf(Position)));
    }
  CLINKER_TRY(Shape Sizes, commonShape(C, Shaped));
  llvm::SmallVector<Node *, 3> Nodes;
  for (auto [Position, Operand] : llvm::enumerate(Shaped)) {
    CLINKER_TRY(Nodes.emplace_back(), toTensor(C, Operand, TypeOf(Position), Sizes));
  }
  Node *Result = C.elementwise(F, Nodes);
  return Widened && Takes != Signature::Compare ? C.cast(Result, Type) : Result;
}

} // namespace clinker::frontend
