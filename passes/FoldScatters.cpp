// Turns x + scatter(0, ...) into scatter(x, ...), which spares two passes over the target. The
// gradient of a lookup has that form wherever it is added to another.

#include "compiler/ir/Builder.h"
#include "passes/Passes.h"
#include "passes/Queries.h"

namespace clinker {

void foldScatters(Graph &G) {
  std::vector<unsigned> Uses = countUses(G);
  auto AddsToZeros = [&](const Node &N) {
    if (N.Kind != Op::Scatter || N.get<Reduction>().How != Reducer::Sum || Uses[N.Id] != 1)
      return false;
    return splatValue(*N.Operands[0]) && splatValue(*N.Operands[0])->is(0);
  };
  rewrite(G, [&](Builder &B, const Node &N, llvm::ArrayRef<Node *> Operands) -> Node * {
    for (unsigned Side : {0, 1})
      if (N.is(Fn::Add) && AddsToZeros(*N.Operands[Side])) {
        const Node &Old = *Operands[Side];
        return B.clone(Old, {Operands[1 - Side], Old.Operands[1], Old.Operands[2]});
      }
    return nullptr;
  });
  eliminateDeadCode(G);
}

} // namespace clinker
