#include "compiler/frontend/State.h"

#include "compiler/frontend/Builtins.h"
#include "compiler/frontend/Tensors.h"
#include "compiler/ir/KnownElements.h"

#include "llvm/ADT/StringExtras.h"

namespace clinker::frontend {

using format::StateKind;

llvm::Expected<uint32_t> ModelState::add(const Context &C, const std::string &Name, Node *Initial) {
  auto Number = static_cast<uint32_t>(Built.Variables.size());
  // The .safetensors format keeps this name for itself.
  if (Name == "__metadata__")
    return C.fail("a checkpoint cannot hold a variable named '{}'; rename it", {Name});
  if (!Numbers.try_emplace(Name, Number).second)
    return C.fail("two variables are named '{}'; rename one, or import its file with 'as'", {Name});
  Built.Variables.emplace_back(Name, Initial->Type);
  if (!isAllZeros(*Initial)) {
    Built.Initializer.Outputs.push_back({Name, Initial});
    Built.Initializer.StateOutputs.push_back(Number);
  }
  return Number;
}

std::optional<uint32_t> ModelState::find(llvm::StringRef Name) const {
  auto Found = Numbers.find(Name);
  return Found == Numbers.end() ? std::nullopt : std::optional(Found->second);
}

Node *GraphState::input(format::StatePart Part, std::string Name, TensorType Type,
                        ParameterKind Kind) {
  Builder B(G);
  B.Loc = G.Loc;
  Node *Input = B.input(std::move(Name), std::move(Type), Kind);
  Parts[Input] = Part;
  return Input;
}

Value GraphState::reference(const Value &Numbers) {
  if (Numbers.is<ListRef>()) {
    std::vector<Value> Items;
    for (const Value &Item : Numbers.items())
      Items.push_back(reference(Item));
    return Items;
  }
  auto Number = static_cast<uint32_t>(Numbers.integer());
  Variable &Known = Variables[Number];
  if (!Known.Given) {
    const auto &[Name, Type] = Model.Built.Variables[Number];
    Known.Given = Known.Current =
        input({StateKind::variable, Number}, Name, Type, ParameterKind::tensor);
  }
  return &Known;
}

Node *GraphState::draw(Context &C, const Shape &Sizes) {
  if (!Seed) {
    Seed = input({StateKind::seed}, "random.seed", {DType::u64, {}}, ParameterKind::scalar);
    Calls = input({StateKind::calls}, "random.calls", {DType::u64, {}}, ParameterKind::scalar);
  }
  Model.IsRandom = true;
  /// A draw's number has these bits, more than a graph has nodes, and its round those above.
  constexpr unsigned NumberBits = 24;
  /// The rounds of outer loops go into the key. The golden ratio keeps nearby ones far apart.
  constexpr uint64_t Spread = 0x9e3779b97f4a7c15;
  TensorType One{DType::u64, {}};
  Node *Key = Calls, *Draw = C.splat(One, Scalar::fromInteger(DType::u64, Draws++));
  auto Times = [&](Node *X, uint64_t Factor) {
    return C.elementwise(Fn::Mul,
                         {X, C.splat(One, Scalar::fromInteger(DType::u64, int64_t(Factor)))});
  };
  for (const OpenLoop &L : C.Loops.Open)
    if (Node *Round = C.index(One, L.Round); &L == &C.Loops.Open.back())
      Draw = C.elementwise(Fn::Add, {Draw, Times(Round, 1 << NumberBits)});
    else
      Key = C.elementwise(Fn::Add, {Times(Key, Spread), Round});
  TensorType Wide{DType::u64, Sizes};
  Node *Words = C.elementwise(Fn::Threefry, {C.broadcast(Seed, Sizes), C.broadcast(Key, Sizes),
                                             C.broadcast(Draw, Sizes),
                                             C.index(Wide, flatten(axesOf(Sizes), Sizes))});
  return C.cast(Words, DType::u32);
}

bool GraphState::holds(const Node *N) const {
  return Parts.contains(N) ||
         llvm::any_of(Variables, [&](const auto &Known) { return Known.second.Current == N; });
}

void GraphState::finish() {
  for (auto [Number, Name] : llvm::enumerate(Model.Built.Sizes))
    input({StateKind::size, uint32_t(Number)}, Name, {DType::i64, {}}, ParameterKind::size);
  for (const auto &[Number, Known] : Variables)
    if (Known.Current != Known.Given) {
      G.Outputs.push_back({Known.name(), Known.Current});
      G.StateOutputs.push_back(Number);
    }
  if (Parts.empty())
    return;

  // A parameter's type may have read a variable, but the caller's inputs must come first.
  auto Rank = [&](const auto &N) {
    return std::pair(N->Kind != Op::Input || Parts.contains(&*N), N->Id);
  };
  std::ranges::sort(G.Inputs, {}, Rank);
  std::ranges::sort(G.Nodes, {}, Rank);
  for (auto [Id, N] : llvm::enumerate(G.Nodes))
    N->Id = Id;
  for (const Node *Input : llvm::ArrayRef(G.Inputs).take_back(Parts.size()))
    G.StateInputs.push_back(Parts[Input]);
}

llvm::Error requireDTypeOf(const Context &C, const Variable &Target, const Value &New) {
  if (!New.tensor() || New.tensor()->dtype() == Target.Given->dtype())
    return llvm::Error::success();
  return C.fail("the variable '{}' is {} but is given {}; convert it with astype",
                {Target.name(), Target.Given, New.describe()});
}

llvm::Error write(Context &C, Variable &Target, const Value &New) {
  CLINKER_CHECK(requireDTypeOf(C, Target, New));
  const TensorType &Type = Target.Given->Type;
  CLINKER_TRY(Node * X, toTensor(C, New, Type.Element));
  CLINKER_CHECK(C.require(sameShape(X->shape(), Type.Sizes),
                          "the variable '{}' is {} but is given {}",
                          {Target.name(), Target.Given, X}));
  // A node of its own, so that a gradient by the variable counts no other use of the value.
  Target.Current = C.add({Op::View, Type, {X}, IndexMap{axesOf(Type.Sizes)}});
  return llvm::Error::success();
}

namespace {

using Arguments = llvm::ArrayRef<Value>;
using Result = llvm::Expected<Value>;

/// _random_bits(shape)
Result randomBits(Context &C, Arguments A) {
  CLINKER_TRY(Shape Sizes, C.toShape(A[0]));
  return C.State.draw(C, Sizes);
}

/// _write(variable, value)
Result writeVariable(Context &C, Arguments A) {
  CLINKER_CHECK(write(C, *A[0].variable(), A[1]));
  return Value();
}

/// _slot(variable, name, shape, dtype, initial, group): the variable "VARIABLE.NAME", which is
/// declared at its first use. `group` lists the variables that are updated together.
Result slot(Context &C, Arguments A) {
  ModelState &Model = C.State.Model;
  std::string Name = A[0].variable()->name() + "." + A[1].str();
  auto NameOf = [](const Value &Member) { return Member.variable()->name(); };
  auto Members = llvm::to_vector(llvm::map_range(A[5].items(), NameOf));
  std::string Group = llvm::join(Members, ", ");
  if (const std::string &First = Model.SlotGroups.try_emplace(Name, Group).first->second;
      First != Group)
    return C.fail("'{}' is updated with [{}] elsewhere and with [{}] here, but they share one "
                  "count of steps; update it with the same list each time",
                  {NameOf(A[0]), First, Group});
  if (std::optional<uint32_t> Known = Model.find(Name))
    return C.State.reference(*Known);

  CLINKER_TRY(Shape Sizes, C.toShape(A[2]));
  Builder Initializer(Model.Built.Initializer);
  Initializer.Loc = C.Loc;
  CLINKER_TRY(uint32_t Number,
              Model.add(C, Name, Initializer.splat({A[3].as<DType>(), Sizes}, A[4].real())));
  return C.State.reference(Number);
}

/// _variable_name(x): none unless x refers to a variable.
Result variableName(Context &, Arguments A) {
  return A[0].variable() ? Value(A[0].variable()->name()) : Value();
}

constexpr std::array<Builtin, 4> Table{{
    {"_random_bits", 1, 1, randomBits},
    {"_slot", 6, 6, slot},
    {"_variable_name", 1, 1, variableName},
    {"_write", 2, 2, writeVariable},
}};

} // namespace

llvm::ArrayRef<Builtin> stateBuiltins() { return Table; }

} // namespace clinker::frontend
