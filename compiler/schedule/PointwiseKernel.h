// The pointwise kernel. Lanes run through the innermost axes of the output, and each work-item does
// a few vectors that share loads where any can.
#pragma once

#include "compiler/schedule/Planner.h"

namespace clinker {

struct PointwiseKernel {
  PointwiseKernel(Nest N, size_t Inner, unsigned Lanes, bool Whole);

  Nest N;
  size_t Inner; ///< how many axes the lanes run through
  unsigned Lanes;
  bool Whole;  ///< their elements are a whole number of vectors
  Expr Length; ///< the count of those elements
  /// The work is a grid: the outer axes, then the vectors. A work-item does `Copies` points that
  /// are `Period` apart in the grid's axes [From, To), taken as one.
  Shape Grid;
  unsigned Copies = 1;
  size_t From = 0, To = 0;
  Expr Period = 1;

  llvm::ArrayRef<Expr> outer() const { return llvm::ArrayRef(N.Rows).drop_back(Inner); }
  llvm::ArrayRef<Expr> inner() const { return llvm::ArrayRef(N.Rows).take_back(Inner); }
  void repeat(unsigned Count, size_t Axis, Expr Apart = 1);
  Stage stage(const TargetInfo &Target) const;
};

} // namespace clinker
