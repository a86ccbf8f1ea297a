// Joins a product with the sum or difference that is its only use. A product with several uses is
// left alone, so that it has the same bits at each: x * s - max(x * s) must be 0 at the maximum.
//
// Precondition: cse and dce have run, so that the uses counted here are the real ones.

#include "compiler/ir/Builder.h"
#include "passes/Passes.h"
#include "passes/Queries.h"

namespace clinker {

static Node *negate(Builder &B, Node *X) {
  if (const Scalar *Value = splatValue(*X))
    return B.splat(X->Type, -Value->real());
  return X->is(Fn::Neg) ? X->Operands[0] : B.elementwise(Fn::Neg, X);
}

/// `Side` is the operand of N, an Add or a Sub, that is the product.
static Node *join(Builder &B, const Node &N, llvm::ArrayRef<Node *> Operands, unsigned Side) {
  Node *Left = Operands[Side]->Operands[0], *Right = Operands[Side]->Operands[1];
  Node *Addend = Operands[1 - Side];
  if (N.is(Fn::Sub)) {
    Node *&Factor = splatValue(*Right) ? Right : Left;
    Node *&Negated = Side == 0 ? Addend : Factor;
    Negated = negate(B, Negated);
  }
  return B.elementwise(Fn::Fma, {Left, Right, Addend});
}

void formFma(Graph &G) {
  std::vector<unsigned> Uses = countUses(G);
  rewrite(G, [&](Builder &B, const Node &N, llvm::ArrayRef<Node *> Operands) -> Node * {
    if (!is_float(N.dtype()) || !(N.is(Fn::Add) || N.is(Fn::Sub)))
      return nullptr;
    for (unsigned Side : {0, 1})
      if (N.Operands[Side]->is(Fn::Mul) && Uses[N.Operands[Side]->Id] == 1)
        return join(B, N, Operands, Side);
    return nullptr;
  });
  eliminateDeadCode(G);
}

} // namespace clinker
