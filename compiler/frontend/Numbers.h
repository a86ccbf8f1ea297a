// Operators on values. Numbers, sizes, strings and lists are worked out while the graph is built;
// anything with a tensor in it becomes nodes.
#pragma once

#include "compiler/frontend/Context.h"

namespace clinker::frontend {

/// An elementwise operator; a list among its operands stands for a tensor.
llvm::Expected<Value> applyElementwise(Context &C, Fn F, llvm::ArrayRef<Value> Operands);
/// A binary operator as it is written: as above, but `+` joins lists and strings, `*` repeats them,
/// and `==` compares any two values.
llvm::Expected<Value> applyOperator(Context &C, Fn F, const Value &Left, const Value &Right);
/// `Item in Container`
llvm::Expected<Value> contains(Context &C, const Value &Container, const Value &Item);

/// An expression that is >= 0 exactly where a bool or a Condition holds.
Expr marginOf(const Value &Truth);
/// `not` of a bool or a Condition.
Value negated(const Value &Truth);

} // namespace clinker::frontend
