// Merges nodes that apply the same operation to the same operands. Besides saving work, this is
// what lets form-fma see that a product which is written twice has two uses.

#include "compiler/ir/Builder.h"
#include "passes/Passes.h"

#include "llvm/ADT/STLExtras.h"

#include <unordered_map>

namespace clinker {
namespace {

/// Larger constants are weights, which are not worth reading to find that they differ.
constexpr size_t MostComparedBytes = 4096;

using OperandList = llvm::SmallVector<Node *, 3>;

OperandList inStandardOrder(const Node &N, llvm::ArrayRef<Node *> Operands) {
  OperandList Ordered(Operands);
  static constexpr Fn Commutative[] = {Fn::Add, Fn::Mul, Fn::Eq, Fn::Ne, Fn::And, Fn::Or, Fn::Xor};
  if (N.Kind == Op::Elementwise && llvm::is_contained(Commutative, N.get<Fn>()))
    llvm::sort(Ordered, [](const Node *A, const Node *B) { return A->Id < B->Id; });
  return Ordered;
}

struct AttributeHash {
  using Hash = llvm::hash_code;
  Hash operator()(std::monostate) const { return 0; }
  Hash operator()(const Scalar &Value) const { return llvm::hash_value(Value.bits()); }
  Hash operator()(const IndexMap &Map) const {
    return llvm::hash_combine(llvm::ArrayRef(Map.Results), llvm::ArrayRef(Map.Guards));
  }
  Hash operator()(const Reduction &R) const {
    return llvm::hash_combine(R.How, llvm::ArrayRef(R.Axes));
  }
  Hash operator()(const Bytes &Data) const {
    if (Data.view.size() > MostComparedBytes)
      return llvm::hash_value(Data.view.data());
    return llvm::hash_combine_range(Data.view.begin(), Data.view.end());
  }
  template <typename T> Hash operator()(const T &Value) const { return llvm::hash_combine(Value); }
};

template <typename T> bool same(const T &A, const T &B) { return A == B; }

bool same(const Bytes &A, const Bytes &B) {
  return A.view.data() == B.view.data() ||
         (A.view.size() <= MostComparedBytes && std::ranges::equal(A.view, B.view));
}

bool sameOperation(const Node &A, const Node &B) {
  if (A.Kind != B.Kind || A.Type != B.Type || A.Body != B.Body || A.Attr.index() != B.Attr.index())
    return false;
  return std::visit([&]<typename T>(const T &Value) { return same(Value, B.get<T>()); }, A.Attr);
}

} // namespace

void eliminateCommonSubexpressions(Graph &G) {
  std::unordered_multimap<size_t, Node *> Seen;
  rewrite(G, [&](Builder &B, const Node &N, llvm::ArrayRef<Node *> Operands) {
    OperandList Ordered = inStandardOrder(N, Operands);
    size_t Hash = llvm::hash_combine(N.Kind, N.dtype(), llvm::ArrayRef(N.shape()), N.Body.get(),
                                     llvm::ArrayRef(Ordered), std::visit(AttributeHash(), N.Attr));
    for (auto [Unused, Earlier] : llvm::make_range(Seen.equal_range(Hash)))
      if (sameOperation(*Earlier, N) && inStandardOrder(N, Earlier->Operands) == Ordered)
        return Earlier;
    return Seen.emplace(Hash, B.clone(N, Operands))->second;
  });
}

} // namespace clinker
