// grad: reverse mode, as one walk back over the nodes that have been built. The nodes that move
// data have their rules here. Those that compute have theirs in stdlib/gradients.clk, in the form
// that with_gradient takes. The walk runs within the front end because a rule is a function of the
// language; what it leaves are plain primitives, which a later grad differentiates like any others.

#include "compiler/frontend/Builtins.h"
#include "compiler/frontend/Modules.h"
#include "compiler/frontend/Tensors.h"
#include "compiler/ir/Adjoint.h"
#include "compiler/ir/MapInverse.h"
#include "compiler/ir/Printer.h"
#include "compiler/ir/Scatter.h"

#include "llvm/Support/SaveAndRestore.h"

namespace clinker::frontend {
namespace {

using Arguments = llvm::ArrayRef<Value>;
using Result = llvm::Expected<Value>;

class Differentiator {
public:
  Differentiator(Context &C, Node *Of, llvm::ArrayRef<Node *> By)
      : C(C), Of(Of), By(By.begin(), By.end()), Active(Of->Id + 1), Needed(Of->Id + 1),
        Gradients(Of->Id + 1) {}

  llvm::Error run() {
    for (unsigned Id = 0; Id <= Of->Id; ++Id) {
      Node *N = C.G.Nodes[Id].get();
      auto IsActive = [&](const Node *X) { return X && Active[X->Id]; };
      Active[Id] = is_float(N->dtype()) &&
                   (By.contains(N) || llvm::any_of(inputsOf(N), IsActive) || carrierOf(N));
    }
    llvm::SaveAndRestore Place(C.Loc);
    Needed[Of->Id] = true;
    give(Of, C.splat(Of->Type, 1));
    for (unsigned Id = Of->Id + 1; Id-- > 0;) {
      Node *N = C.G.Nodes[Id].get();
      // What was made of an empty tensor keeps no trace of it, and may still count on it.
      if (!Needed[Id] && N->Type.count() == 0 && !N->Body)
        Needed[Id] = true;
      if (!Needed[Id])
        continue;
      for (const Node *X : llvm::concat<Node *const>(N->Operands, inputsOf(N)))
        if (X)
          Needed[X->Id] = true;
      C.Loc = N->Loc;
      if (Gradients[Id] && (carrierOf(N) || (N->Kind == Op::Result && wants(N->Operands[0]))))
        return C.fail("grad cannot pass through this loop; unroll it with 'for', give its result a "
                      "rule with with_gradient, or leave it out with stop_gradient");
      if (Gradients[Id] && llvm::any_of(inputsOf(N), [&](Node *X) { return wants(X); }))
        CLINKER_CHECK(passBack(N, Gradients[Id]));
    }
    return llvm::Error::success();
  }

  /// Null where the result does not depend on X at all.
  Node *gradientOf(const Node *X) {
    if (X->Id > Of->Id || !Needed[X->Id])
      return nullptr;
    return Gradients[X->Id] ? Gradients[X->Id] : C.splat(X->Type, 0);
  }

private:
  llvm::ArrayRef<Node *> inputsOf(const Node *N) const {
    auto Own = C.OwnGradients.find(N);
    if (Own == C.OwnGradients.end())
      return N->Operands;
    return Own->second.Inputs;
  }

  /// The open loop that carries the node, if its earlier rounds may have read one of `By`.
  const OpenLoop *carrierOf(const Node *N) const {
    for (const OpenLoop &L : C.Loops.Open)
      if (L.Carried.contains(N) &&
          llvm::any_of(By, [&](const Node *X) { return X->Id < L.FirstNode; }))
        return &L;
    return nullptr;
  }
  bool wants(const Node *X) const { return X && Active[X->Id]; }

  void give(const Node *X, Node *Gradient) {
    Node *&Sum = Gradients[X->Id];
    if (wants(X))
      Sum = Sum ? C.elementwise(Fn::Add, {Sum, Gradient}) : Gradient;
  }

  llvm::Error passBack(Node *N, Node *Gradient) {
    if (auto Own = C.OwnGradients.find(N); Own != C.OwnGradients.end())
      return applyRule(Own->second, N, Gradient);
    Node *X = N->Operands[0];
    if (N->Kind == Op::View || N->Kind == Op::Place)
      throughMap(N, Gradient);
    else if (N->Kind == Op::Scatter)
      throughScatter(N, Gradient);
    else if (N->Kind == Op::Update)
      throughUpdate(N, Gradient);
    else if (N->Kind == Op::Reshape || N->Kind == Op::Check)
      give(X, C.reshape(Gradient, X->shape()));
    else if (N->is(Fn::Cast))
      give(X, X->dtype() == N->dtype() ? Gradient : C.cast(Gradient, X->dtype()));
    else if (N->Kind == Op::Reduce && N->get<Reduction>().How == Reducer::Sum)
      throughSum(N, Gradient);
    else
      return applyLibraryRule(N, Gradient);
    return llvm::Error::success();
  }

  /// Makes a map into a pad one into what is padded, so that a window's gradient is not computed
  /// for the padding only to be cut off.
  bool readThroughPad(IndexMap &Map, const Shape &Sizes, const Node *Pad) const {
    if (Pad->Kind != Op::Place || wants(Pad->Operands[1]) || By.contains(Pad) ||
        !Map.Lookups.empty())
      return false;
    Substitution Read(axesOf(Pad->shape()), Map.Results);
    IndexMap Whole{Read(Pad->get<IndexMap>().Results), Map.Guards};
    Whole.Guards.append(Read(Pad->get<IndexMap>().Guards));
    if (!invert(Whole, Sizes, Pad->Operands[0]->shape()).Solved)
      return false;
    Map = std::move(Whole);
    return true;
  }

  void throughMap(const Node *N, Node *Gradient) {
    IndexMap Map = N->get<IndexMap>();
    Node *X = N->Operands[0];
    if (N->Kind == Op::Place && wants(N->Operands[1]))
      give(N->Operands[1],
           C.place(C.splat(N->Type, 0), Gradient, {axesOf(N->shape()), Map.Guards}));
    if (!wants(X))
      return;
    while (readThroughPad(Map, N->shape(), X))
      X = X->Operands[0];
    give(X, adjointOfMap(C, Gradient, X->shape(), Map,
                         llvm::ArrayRef(N->Operands).take_back(Map.Lookups.size())));
  }

  void throughScatter(const Node *N, Node *Gradient) {
    Node *Updates = N->Operands[1];
    const auto &Axes = N->get<Reduction>().Axes;
    give(N->Operands[0], Gradient);

    Index Row = axesOf(Updates->shape());
    Row.pop_back();
    give(Updates, gatherOr(C, Gradient, Axes, N->Operands[2], Row, C.splat(Updates->Type, 0)));
  }

  void throughUpdate(const Node *N, Node *Gradient) {
    Node *X = N->Operands[1];
    auto Written = [&](Node *Base, Node *Part) {
      Node Like{Op::Update, Base->Type, N->Operands, N->Attr};
      Like.Operands[0] = Base;
      Like.Operands[1] = Part;
      return C.add(std::move(Like));
    };
    auto Read = [&](Node *From) {
      llvm::SmallVector<Node *> Positions;
      for (Node *Each : llvm::drop_begin(N->Operands, 3))
        Positions.push_back(C.broadcast(Each, X->shape()));
      return C.view(From, X->shape(), N->get<IndexMap>(), Positions);
    };
    Node *Zeros = C.splat(X->Type, 0), *Wins = C.broadcast(N->Operands[2], X->shape());
    give(N->Operands[0], Written(Gradient, Zeros));
    if (!N->Operands[2]->shape().empty()) {
      Node *Turn = C.index({DType::i64, X->shape()}, axesOf(X->shape()).back());
      Wins =
          C.elementwise(Fn::Eq, {Read(Written(C.splat({DType::i64, N->shape()}, -1), Turn)), Turn});
    }
    give(X, C.elementwise(Fn::Select, {Wins, Read(Gradient), Zeros}));
  }

  void throughSum(const Node *N, Node *Gradient) {
    Node *X = N->Operands[0];
    // The gradient of a product of views is an operand of two more, and is rounded as operands are.
    if (is_storage_float(N->dtype()) && X->is(Fn::Mul) &&
        llvm::all_of(X->Operands, [](const Node *Factor) { return Factor->Kind == Op::View; }))
      Gradient = C.cast(Gradient, N->dtype());
    Index Row = partSizes(axesOf(X->shape()), N->get<Reduction>().Axes).second;
    give(X, C.view(Gradient, X->shape(), {Row}));
  }

  llvm::Error applyLibraryRule(Node *N, Node *Gradient) {
    std::string Name = keywordOf(*N).str();
    OwnGradient Rule{{N->Operands.begin(), N->Operands.end()}};
    Rule.Arguments.assign(N->Operands.begin(), N->Operands.end());
    if (const auto *R = std::get_if<Reduction>(&N->Attr)) {
      Name += "_" + ReducerNames[static_cast<size_t>(R->How)].str();
      Rule.Arguments.emplace_back(std::vector<Value>(R->Axes.begin(), R->Axes.end()));
    }
    auto Found = library().Names.find("_d_" + Name);
    if (Found == library().Names.end())
      return C.fail("grad cannot pass through this {}; give it a rule with with_gradient, or "
                    "leave it out with stop_gradient",
                    {N->Kind == Op::Extern ? "extern function" : Name});
    Rule.Rule = Found->second.Meaning.as<const Function *>();
    return applyRule(Rule, N, Gradient);
  }

  llvm::Error applyRule(const OwnGradient &Own, Node *N, Node *Gradient) {
    std::vector<Value> Given{Gradient, N};
    llvm::append_range(Given, Own.Arguments);
    CLINKER_TRY(Value Returned, C.Call(*Own.Rule, std::move(Given)));
    Arguments Parts = Returned.is<ListRef>() ? Returned.items() : Arguments(Returned);
    if (Parts.size() != Own.Inputs.size() || Returned.is<None>())
      return C.fail("'{}' must return a gradient for each input, {} in all, not {}",
                    {Own.Rule->Name, Own.Inputs.size(), Returned.describe()});
    for (auto [X, Part] : llvm::zip_equal(Own.Inputs, Parts)) {
      if (!wants(X) || Part.is<None>())
        continue;
      if (Node *Tensor = Part.tensor())
        CLINKER_CHECK(C.require(sameShape(Tensor->shape(), X->shape()),
                                "'{}' gives a gradient of the shape {} for an input of the shape "
                                "{}; sum_to undoes a broadcast",
                                {Own.Rule->Name, Tensor->shape(), X->shape()}));
      CLINKER_TRY(Node * Typed, toTensor(C, Part, X->dtype(), X->shape()));
      give(X, Typed);
    }
    return llvm::Error::success();
  }

  Context &C;
  Node *Of;
  llvm::DenseSet<const Node *> By;
  /// By Id: whether a gradient can pass from the node to one of `By`, and whether `Of` reads it.
  std::vector<bool> Active, Needed;
  std::vector<Node *> Gradients;
};

llvm::Error collectTensors(const Context &C, const Value &By, std::vector<Node *> &Found) {
  if (By.is<ListRef>()) {
    for (const Value &Item : By.items())
      CLINKER_CHECK(collectTensors(C, Item, Found));
    return llvm::Error::success();
  }
  if (!By.tensor() || !is_float(By.tensor()->dtype()))
    return C.fail("grad is taken by a tensor of floats, or a list of them, not by {}",
                  {By.describe()});
  Found.push_back(By.tensor());
  return llvm::Error::success();
}

/// The gradients, nested as `By` is.
Result gradientsLike(Context &C, Differentiator &Walk, const Value &By) {
  if (Node *X = By.tensor()) {
    if (Node *Gradient = Walk.gradientOf(X))
      return Gradient;
    return C.fail("grad: the result does not depend on {}; take the gradient by the very value "
                  "that the result was computed from",
                  {X->Name.empty() ? By.describe() : "'" + X->Name + "'"});
  }
  std::vector<Value> Items;
  for (const Value &Item : By.items()) {
    CLINKER_TRY(Items.emplace_back(), gradientsLike(C, Walk, Item));
  }
  return Items;
}

/// grad(y, x)
Result grad(Context &C, Arguments A) {
  Node *Of = A[0].tensor();
  if (!Of || !is_float(Of->dtype()) || Of->Type.count() != 1)
    return C.fail(
        "grad is taken of a tensor that holds one float, such as a sum or a mean, not of {}",
        {A[0].describe()});
  std::vector<Node *> By;
  CLINKER_CHECK(collectTensors(C, A[1], By));
  Differentiator Walk(C, Of, By);
  CLINKER_CHECK(Walk.run());
  return gradientsLike(C, Walk, A[1]);
}

/// A node of its own carries the rule, so that other uses of the value keep theirs. It is a view
/// that changes nothing, which fold-views removes.
Value withRule(Context &C, const Value &V, OwnGradient Own) {
  Node *X = V.tensor();
  if (!X || !is_float(X->dtype()))
    return V;
  Node *Same = C.same(X);
  C.OwnGradients.emplace(Same, std::move(Own));
  return Same;
}

/// with_gradient(value, inputs, rule, extras...)
Result withGradient(Context &C, Arguments A) {
  if (A[0].is<ListRef>() || !A[2].is<const Function *>())
    return C.fail("with_gradient takes one tensor, its inputs and a function, not {} and {}",
                  {A[0].describe(), A[2].describe()});
  OwnGradient Own{.Rule = A[2].as<const Function *>()};
  Own.Arguments = A[1].is<ListRef>() ? A[1].items() : Arguments(A[1]);
  for (Value &Input : Own.Arguments) {
    if (Input.is<ListRef>() && Input.hasTensor()) {
      CLINKER_TRY(Input, toTensor(C, Input));
    }
    Own.Inputs.push_back(Input.tensor());
  }
  llvm::append_range(Own.Arguments, A.drop_front(3));
  for (Value &Argument : Own.Arguments)
    Argument = Argument.deepSnapshot();
  return withRule(C, A[0], std::move(Own));
}

constexpr std::array<Builtin, 3> Table{{
    {"grad", 2, 2, grad},
    {"with_gradient", 3, ~0U, withGradient},
    {"_stopped", 1, 1, [](Context &C, Arguments A) -> Result { return withRule(C, A[0], {}); }},
}};

} // namespace

llvm::ArrayRef<Builtin> gradientBuiltins() { return Table; }

} // namespace clinker::frontend
