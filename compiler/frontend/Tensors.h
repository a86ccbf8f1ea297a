// Makes tensors of values: dtype promotion, literals that adapt, and broadcasting.
#pragma once

#include "compiler/frontend/Context.h"

namespace clinker::frontend {

/// The dtype in which the values meet. Lists count as their items.
llvm::Expected<DType> commonDType(const Context &C, llvm::ArrayRef<Value> Values);

/// The value at its own dtype, or for a number or a list at the default one.
llvm::Expected<Node *> toTensor(Context &C, const Value &V);
/// The value at `Type`. A number that does not fit is an error; a tensor is cast if need be.
llvm::Expected<Node *> toTensor(Context &C, const Value &V, DType Type);
/// The same, then stretched to `Sizes`.
llvm::Expected<Node *> toTensor(Context &C, const Value &V, DType Type, const Shape &Sizes);

/// The shape that both stretch to. Sizes that may differ at run time are required to agree.
llvm::Expected<Shape> broadcastShapes(Context &C, const Shape &A, const Shape &B);
/// Whether the two are the same shape: a bool or a Condition.
Value sameShape(const Shape &A, const Shape &B);

/// The operator on tensors, with its operands promoted and broadcast.
llvm::Expected<Node *> applyToTensors(Context &C, Fn F, llvm::ArrayRef<Value> Operands);

} // namespace clinker::frontend
