// Scales the result of a 16-bit product, where the source scales a factor by a fixed number, as
// exported attention does to its queries and keys. The factor is then read as it lies in memory.
// The sum is f32, whose range no product of f16 values leaves.
//
// Precondition: dtypes are specialized, and constants and views are folded.

#include "compiler/ir/Builder.h"
#include "passes/Passes.h"
#include "passes/Products.h"
#include "passes/Queries.h"

#include <cmath>

namespace clinker {

/// The f16 value and the number, where a node is their product rounded to f16.
static std::optional<std::pair<Node *, double>> asScaled(const Node &N) {
  if (N.dtype() != DType::f16 || !N.is(Fn::Cast) || !N.Operands[0]->is(Fn::Mul))
    return std::nullopt;
  for (llvm::ArrayRef<Node *> Both = N.Operands[0]->Operands; unsigned Side : {0, 1})
    if (const Scalar *Scale = splatValue(*Both[1 - Side]);
        Scale && std::isnormal(Scale->real()) && isWidening(*Both[Side]) &&
        Both[Side]->Operands[0]->dtype() == DType::f16)
      return std::pair(Both[Side]->Operands[0], Scale->real());
  return std::nullopt;
}

void hoistScales(Graph &G) {
  bool Changed = false;
  rewrite(G, [&](Builder &B, const Node &N, llvm::ArrayRef<Node *> Operands) -> Node * {
    if (N.Kind != Op::Reduce || !Operands[0]->is(Fn::Mul))
      return nullptr;
    Node *Sum = B.clone(N, Operands);
    std::optional<Product> P = Product::of(*Sum);
    if (!P || P->Factors[0]->dtype() != DType::f16 || P->Factors[1]->dtype() != DType::f16)
      return Sum;
    llvm::SmallVector<Node *, 3> Factors = Operands[0]->Operands;
    llvm::SmallVector<double, 2> Scales;
    for (auto [Side, Factor] : llvm::enumerate(Factors))
      if (auto Scaled = asScaled(*P->sourceOf(Side))) {
        Factor = B.cast(B.view(Scaled->first, Factor->shape(), {P->indexOf(Side)}), DType::f32);
        Scales.push_back(Scaled->second);
      }
    if (Scales.empty())
      return Sum;
    Changed = true;
    Sum = B.clone(N, B.elementwise(Fn::Mul, Factors));
    for (double Scale : Scales)
      Sum = B.elementwise(Fn::Mul, {Sum, B.splat(N.Type, Scale)});
    return Sum;
  });
  if (Changed) {
    foldViews(G);
    eliminateDeadCode(G);
  }
}

} // namespace clinker
