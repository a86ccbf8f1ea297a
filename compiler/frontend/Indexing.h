// Subscripts, read and assigned to, with NumPy's meaning for tensors and Python's for lists.
#pragma once

#include "compiler/frontend/Context.h"

namespace clinker::frontend {

/// Base[Indices...]
llvm::Expected<Value> subscript(Context &C, const Value &Base, llvm::ArrayRef<Value> Indices);
/// What Base is after Base[Indices...] = New.
llvm::Expected<Value> updated(Context &C, const Value &Base, llvm::ArrayRef<Value> Indices,
                              const Value &New);

struct CheckedPositions {
  Node *At;
  Node *InRange = nullptr; ///< null where all are known to be

  /// Ready for a Scatter: i64, and -1 for one that is out of range.
  Node *keys(Builder &B) const;
};

/// An integer tensor or list as positions along an axis of `Extent`, ready for a View: negative
/// ones are wrapped if `Wraps`, and one out of range is reported and clamped.
llvm::Expected<CheckedPositions> checkedPositions(Context &C, const Value &Given, Expr Extent,
                                                  bool Wraps);
/// Gives the map one more index tensor, and returns the variable that stands for its values.
Expr addLookup(IndexMap &Map, Expr Extent);

} // namespace clinker::frontend
