// Small questions about nodes that several passes ask.
#pragma once

#include "compiler/ir/Graph.h"

namespace clinker {

/// By Id: how often each node is an operand, an output or an effect.
std::vector<unsigned> countUses(const Graph &G);

/// Whether two nodes give the same from the same operands, and a hash that such nodes share.
bool sameOperation(const Node &A, const Node &B);
size_t hashOfOperation(const Node &N);

/// The element of a Splat, and null for any other node.
inline const Scalar *splatValue(const Node &N) {
  return N.Kind == Op::Splat ? &N.get<Scalar>() : nullptr;
}

/// In memory before any kernel runs.
inline bool isLeaf(const Node &N) { return N.Kind == Op::Input || N.Kind == Op::Constant; }
/// Computed from nothing.
inline bool isFree(const Node &N) { return N.Kind == Op::Splat || N.Kind == Op::Index; }

/// How a kernel or a loop's body is given the node's value.
inline ParameterKind passedAs(const Node &N) {
  return N.Kind == Op::Input ? N.get<ParameterKind>() : ParameterKind::tensor;
}

/// A View that is no gather.
inline bool isPlainView(const Node &N) { return N.Kind == Op::View && N.Operands.size() == 1; }

/// A cast of f16 or bf16 to f32.
inline bool isWidening(const Node &N) {
  return N.is(Fn::Cast) && N.dtype() == DType::f32 && is_storage_float(N.Operands[0]->dtype());
}

/// Whether any of the expressions uses the variable.
bool anyUses(llvm::ArrayRef<Expr> List, Expr Variable);

/// Whether a map over `Sizes` reads the same element all along some axis.
bool broadcasts(llvm::ArrayRef<Expr> Results, llvm::ArrayRef<Expr> Sizes);

/// What a Sum, Product, Max or Min of no elements gives.
Scalar identityOf(Reducer How, DType Type);

} // namespace clinker
