// Appends nodes to a graph and works out their types. Callers pass valid operands: the front end
// has checked the user's, and the verifier catches the compiler's own mistakes.
#pragma once

#include "compiler/ir/Graph.h"

namespace clinker {

class Builder {
public:
  explicit Builder(Graph &G) : G(G) {}

  Graph &G;
  Location Loc; ///< given to each new node

  /// Appends the node, at Loc unless it has a location of its own.
  Node *add(Node N);
  /// Appends a node like `Like`, which may belong to another graph, on other operands.
  Node *clone(const Node &Like, llvm::ArrayRef<Node *> Operands);

  Node *input(std::string Name, TensorType Type, ParameterKind Kind = ParameterKind::tensor);
  Node *splat(TensorType Type, Scalar Value);
  Node *splat(TensorType Type, double Value);
  Node *constant(TensorType Type, Bytes Data);
  Node *constant(TensorType Type, llvm::ArrayRef<Scalar> Elements);
  /// `Value` is written over axesOf(Type.Sizes).
  Node *index(TensorType Type, Expr Value);

  /// The i64 value of `Value`, in which each of `Unknowns` stands for an integer tensor of the
  /// shape.
  Node *indexAt(const Shape &Sizes, Expr Value, llvm::ArrayRef<Expr> Unknowns,
                llvm::ArrayRef<Node *> Tensors);
  /// Any operator but the two casts.
  Node *elementwise(Fn F, llvm::ArrayRef<Node *> Operands);
  /// Always makes a node: a cast of an f16 value to f16 is what asks for it to be rounded.
  Node *cast(Node *X, DType To);
  Node *bitcast(Node *X, DType To);

  Node *reshape(Node *X, Shape Sizes);
  /// `Map` is written over axesOf(Sizes). An identity gives X itself.
  Node *view(Node *X, Shape Sizes, IndexMap Map, llvm::ArrayRef<Node *> Indices = {});
  /// `Map` is written over axesOf(Base's shape). Guards that are known to hold are dropped.
  Node *place(Node *X, Node *Base, IndexMap Map);
  /// Aligns X's axes with the last of `Sizes`; each is 1 or, at run time, equal to its partner.
  Node *broadcast(Node *X, Shape Sizes);
  /// Axis k of the result is axis Order[k] of X.
  Node *permute(Node *X, llvm::ArrayRef<unsigned> Order);
  /// Element k along the axis is X's Start + k * Step.
  Node *slice(Node *X, unsigned Axis, Expr Start, Expr Step, Expr Count);
  /// Base, with its element Start + k * Step along the axis replaced by X's k. Step is not 0.
  Node *insert(Node *X, Node *Base, unsigned Axis, Expr Start, int64_t Step = 1);
  Node *concat(llvm::ArrayRef<Node *> Parts, unsigned Axis);

  Node *reduce(Node *X, Reduction R);
  Node *scan(Node *X, Reducer How, unsigned Axis);
  Node *check(Node *X, Node *Ok, std::string Message);
  Node *result(Node *Of, unsigned Number);
  /// A view that changes nothing, as a node of its own.
  Node *same(Node *X);
};

/// Rebuilds G node by node. `Rule` gets each old node and the new values of its operands, and
/// returns the node's new value, or null to have it cloned. Inputs are cloned without asking. The
/// builder is at the old node's location, and a new value with no name takes the old one's.
void rewrite(Graph &G,
             llvm::function_ref<Node *(Builder &, const Node &, llvm::ArrayRef<Node *>)> Rule);

/// The map of a View, a Place or a Reshape.
IndexMap mapOf(const Node &N);

} // namespace clinker
