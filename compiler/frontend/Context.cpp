#include "compiler/frontend/Context.h"

#include "compiler/frontend/Indexing.h"
#include "compiler/frontend/Limits.h"

#include <cmath>

namespace clinker::frontend {

std::string Context::subject() const {
  auto InLibrary = llvm::make_filter_range(Calls, [](auto &Call) { return Call.IntoLibrary; });
  return Calls.empty() || !Calls.back().IntoLibrary ? "" : InLibrary.begin()->Name.str() + ": ";
}

llvm::Error Context::fail(llvm::StringRef Format, llvm::ArrayRef<Value> Arguments) const {
  constexpr size_t MostNotes = 10;
  auto Error = std::make_unique<Diagnostic>(Loc, subject() + fillIn(Format, Arguments));
  for (const ActiveCall &Call : llvm::reverse(Calls)) {
    bool Recurs = !Error->Notes.empty() && Error->Notes.back().Loc == Call.From;
    if (!Call.IntoLibrary && !Recurs && Error->Notes.size() < MostNotes)
      Error->Notes.push_back({Call.From, fillIn("in this call of '{}'", {Call.Name})});
  }
  for (const auto &[Name, Type] : G.DTypeArguments)
    Error->Notes.push_back({G.Loc, fillIn("with {} = {}", {Name, Type})});
  return {std::move(Error)};
}

llvm::Error Context::require(const Value &Truth, llvm::StringRef Format,
                             llvm::ArrayRef<Value> Arguments) {
  if (Truth.is<bool>())
    return Truth.as<bool>() ? llvm::Error::success() : fail(Format, Arguments);
  for (Expr Holds : Truth.as<Condition>().AllOf) {
    CLINKER_CHECK(checkLimits(Holds));
    Substitution Worst;
    std::optional<Expr> Ahead = Loops.forAllRounds(Holds, Worst);
    if (!Ahead) {
      TensorType Wide{DType::i64, {}};
      Node *Ok = elementwise(Fn::Le, {splat(Wide, 0), index(Wide, Holds)});
      G.Effects.push_back(check(Ok, Ok, subject() + fillIn(Format, Arguments)));
      continue;
    }
    if (knownNonNegative(*Ahead) || Required.contains(Ahead->pointer()))
      continue;
    Requirement New{.Condition = *Ahead, .Loc = Loc};
    New.Message = fillIn(Format, Arguments, &New.Values);
    New.Values = Worst(New.Values);
    if (Ahead->constant())
      return fail(New.Message, std::vector<Value>(New.Values.begin(), New.Values.end()));
    New.Message.insert(0, subject());
    Required.insert(Ahead->pointer());
    G.Requirements.push_back(std::move(New));
  }
  return llvm::Error::success();
}

void Context::dropRequirements(size_t First) {
  for (const Requirement &R : llvm::drop_begin(G.Requirements, First))
    Required.erase(R.Condition.pointer());
  G.Requirements.resize(First);
}

llvm::Expected<Expr> Context::toSize(const Value &V, llvm::StringRef What) const {
  if (V.is<Expr>())
    return V.as<Expr>();
  if (!V.is<Integer>())
    return fail("{} must be an integer or a size, not {}", {What, V.describe()});
  if (V.integer() > INT64_MAX || V.integer() < -INT64_MAX)
    return fail("{} is too large for {}", {V, What});
  return Expr(static_cast<int64_t>(V.integer()));
}

llvm::Expected<Shape> Context::toSizes(const Value &V, llvm::StringRef What) const {
  Shape Sizes;
  for (const Value &Item : V.is<ListRef>() ? V.items() : llvm::ArrayRef(V)) {
    CLINKER_TRY(Sizes.emplace_back(), toSize(Item, What));
  }
  return Sizes;
}

llvm::Expected<Shape> Context::toShape(const Value &V) {
  CLINKER_TRY(Shape Sizes, toSizes(V, "an axis's size"));
  if (Sizes.size() > limits::Rank)
    return fail("a tensor has at most {} axes, and this has {}", {limits::Rank, Sizes.size()});
  CLINKER_CHECK(require(Value::allOf(Sizes), "the shape {} has a negative size", {Sizes}));
  return Sizes;
}

llvm::Expected<DType> Context::toDType(const Value &V) const {
  if (!V.is<DType>())
    return fail("expected a dtype such as f32, not {}", {V.describe()});
  return V.as<DType>();
}

llvm::Expected<bool> Context::toBool(const Value &V) const {
  if (V.isFixedNumber())
    return V.real() != 0;
  if (V.tensor())
    return fail("a tensor's values are not known until run time; choose with where(c, a, b), and "
                "combine with &, | and ~");
  if (V.is<Condition>() &&
      llvm::any_of(V.as<Condition>().AllOf, [&](Expr E) { return Loops.occurIn(E); }))
    return fail("this depends on a loop's counter, which is not known until run time; choose with "
                "where(c, a, b), or unroll with 'for'");
  if (V.isNumber())
    return fail("this depends on a size that is not known until run time; choose with "
                "where(c, a, b), or fix the size with -D");
  return fail("a condition must be true or false, not {}", {V.describe()});
}

llvm::Expected<std::vector<Value>> Context::toItems(const Value &V) {
  if (V.is<ListRef>())
    return V.items().vec();
  std::vector<Value> Items;
  if (V.is<std::string>()) {
    for (char Letter : V.as<std::string>())
      Items.emplace_back(std::string(1, Letter));
    return Items;
  }
  Node *X = V.tensor();
  if (!X || X->shape().empty())
    return fail("expected a list, not {}", {V.describe()});
  std::optional<int64_t> Rows = X->shape()[0].constant();
  if (!Rows || *Rows > limits::ListItems)
    return fail("cannot take {} apart: it must have a fixed number of rows, at most {}",
                {V, limits::ListItems});
  for (int64_t Row = 0; Row < *Rows; ++Row) {
    CLINKER_TRY(Items.emplace_back(), subscript(*this, V, {Row}));
  }
  return Items;
}

/// Takes the size's terms and factors from the budget, and says whether it lasted.
static bool spend(Expr Size, int &Budget) {
  for (const Monomial &M : Size.terms()) {
    Budget -= 1 + static_cast<int>(M.Factors.size());
    for (const Atom *A : M.Factors)
      if (Budget < 0 || !spend(A->A, Budget) || !spend(A->B, Budget))
        return false;
  }
  return Budget >= 0;
}

llvm::Error Context::checkLimits(Expr Size) const {
  if (Size.overflowed())
    return fail("a size here does not fit in 64 bits");
  if (int Budget = limits::SizeParts; Size.variables().empty() && !spend(Size, Budget))
    return fail("a run-time size here has more than {} terms and factors; fix sizes with -D",
                {limits::SizeParts});
  return llvm::Error::success();
}

llvm::Error Context::checkLimits(const Value &V) const {
  if (V.is<Expr>())
    return checkLimits(V.as<Expr>());
  if (V.is<std::string>() && V.as<std::string>().size() > limits::ListItems)
    return fail("a string has at most {} bytes", {limits::ListItems});
  if (V.is<ListRef>() && V.as<ListRef>()->Weight > limits::ListItems)
    return fail("a list has at most {} items", {limits::ListItems});
  if (V.is<ListRef>() && V.as<ListRef>()->Depth > limits::Nesting)
    return fail("lists are nested more than {} deep", {limits::Nesting});
  Node *X = V.tensor();
  if (!X)
    return llvm::Error::success();
  if (G.Nodes.size() > limits::Nodes)
    return fail("the graph has grown past {} operations", {limits::Nodes});
  if (X->Type.rank() > limits::Rank)
    return fail("a tensor has at most {} axes, and this has {}", {limits::Rank, X->Type.rank()});
  double Count = 1;
  for (Expr Size : X->shape()) {
    CLINKER_CHECK(checkLimits(Size));
    Count *= std::max(1.0, static_cast<double>(Size.constant().value_or(1)));
  }
  if (Count > std::ldexp(1, limits::ElementCountBits))
    return fail("{} has more than 2**{} elements", {V, limits::ElementCountBits});
  return llvm::Error::success();
}

} // namespace clinker::frontend
