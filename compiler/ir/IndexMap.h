// Shapes, and the maps from one tensor's index to another's. Every view is such a map.
#pragma once

#include "compiler/ir/Expr.h"

namespace clinker {

using Shape = llvm::SmallVector<Expr, 4>;
using Index = llvm::SmallVector<Expr, 4>;

/// "[N, 4096]"
std::string shapeText(llvm::ArrayRef<Expr> Sizes);
/// The variables i0, i1, ... that range over a shape, or those of another prefix.
Index axesOf(llvm::ArrayRef<Expr> Sizes, llvm::StringRef Prefix = "i");
/// The row-major offset of an index, and its inverse.
Expr flatten(llvm::ArrayRef<Expr> At, llvm::ArrayRef<Expr> Sizes);
Index unflatten(Expr Offset, llvm::ArrayRef<Expr> Sizes);

/// Written over axesOf(the shape that it ranges over).
struct IndexMap {
  /// The index into the other tensor, which is in range wherever all guards hold.
  Index Results;
  /// Each holds where it is >= 0.
  Index Guards = {};
  /// Variables that stand for the values of a node's index tensors, one for each.
  Index Lookups = {};

  bool operator==(const IndexMap &) const = default;
};

} // namespace clinker
