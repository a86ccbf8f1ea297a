// Removes the nodes that no output or effect needs, and the effects that can no longer report a
// fault. Inputs stay, as they are the graph's signature.

#include "compiler/ir/Loop.h"
#include "passes/Passes.h"

#include "llvm/ADT/STLExtras.h"

namespace clinker {

static void dropIdleEffects(Graph &G) {
  std::vector<bool> MayFault(G.Nodes.size());
  for (const auto &N : G.Nodes)
    MayFault[N->Id] = N->Kind == Op::Check || N->Body ||
                      llvm::any_of(N->Operands, [&](const Node *X) { return MayFault[X->Id]; });
  std::vector<Node *> Kept;
  for (Node *Effect : G.Effects)
    if (MayFault[Effect->Id]) {
      Kept.push_back(Effect);
      MayFault[Effect->Id] = false; // once is enough
    }
  G.Effects = std::move(Kept);
}

void eliminateDeadCode(Graph &G) {
  dropIdleEffects(G);
  std::vector<bool> Live(G.Nodes.size());
  for (const Node *Root : llvm::concat<Node *>(G.Inputs, G.Effects))
    Live[Root->Id] = true;
  for (const Output &Out : G.Outputs)
    Live[Out.Value->Id] = true;
  for (const auto &N : llvm::reverse(G.Nodes)) {
    Live[N->Id] = Live[N->Id] || loopHasEffects(*N);
    if (Live[N->Id])
      for (const Node *Operand : N->Operands)
        Live[Operand->Id] = true;
  }
  llvm::erase_if(G.Nodes, [&](const auto &N) { return !Live[N->Id]; });
  for (auto [Id, N] : llvm::enumerate(G.Nodes))
    N->Id = Id;
}

} // namespace clinker
