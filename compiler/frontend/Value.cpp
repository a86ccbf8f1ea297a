#include "compiler/frontend/Value.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

namespace clinker::frontend {

static void countIn(List &Outer, const Value &Item) {
  ++Outer.Weight;
  if (Item.is<ListRef>()) {
    Outer.Depth = std::max(Outer.Depth, Item.as<ListRef>()->Depth + 1);
    Outer.Weight += Item.as<ListRef>()->Weight;
  }
}

Value::Value(Expr Size) : Held(std::in_place_type<Expr>, Size) {
  if (Size.constant() && !Size.overflowed())
    Held.emplace<Integer>(Size.constantTerm());
}

Value::Value(std::vector<Value> Items) : Value(std::make_shared<List>()) {
  List &Made = *as<ListRef>();
  Made.Items = std::move(Items);
  for (const Value &Item : Made.Items)
    countIn(Made, Item);
}

Value::Value(const Shape &Sizes) : Value(std::vector<Value>(Sizes.begin(), Sizes.end())) {}

Value Value::allOf(llvm::ArrayRef<Expr> NonNegative) {
  Condition Open;
  for (Expr E : NonNegative) {
    if (knownNonNegative(E))
      continue;
    if (knownAtLeast(-1, E))
      return false;
    Open.AllOf.push_back(E);
  }
  return Open.AllOf.empty() ? Value(true) : Value(Open);
}

llvm::ArrayRef<Value> Value::items() const { return as<ListRef>()->Items; }

bool Value::hasTensor() const {
  return tensor() || (is<ListRef>() && llvm::any_of(items(), std::mem_fn(&Value::hasTensor)));
}

Value Value::deepSnapshot() const {
  if (!is<ListRef>())
    return snapshot();
  std::vector<Value> Items;
  for (const Value &Item : items())
    Items.push_back(Item.deepSnapshot());
  return Items;
}

void List::append(Value Item) { countIn(*this, Items.emplace_back(std::move(Item))); }

llvm::StringRef Value::kind() const {
  static constexpr std::array<const char *, std::variant_size_v<Storage>> Names{
      "none",     "bool",   "int",   "float",    "size",   "condition",
      "formula",  "string", "dtype", "list",     "tensor", "function",
      "function", "module", "slice", "ellipsis", "poison"};
  return Names[Held.index()];
}

static std::string integerText(Integer Number) {
  std::array<uint64_t, 2> Words{static_cast<uint64_t>(Number), static_cast<uint64_t>(Number >> 64)};
  return llvm::toString(llvm::APInt(128, Words), 10, /*Signed=*/true);
}

/// In a message that is filled in at the call, only a size may look like a place for one.
static std::string withoutPlaces(llvm::StringRef Text) {
  return llvm::join(llvm::split(Text, "{}"), "{ }");
}

std::string Value::str(llvm::SmallVectorImpl<Expr> *Sizes) const {
  if (is<bool>())
    return as<bool>() ? "true" : "false";
  if (is<Integer>())
    return integerText(as<Integer>());
  if (is<double>())
    return Scalar::fromFloat(DType::f64, as<double>()).str();
  if (is<std::string>())
    return Sizes ? withoutPlaces(as<std::string>()) : as<std::string>();
  if (is<DType>())
    return std::string(name_of(as<DType>()));
  if (is<Expr>()) {
    if (!Sizes)
      return as<Expr>().str();
    Sizes->push_back(as<Expr>());
    return "{}";
  }
  if (Node *X = tensor())
    return std::string(name_of(X->dtype())) + Value(X->shape()).str(Sizes);
  if (!is<ListRef>())
    return kind().str();
  std::vector<std::string> Parts;
  for (const Value &Item : items())
    Parts.push_back(Item.str(Sizes));
  return "[" + llvm::join(Parts, ", ") + "]";
}

std::string Value::describe() const {
  constexpr size_t LongestListShown = 16;
  if (is<None, bool>())
    return str();
  if (is<Integer, double>())
    return "the number " + str();
  if (is<std::string>())
    return "the string \"" + str() + "\"";
  if (is<Expr>())
    return "the run-time size " + str();
  if (is<Condition, FormulaRef>())
    return "a value that depends on run-time sizes";
  if (is<DType>() || (is<ListRef>() && as<ListRef>()->Weight <= LongestListShown))
    return "the " + kind().str() + " " + str();
  if (is<Ellipsis>())
    return "'...'";
  return "a " + kind().str() + (tensor() ? " " + str() : "");
}

std::string fillIn(llvm::StringRef Format, llvm::ArrayRef<Value> Arguments,
                   llvm::SmallVectorImpl<Expr> *Sizes) {
  std::string Text;
  for (const Value &Argument : Arguments) {
    if (!Format.contains("{}"))
      break;
    auto [Before, After] = Format.split("{}");
    Text += Before.str() + Argument.str(Sizes);
    Format = After;
  }
  return Text + Value(Format).str(Sizes);
}

std::string suggestion(llvm::StringRef Wrong, llvm::ArrayRef<llvm::StringRef> Names) {
  // A third of the letters may differ, and two swapped letters count as one slip.
  unsigned Least = Wrong.size() / 3 + 1;
  llvm::StringRef Nearest;
  for (llvm::StringRef Name : Names) {
    unsigned Distance = Wrong.edit_distance_insensitive(Name);
    if (Distance == 2 && std::ranges::is_permutation(Wrong, Name))
      Distance = 1;
    if (Name != Wrong && (Distance < Least || (Distance == Least && Name < Nearest))) {
      Least = Distance;
      Nearest = Name;
    }
  }
  return Nearest.empty() ? "" : "; did you mean '" + Nearest.str() + "'?";
}

} // namespace clinker::frontend
