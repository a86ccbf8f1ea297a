// Merges nodes that apply the same operation to the same operands. Besides saving work, this is
// what lets form-fma see that a product which is written twice has two uses.

#include "compiler/ir/Builder.h"
#include "passes/Passes.h"
#include "passes/Queries.h"

#include "llvm/ADT/STLExtras.h"

#include <unordered_map>

namespace clinker {
namespace {

using OperandList = llvm::SmallVector<Node *, 3>;

OperandList inStandardOrder(const Node &N, llvm::ArrayRef<Node *> Operands) {
  OperandList Ordered(Operands);
  static constexpr Fn Commutative[] = {Fn::Add, Fn::Mul, Fn::Eq, Fn::Ne, Fn::And, Fn::Or, Fn::Xor};
  if (N.Kind == Op::Elementwise && llvm::is_contained(Commutative, N.get<Fn>()))
    llvm::sort(Ordered, [](const Node *A, const Node *B) { return A->Id < B->Id; });
  return Ordered;
}

} // namespace

void eliminateCommonSubexpressions(Graph &G) {
  std::unordered_multimap<size_t, Node *> Seen;
  rewrite(G, [&](Builder &B, const Node &N, llvm::ArrayRef<Node *> Operands) {
    OperandList Ordered = inStandardOrder(N, Operands);
    size_t Hash = llvm::hash_combine(hashOfOperation(N), llvm::ArrayRef(Ordered));
    for (auto [Unused, Earlier] : llvm::make_range(Seen.equal_range(Hash)))
      if (sameOperation(*Earlier, N) && inStandardOrder(N, Earlier->Operands) == Ordered)
        return Earlier;
    return Seen.emplace(Hash, B.clone(N, Operands))->second;
  });
}

} // namespace clinker
