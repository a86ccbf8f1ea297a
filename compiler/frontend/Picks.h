// Turns the indices of a subscript into what they pick from each axis, wrapped and checked.
#pragma once

#include "compiler/frontend/Context.h"

namespace clinker::frontend {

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

/// What one index picks from one axis.
struct Pick {
  enum Kind : uint8_t {
    Range,    ///< Count elements, Step apart, from Start or from Positions, which is below Starts
    Position, ///< the element at Start; the axis goes
    Lookup,   ///< the elements at the values of Positions
    NewAxis,
    Nothing, ///< a `...` that stands for no axes, which still keeps index tensors apart
  } K;
  Expr Start = 0, Step = 1, Count = 1;
  CheckedPositions Positions = {};
  Expr Starts = 1;

  bool makesAxis() const { return K == Range || K == NewAxis; }
  bool moves() const { return K == Range && Positions.At; }
  bool isAdvanced() const { return K == Position || K == Lookup; }
};
using Picks = llvm::SmallVector<Pick, 4>;

llvm::Expected<Pick> pick(Context &C, const Value &Given, Expr Extent);
/// The axes that the indices leave out are picked whole.
llvm::Expected<Picks> pickAll(Context &C, Node *X, llvm::ArrayRef<Value> Indices);

} // namespace clinker::frontend
