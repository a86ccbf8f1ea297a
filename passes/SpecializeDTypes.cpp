// Makes f16 and bf16 pure storage types. Afterwards only inputs, constants, splats, the movement of
// such values and casts have those dtypes, and all arithmetic is f32.
//
// The new value of a 16-bit node is either 16-bit, and so exact, or an f32 that was never rounded.
// A value is rounded by a cast, by a bitcast, or by being an output, and then all its uses see
// that. So is what comes of a product and is then padded or cut: it has to go through memory.

#include "compiler/ir/Builder.h"
#include "passes/Passes.h"
#include "passes/Products.h"
#include "passes/Queries.h"

#include "llvm/ADT/STLExtras.h"

namespace clinker {

/// The operands whose elements a node passes on unchanged.
static llvm::ArrayRef<Node *> movedOperands(const Node &N) {
  llvm::ArrayRef<Node *> Operands = N.Operands;
  switch (N.Kind) {
  case Op::Reshape:
  case Op::View:
  case Op::Check:
    return Operands.take_front();
  case Op::Place:
    return Operands;
  default:
    return {};
  }
}

/// Marks the values that come of a product, and that a pad, a slice or a window reads.
static void markCutProducts(const Graph &G, std::vector<bool> &Stored) {
  std::vector<bool> OfProduct(G.Nodes.size());
  for (const auto &N : G.Nodes) {
    if (N->Operands.empty() || !is_storage_float(N->dtype()))
      continue;
    const Node *X = N->Operands[0];
    bool Cuts = N->Kind == Op::Place || (isPlainView(*N) && N->Type.count() != X->Type.count() &&
                                         !broadcasts(N->get<IndexMap>().Results, N->shape()));
    bool Follows = N->Kind == Op::Elementwise || !movedOperands(*N).empty();
    if (Cuts && OfProduct[X->Id])
      Stored[X->Id] = true;
    else if (Follows)
      OfProduct[N->Id] = llvm::any_of(N->Operands, [&](const Node *Y) { return OfProduct[Y->Id]; });
    else
      OfProduct[N->Id] = Product::of(*N).has_value();
  }
}

/// By Id: whether something reads the node's very bits.
static std::vector<bool> findStored(const Graph &G) {
  std::vector<bool> Stored(G.Nodes.size());
  markCutProducts(G, Stored);
  for (const Output &Out : G.Outputs)
    Stored[Out.Value->Id] = true;
  for (const auto &N : llvm::reverse(G.Nodes)) {
    if (N->is(Fn::Bitcast) || N->Body || N->Kind == Op::Update)
      for (const Node *Operand : N->Operands)
        Stored[Operand->Id] = true;
    if (Stored[N->Id])
      for (const Node *Operand : movedOperands(*N))
        Stored[Operand->Id] = true;
  }
  return Stored;
}

static Node *convert(Builder &B, Node *X, DType To) {
  if (X->dtype() == To)
    return X;
  if (const Scalar *Value = splatValue(*X))
    return B.splat({To, X->shape()}, Value->convertedTo(To));
  return B.cast(X, To);
}

static Node *widen(Builder &B, Node *X) { return convert(B, X, computedAs(X->dtype())); }

static Node *cloneAs(Builder &B, const Node &N, DType Type, llvm::ArrayRef<Node *> Operands) {
  Node *Copy = B.clone(N, Operands);
  Copy->Type.Element = Type;
  return Copy;
}

static Node *computeWide(Builder &B, const Node &N, llvm::ArrayRef<Node *> Operands) {
  llvm::SmallVector<Node *, 3> Wide;
  for (Node *Operand : Operands)
    Wide.push_back(widen(B, Operand));
  return cloneAs(B, N, computedAs(N.dtype()), Wide);
}

static Node *specialize(Builder &B, const Node &N, llvm::ArrayRef<Node *> Operands) {
  if (N.Kind == Op::Constant || N.Kind == Op::Result || N.Kind == Op::Update || N.Body ||
      N.is(Fn::Bitcast))
    return B.clone(N, Operands);
  if (const Scalar *Value = splatValue(N)) {
    bool Exact = Value->convertedTo(N.dtype()).bits() == Value->bits();
    return cloneAs(B, N, Exact ? N.dtype() : computedAs(N.dtype()), {});
  }
  if (N.is(Fn::Cast)) {
    Node *X = Operands[0];
    return X->dtype() == N.dtype() ? X : convert(B, widen(B, X), N.dtype());
  }
  size_t Moved = movedOperands(N).size();
  if (Moved > 0 && Operands[0]->dtype() == Operands[Moved - 1]->dtype())
    return cloneAs(B, N, Operands[0]->dtype(), Operands);
  return computeWide(B, N, Operands);
}

void specializeDTypes(Graph &G) {
  std::vector<bool> Stored = findStored(G);
  rewrite(G, [&](Builder &B, const Node &N, llvm::ArrayRef<Node *> Operands) {
    Node *Value = specialize(B, N, Operands);
    return Stored[N.Id] ? convert(B, Value, N.dtype()) : Value;
  });
}

} // namespace clinker
