// The built-in functions on compile-time values.

#include "compiler/frontend/Builtins.h"

#include "compiler/frontend/Limits.h"
#include "compiler/frontend/Modules.h"
#include "compiler/frontend/Numbers.h"
#include "compiler/frontend/Tensors.h"
#include "compiler/ir/KnownElements.h"

#include <cmath>

namespace clinker::frontend {
namespace {

using Arguments = llvm::ArrayRef<Value>;
using Result = llvm::Expected<Value>;

Result length(Context &C, Arguments A) {
  if (A[0].is<ListRef>())
    return A[0].items().size();
  if (A[0].is<std::string>())
    return A[0].as<std::string>().size();
  if (Node *X = A[0].tensor(); X && !X->shape().empty())
    return X->shape()[0];
  return C.fail("{} has no length", {A[0].describe()});
}

Result range(Context &C, Arguments A) {
  for (const Value &Bound : A)
    if (!Bound.is<Integer>())
      return C.fail("range needs integers that are known at compile time, not {}; 'loop' takes a "
                    "run-time count, arange makes a tensor, and -D fixes a size",
                    {Bound.describe()});
  Integer Start = A.size() > 1 ? A[0].integer() : 0, Stop = A[A.size() > 1 ? 1 : 0].integer();
  Integer Step = A.size() > 2 ? A[2].integer() : 1;
  if (Step == 0)
    return C.fail("a range's step cannot be 0");
  if ((Stop - Start) / Step > limits::ListItems)
    return C.fail("a range has at most {} items, since 'for' is unrolled", {limits::ListItems});
  std::vector<Value> Items;
  Items.reserve(static_cast<size_t>(std::max<Integer>((Stop - Start) / Step + 1, 0)));
  for (Integer I = Start; Step > 0 ? I < Stop : I > Stop; I += Step)
    Items.emplace_back(I);
  return Items;
}

Result zip(Context &C, Arguments A) {
  std::vector<std::vector<Value>> Rows;
  for (const Value &Column : A) {
    CLINKER_TRY(std::vector<Value> Items, C.toItems(Column));
    if (&Column != A.begin() && Items.size() != Rows.size())
      return C.fail("zip needs lists of one length, not {} and {}", {Rows.size(), Items.size()});
    Rows.resize(Items.size());
    for (auto [Row, Item] : llvm::zip_equal(Rows, Items))
      Row.push_back(Item);
  }
  return std::vector<Value>(Rows.begin(), Rows.end());
}

Result enumerate(Context &C, Arguments A) {
  CLINKER_TRY(std::vector<Value> Items, C.toItems(A[0]));
  for (auto [Position, Item] : llvm::enumerate(Items))
    Item = std::vector<Value>{Position, Item};
  return Items;
}

Result toInteger(Context &C, Arguments A) {
  if (A[0].isSize())
    return A[0];
  if (!A[0].isFixedNumber() || !(std::abs(A[0].real()) < std::ldexp(1, limits::IntegerBits)))
    return C.fail(
        "int needs a finite number that is known at compile time, not {}; astype converts "
        "a tensor, and // divides a size",
        {A[0].describe()});
  return static_cast<Integer>(A[0].real());
}

Result toFloat(Context &C, Arguments A) {
  if (!A[0].isNumber())
    return C.fail("float needs a number, not {}; astype converts a tensor", {A[0].describe()});
  return applyElementwise(C, Fn::Mul, {A[0], 1.0});
}

Result assertion(Context &C, Arguments A) {
  if (!A[0].isTruth())
    return C.fail("assert needs a condition on compile-time values or sizes, not {}",
                  {A[0].describe()});
  std::string Message = A.size() > 1 ? A[1].str() : "assertion failed";
  CLINKER_CHECK(C.require(A[0], Message, A.drop_front(A.size() > 1 ? 2 : 1)));
  return Value();
}

Result load(Context &C, Arguments A) {
  for (const Value &Text : A)
    if (!Text.is<std::string>())
      return C.fail("load needs a file's name and a tensor's, as strings, not {}",
                    {Text.describe()});
  std::string Name = A.size() > 1 ? A[1].str() : "";
  CLINKER_TRY(Node Loaded, C.Files.tensor(A[0].str(), Name, C.Loc));
  return C.add(std::move(Loaded));
}

Result sorted(Context &C, Arguments A) {
  CLINKER_TRY(std::vector<Value> Items, C.toItems(A[0]));
  llvm::sort(Items, [](const Value &X, const Value &Y) { return X.str() < Y.str(); });
  return Items;
}

/// _range(start, stop, step): what start:stop:step is within a subscript.
Result slice(Context &, Arguments A) { return Slice{Value(A.vec()).as<ListRef>()}; }

Value numberOf(const std::variant<Scalar, Expr> &Element, DType Type) {
  if (const auto *Size = std::get_if<Expr>(&Element))
    return Type == DType::boolean ? Value::allOf({*Size - 1}) : Value(*Size);
  Scalar Fixed = std::get<Scalar>(Element);
  if (is_float(Type))
    return Fixed.real();
  if (Type == DType::boolean)
    return Fixed.integer() != 0;
  return integerOf(Fixed, Type);
}

/// _elements(x, what = none): the flat list of x's elements, as numbers and sizes. Where they
/// depend on data it is none, or with `what`, which names x, an error.
Result elements(Context &C, Arguments A) {
  CLINKER_TRY(Node * X, toTensor(C, A[0]));
  KnownElements Known = knownElements(*X, /*IsShape=*/A.size() > 1,
                                      [&](const Node *N) { return C.Loops.carries(N); });
  if (Known.Values) {
    std::vector<Value> Numbers;
    for (const auto &Element : *Known.Values)
      Numbers.push_back(numberOf(Element, X->dtype()));
    return Numbers;
  }
  if (A.size() == 1)
    return Value();
  if (!Known.Needed)
    return C.fail("{} must be known at compile time, but is computed from data, or from sizes in a "
                  "way that has no size expression; -D fixes a size",
                  {A[1]});
  const std::string &Input = *C.Files.DecidingInputs.insert(Known.Needed->Name).first;
  return C.fail("{} must be known at compile time, but depends on the values of the input '{}'; "
                "give it a constant, as with --const {}=FILE",
                {A[1], Input, Input});
}

constexpr unsigned Any = ~0U;
constexpr std::array<Builtin, 14> Table{{
    {"assert", 1, Any, assertion},
    {"enumerate", 1, 1, enumerate},
    {"float", 1, 1, toFloat},
    {"int", 1, 1, toInteger},
    {"len", 1, 1, length},
    {"load", 1, 2, load},
    {"range", 1, 3, range},
    {"str", 1, 1, [](Context &, Arguments A) -> Result { return A[0].str(); }},
    {"zip", 1, Any, zip},
    {"_describe", 1, 1, [](Context &, Arguments A) -> Result { return A[0].describe(); }},
    {"_elements", 1, 2, elements},
    {"_kind", 1, 1, [](Context &, Arguments A) -> Result { return A[0].kind(); }},
    {"_range", 3, 3, slice},
    {"_sorted_letters", 1, 1, sorted},
}};

} // namespace

llvm::ArrayRef<Builtin> compileTimeBuiltins() { return Table; }

} // namespace clinker::frontend
