// Settles what crosses the edge of each loop. A carried value that nothing needs goes, and one that
// never changes is no longer carried. The front end has moved all work that does not change out of
// the loop; views and the like cost less than their copies, so the body takes those back.

#include "compiler/ir/Builder.h"
#include "compiler/ir/Loop.h"
#include "passes/Passes.h"
#include "passes/Queries.h"

#include "llvm/ADT/STLExtras.h"

namespace clinker {
namespace {

bool isWorthRepeating(const Node &N) {
  if (N.Kind == Op::Place)
    return splatValue(*N.Operands[1]) != nullptr; // padding, and windows among zeros
  if (N.Kind == Op::Elementwise && N.Type.rank() == 0 && is_integer(N.dtype()))
    return !affineOf(&N).Terms.contains(&N) && affineOf(&N).isOnHost(); // may be a count
  return isFree(N) || N.Kind == Op::Reshape || isPlainView(N) || isWidening(N);
}

class LoopSimplifier {
public:
  LoopSimplifier(const Node &Loop, llvm::ArrayRef<Node *> Operands)
      : Old(Loop), Body(*Loop.Body), Operands(Operands), Live(Body.Nodes.size()),
        Within(Body.Nodes.size()) {}

  /// The new value of each result that is used.
  std::vector<Node *> run(Builder &B, llvm::ArrayRef<unsigned> Used) {
    std::vector<Node *> Results(Operands.begin() + 1, Operands.begin() + 1 + carriedCount(Old));
    if (const Scalar *Count = splatValue(*Operands[0]); Count && Count->integer() <= 0)
      return Results;
    markLive(Used);
    New.Operands = {Operands[0]};
    Within[Body.Inputs[0]->Id] = Inner.clone(*Body.Inputs[0], {});
    std::vector<unsigned> Kept;
    for (unsigned Number = 0; Number < carriedCount(Old); ++Number)
      if (const Node *Now = Body.Inputs[Number + 1]; Live[Now->Id] && changes(Number)) {
        if (conditionOf(Old) == Number)
          New.Attr = unsigned(Kept.size());
        Kept.push_back(Number);
        New.Operands.push_back(Operands[Number + 1]);
        Within[Now->Id] = Inner.clone(*Now, {});
      }
    copyNodes(Kept);
    simplifyLoops(*New.Body);
    Node *Added = B.add(std::move(New));
    for (auto [Position, Number] : llvm::enumerate(Kept))
      Results[Number] = B.result(Added, Position);
    return Results;
  }

private:
  bool changes(unsigned Number) const {
    return Body.Outputs[Number].Value != Body.Inputs[Number + 1] || conditionOf(Old) == Number;
  }

  void markLive(llvm::ArrayRef<unsigned> Used) {
    llvm::DenseMap<const Node *, const Node *> Next;
    for (auto [Out, Now] : llvm::zip(Body.Outputs, llvm::drop_begin(Body.Inputs)))
      Next[Now] = Out.Value;
    std::vector<const Node *> Work(Body.Effects.begin(), Body.Effects.end());
    for (unsigned Number : Used)
      Work.push_back(Body.Inputs[Number + 1]);
    if (std::optional<unsigned> Number = conditionOf(Old))
      Work.push_back(Body.Inputs[*Number + 1]);
    for (const auto &N : Body.Nodes)
      if (loopHasEffects(*N))
        Work.push_back(N.get());
    while (!Work.empty()) {
      const Node *N = Work.back();
      Work.pop_back();
      if (Live[N->Id])
        continue;
      Live[N->Id] = true;
      llvm::append_range(Work, N->Operands);
      if (Next.contains(N))
        Work.push_back(Next[N]);
    }
  }

  /// The body's own node for a value from outside.
  Node *imported(Node *X) {
    if (Node *Known = Imported.lookup(X))
      return Known;
    Node *Own = nullptr;
    if (isWorthRepeating(*X)) {
      auto Parts = llvm::map_range(X->Operands, [&](Node *Part) { return imported(Part); });
      Own = Inner.clone(*X, llvm::to_vector(Parts));
    } else {
      New.Operands.push_back(X);
      Own = Inner.input(X->Name, X->Type, passedAs(*X));
    }
    return Imported[X] = Own;
  }

  void copyNodes(llvm::ArrayRef<unsigned> Kept) {
    Inner.Loc = Old.Loc;
    for (auto [Input, Outside] : llvm::zip_equal(Body.Inputs, Operands))
      if (Live[Input->Id] && !Within[Input->Id])
        Within[Input->Id] = imported(Outside);
    auto Own = [&](const Node *N) { return Within[N->Id]; };
    for (const auto &N : Body.Nodes)
      if (Live[N->Id] && N->Kind != Op::Input)
        Within[N->Id] = Inner.clone(*N, llvm::to_vector(llvm::map_range(N->Operands, Own)));
    for (unsigned Number : Kept)
      Inner.G.Outputs.push_back({Body.Outputs[Number].Name, Own(Body.Outputs[Number].Value)});
    llvm::append_range(Inner.G.Effects, llvm::map_range(Body.Effects, Own));
  }

  const Node &Old;
  const Graph &Body;
  llvm::ArrayRef<Node *> Operands;
  std::vector<bool> Live;
  std::vector<Node *> Within;
  llvm::DenseMap<const Node *, Node *> Imported;
  Node New{.Kind = Op::Loop, .Body = std::make_shared<Graph>(Graph{Body.Name, Body.Loc})};
  Builder Inner{*New.Body};
};

} // namespace

void simplifyLoops(Graph &G) {
  if (llvm::none_of(G.Nodes, [](const auto &N) { return N->Kind == Op::Loop; }))
    return;
  eliminateDeadCode(G);
  llvm::DenseMap<const Node *, llvm::SmallVector<unsigned>> Used;
  for (const auto &N : G.Nodes)
    if (N->Kind == Op::Result)
      Used[N->Operands[0]].push_back(N->get<unsigned>());
  llvm::DenseMap<const Node *, std::vector<Node *>> Results;
  rewrite(G, [&](Builder &B, const Node &N, llvm::ArrayRef<Node *> Operands) -> Node * {
    if (N.Kind == Op::Result && N.Operands[0]->Kind == Op::Loop)
      return Results[N.Operands[0]][N.get<unsigned>()];
    if (N.Kind != Op::Loop)
      return nullptr;
    Results[&N] = LoopSimplifier(N, Operands).run(B, Used[&N]);
    return Operands[0]; // only the results read it
  });
  eliminateDeadCode(G);
}

} // namespace clinker
