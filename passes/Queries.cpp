#include "passes/Queries.h"

#include "llvm/ADT/STLExtras.h"

#include <limits>

namespace clinker {

std::vector<unsigned> countUses(const Graph &G) {
  std::vector<unsigned> Uses(G.Nodes.size());
  for (const auto &N : G.Nodes)
    for (const Node *Operand : N->Operands)
      ++Uses[Operand->Id];
  for (const Output &Out : G.Outputs)
    ++Uses[Out.Value->Id];
  for (const Node *Effect : G.Effects)
    ++Uses[Effect->Id];
  return Uses;
}

bool anyUses(llvm::ArrayRef<Expr> List, Expr Variable) {
  return llvm::any_of(List, [&](Expr E) { return E.uses(Variable); });
}

bool broadcasts(llvm::ArrayRef<Expr> Results, llvm::ArrayRef<Expr> Sizes) {
  return llvm::any_of(axesOf(Sizes),
                      [&](Expr Axis) { return Axis != 0 && !anyUses(Results, Axis); });
}

Scalar identityOf(Reducer How, DType Type) {
  // An infinity saturates to the end of an integer's range.
  constexpr double Infinity = std::numeric_limits<double>::infinity();
  if (How == Reducer::Max && Type != DType::boolean)
    return Scalar::fromFloat(Type, -Infinity);
  if (How == Reducer::Min)
    return Scalar::fromFloat(Type, Infinity);
  return Scalar::fromInteger(Type, How == Reducer::Product ? 1 : 0);
}

} // namespace clinker
