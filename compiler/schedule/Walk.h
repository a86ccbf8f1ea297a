// A way through some axes in steps of one vector, with the lanes along the last axis.
#pragma once

#include "compiler/schedule/Nest.h"

namespace clinker {

struct Walk {
  Index Axes;
  unsigned Lanes = 1;
  bool Whole = true; ///< the last axis is a whole number of vectors

  Expr innerExtent() const { return Axes.empty() ? 1 : extentOf(Axes.back()); }
  void useLanes(unsigned Count) {
    Lanes = Axes.empty() ? 1 : Count;
    Whole = mod(innerExtent(), Lanes) == 0;
  }
  /// The outer axes, and the vectors along the last.
  Shape grid() const {
    Shape Sizes = extentsOf(Axes);
    if (!Sizes.empty())
      Sizes.back() = Whole ? floorDiv(Sizes.back(), Lanes) : ceilDiv(Sizes.back(), Lanes);
    return Sizes;
  }
  Expr count() const { return product(grid()); }

  /// The value of each axis at a step, which must be less than the count.
  Index at(Expr Step, Expr Lane) const {
    Index Point = unflatten(Step, grid());
    if (!Point.empty())
      Point.back() = Point.back() * Lanes + Lane;
    return Point;
  }
  Index at(Expr Step) const { return at(Step, laneVariable(Lanes)); }
  /// Holds for the lanes of a step that are inside the last axis.
  Expr laneGuard(Expr Step, Expr Lane) const {
    return Whole ? Expr(0) : innerExtent() - 1 - at(Step, Lane).back();
  }
};

/// Moves to the end the axis along which the fewest bytes are scattered, and returns those bytes.
double putContiguousAxisLast(Index &Axes, llvm::ArrayRef<const Term *> Accesses);

} // namespace clinker
