// Builds a Scatter and its opposite, and the keys that both take. Graph.h says what they mean.
#pragma once

#include "compiler/ir/Builder.h"

namespace clinker {

/// The sizes along `Axes`, and those along the other axes.
std::pair<Shape, Shape> partSizes(const Shape &Sizes, llvm::ArrayRef<unsigned> Axes);
/// The index that is at row-major position `Key` along `Axes`, and at `Others` along the rest.
Index keyedIndex(const Shape &Sizes, llvm::ArrayRef<unsigned> Axes, Expr Key, Index Others);

/// Keys * Extent + Positions, as i64. `Keys` is null before the first axis.
Node *extendKeys(Builder &B, Node *Keys, Node *Positions, Expr Extent);
/// Where the keys pick an element.
Node *picksElement(Builder &B, Node *Keys);

/// Where each row has one update, nothing can collide, and this is a comparison that fuses.
Node *scatter(Builder &B, Node *Base, Node *Updates, Node *Keys, const Reduction &R);
/// X at each key along `Axes`, and along the rest at `Others`, which are written over the keys'
/// axes; `Otherwise` for a negative key.
Node *gatherOr(Builder &B, Node *X, llvm::ArrayRef<unsigned> Axes, Node *Keys, const Index &Others,
               Node *Otherwise);

} // namespace clinker
