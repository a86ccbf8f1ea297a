#include "passes/Queries.h"

#include "llvm/ADT/STLExtras.h"

#include <limits>

namespace clinker {
namespace {

/// Larger constants are weights, which are not worth reading to find that they differ.
constexpr size_t MostComparedBytes = 4096;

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

} // namespace

bool sameOperation(const Node &A, const Node &B) {
  if (A.Kind != B.Kind || A.Type != B.Type || A.Body != B.Body || A.Attr.index() != B.Attr.index())
    return false;
  return std::visit([&]<typename T>(const T &Value) { return same(Value, B.get<T>()); }, A.Attr);
}

size_t hashOfOperation(const Node &N) {
  return llvm::hash_combine(N.Kind, N.dtype(), llvm::ArrayRef(N.shape()), N.Body.get(),
                            std::visit(AttributeHash(), N.Attr));
}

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
