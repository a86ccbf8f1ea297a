#include "compiler/frontend/LoopBody.h"

#include "compiler/frontend/Indexing.h"
#include "compiler/ir/Printer.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Support/SaveAndRestore.h"

namespace clinker::frontend {
namespace {

using NodeList = std::vector<std::unique_ptr<Node>>;

class LoopCloser {
public:
  LoopCloser(Context &C, const OpenLoop &L, LoopNodes Parts)
      : C(C), L(L), Parts(std::move(Parts)), Varying(L.Carried) {}

  llvm::Expected<Node> run() {
    llvm::SaveAndRestore Place(C.Loc);
    NodeList Evaluated = takeBody();
    Round = C.splat(Parts.Count->Type, 0);
    Varying.insert(Round);
    for (std::unique_ptr<Node> &N : Evaluated)
      CLINKER_CHECK(putBack(N));
    C.Loc = L.Loc;
    return outlined();
  }

private:
  NodeList takeBody() {
    NodeList &All = C.G.Nodes;
    NodeList Body(std::move_iterator(All.begin() + L.FirstNode), std::move_iterator(All.end()));
    All.resize(L.FirstNode);
    return Body;
  }

  void append(std::unique_ptr<Node> &N) {
    N->Id = C.G.Nodes.size();
    C.G.Nodes.push_back(std::move(N));
  }

  Node *latest(Node *N) const { return Replaced.contains(N) ? Replaced.lookup(N) : N; }
  bool readsVarying(const Node &N) const {
    return llvm::any_of(N.Operands, [&](const Node *X) { return Varying.contains(X); });
  }

  /// Appends the node again, or what computes it from the round as a tensor.
  llvm::Error putBack(std::unique_ptr<Node> &N) {
    if (C.OfConstants.contains(N.get()) || N->Kind == Op::Input) {
      append(N);
      return llvm::Error::success();
    }
    size_t First = C.G.Nodes.size();
    C.Loc = N->Loc;
    C.OwnGradients.erase(N.get());
    for (Node *&Operand : N->Operands)
      Operand = latest(Operand);
    if (N->Kind == Op::Check)
      excuse(*N);
    CLINKER_TRY(Node * Computed, fromRound(*N));
    if (Computed)
      Replaced[N.get()] = Computed;
    else
      append(N);
    for (const auto &Added : llvm::drop_begin(C.G.Nodes, First))
      if (Added->Kind == Op::Loop || readsVarying(*Added))
        Varying.insert(Added.get());
    return llvm::Error::success();
  }

  /// A check reports nothing for a round that does not take place: one that has moved out of the
  /// loop, or one in the condition that follows the last round.
  void excuse(Node &Check) {
    bool InCondition = Check.Id >= Parts.ConditionStart.value_or(SIZE_MAX);
    bool Moves = !readsVarying(Check);
    if (!Moves && !InCondition)
      return;
    Node *Asked =
        Moves ? C.splat(Round->Type, 0) : C.elementwise(Fn::Add, {Round, C.splat(Round->Type, 1)});
    Node *Happens = C.elementwise(Fn::Lt, {Asked, Parts.Count});
    if (Moves && Parts.ConditionStart)
      Happens = C.elementwise(Fn::And, {Happens, Parts.Carried.back().First});
    Node *Idle = C.broadcast(C.elementwise(Fn::Not, Happens), Check.shape());
    Check.Operands[1] = C.elementwise(Fn::Or, {Check.Operands[1], Idle});
  }

  bool counts(llvm::ArrayRef<Expr> List) const {
    return llvm::any_of(List, [&](Expr E) { return mentions(E, L.Round); });
  }
  Node *valueOf(Expr E, const Shape &Sizes) {
    return C.indexAt(Sizes, E, L.Round, C.broadcast(Round, Sizes));
  }

  /// Null for a node whose expressions are free of the counter.
  llvm::Expected<Node *> fromRound(const Node &N) {
    if (N.Kind == Op::Index && counts(N.get<Expr>())) {
      Node *Value = valueOf(N.get<Expr>(), N.shape());
      return N.dtype() == Value->dtype() ? Value : C.cast(Value, N.dtype());
    }
    const auto *Map = std::get_if<IndexMap>(&N.Attr);
    if (!Map || !(counts(Map->Results) || counts(Map->Guards)))
      return nullptr;
    if (N.Kind == Op::View)
      return gathered(N);
    if (N.Kind == Op::Place && N.Operands[0]->Type == N.Type && Map->Results == axesOf(N.shape()))
      return chosen(N);
    return C.fail("a loop's counter cannot decide where this puts its elements; assign to a slice "
                  "of a fixed length, or choose with where");
  }

  /// The positions are clamped, since what keeps them in range may be checked only on the device.
  Node *gathered(const Node &View) {
    IndexMap Map = View.get<IndexMap>();
    auto Indices = llvm::to_vector(llvm::drop_begin(View.Operands));
    for (auto [Result, Extent] : llvm::zip_equal(Map.Results, View.Operands[0]->shape())) {
      if (!counts(Result))
        continue;
      Indices.push_back(valueOf(min(max(Result, 0), Extent - 1), View.shape()));
      Result = addLookup(Map, Extent);
    }
    return C.view(View.Operands[0], View.shape(), Map, Indices);
  }

  Node *chosen(const Node &Place) {
    Node *Value = Place.Operands[0];
    for (Expr Guard : Place.get<IndexMap>().Guards) {
      Node *Margin = valueOf(Guard, Place.shape());
      Node *Holds = C.elementwise(Fn::Le, {C.splat(Margin->Type, 0), Margin});
      Value = C.elementwise(Fn::Select, {Holds, Value, Place.Operands[1]});
    }
    return Value;
  }

  /// Leaves in the graph what is the same in all rounds, and gives the rest.
  NodeList takeVarying() {
    NodeList Inside;
    for (std::unique_ptr<Node> &N : takeBody())
      if (Varying.contains(N.get()))
        Inside.push_back(std::move(N));
      else
        append(N);
    llvm::erase_if(Inside, [&](auto &N) {
      bool IsInput = N.get() == Round || L.Carried.contains(N.get());
      if (IsInput)
        Inputs.push_back(std::move(N));
      return IsInput;
    });
    return Inside;
  }

  Node outlined() {
    NodeList Inside = takeVarying();
    Node Loop{.Kind = Op::Loop,
              .Operands = {Parts.Count},
              .Body = std::make_shared<Graph>(Graph{"body", L.Loc})};
    Builder B(*Loop.Body);
    B.Loc = L.Loc;
    llvm::DenseMap<const Node *, Node *> Within;
    Within[Round] = B.input("round", Round->Type, ParameterKind::scalar);
    for (const CarriedNodes &Each : Parts.Carried) {
      Loop.Operands.push_back(Each.First);
      Within[Each.Now] = B.input(Each.Name, Each.Now->Type);
    }
    auto Inner = [&](Node *N) {
      if (!Within.contains(N)) {
        Loop.Operands.push_back(N);
        Within[N] = B.input(N->Name, N->Type);
      }
      return Within[N];
    };
    for (const auto &N : Inside) {
      Node *Copy = B.clone(*N, llvm::to_vector(llvm::map_range(N->Operands, Inner)));
      Within[N.get()] = Copy;
    }
    for (const CarriedNodes &Each : Parts.Carried)
      B.G.Outputs.push_back({Each.Name, Inner(latest(Each.Next))});
    std::vector<Node *> Effects(C.G.Effects.begin() + Parts.FirstEffect, C.G.Effects.end());
    C.G.Effects.resize(Parts.FirstEffect);
    for (Node *Effect : Effects)
      if (Varying.contains(Effect))
        B.G.Effects.push_back(Within[Effect]);
      else
        C.G.Effects.push_back(Effect);
    if (Parts.ConditionStart)
      Loop.Attr = unsigned(Parts.Carried.size() - 1);
    return Loop;
  }

  Context &C;
  const OpenLoop &L;
  LoopNodes Parts;
  llvm::DenseSet<const Node *> Varying;
  llvm::DenseMap<const Node *, Node *> Replaced;
  Node *Round = nullptr; ///< stands for the counter, as a carried value's node does for that
  NodeList Inputs;
};

} // namespace

llvm::Error requireFixedShapes(Context &C, const OpenLoop &L) {
  for (const auto &N : llvm::drop_begin(C.G.Nodes, L.FirstNode))
    if (llvm::any_of(N->shape(), [&](Expr Size) { return mentions(Size, L.Round); })) {
      C.Loc = N->Loc;
      return C.fail(
          "the shape {} depends on a loop's counter, but must be the same in every round; "
          "take the largest shape and mask with where, or unroll with 'for'",
          {N->shape()});
    }
  return llvm::Error::success();
}

llvm::Expected<Node> closeLoop(Context &C, const OpenLoop &L, LoopNodes Parts) {
  return LoopCloser(C, L, std::move(Parts)).run();
}

} // namespace clinker::frontend
