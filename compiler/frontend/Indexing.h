// Subscripts, read and assigned to, with NumPy's meaning for tensors and Python's for lists.
#pragma once

#include "compiler/frontend/Context.h"

namespace clinker::frontend {

/// Base[Indices...]
llvm::Expected<Value> subscript(Context &C, const Value &Base, llvm::ArrayRef<Value> Indices);
/// What Base is after Base[Indices...] = New.
llvm::Expected<Value> updated(Context &C, const Value &Base, llvm::ArrayRef<Value> Indices,
                              const Value &New);

/// Gives the map one more index tensor, and returns the variable that stands for its values.
Expr addLookup(IndexMap &Map, Expr Extent);

} // namespace clinker::frontend
