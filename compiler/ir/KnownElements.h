// Works out the elements of a small tensor that depends only on constants and sizes. This is how a
// shape that was computed with tensor operators, as ONNX does it, becomes size expressions again.
#pragma once

#include "compiler/ir/Graph.h"

namespace clinker {

struct KnownElements {
  /// In row-major order, each a fixed value or an integer that depends on run-time sizes. There
  /// are none unless all are known.
  std::optional<std::vector<std::variant<Scalar, Expr>>> Values;
  /// The input whose values it would take to go on, if that is why there are none.
  const Node *Needed = nullptr;
};

/// `Varies` says which nodes hold other values than their operands give, as a loop's carried ones
/// do. Sizes pass only through i64 and bool, unless the tensor `IsShape`: the other dtypes may wrap
/// or round them, which those of 32 bits or more do to no sensible shape.
KnownElements knownElements(const Node &N, bool IsShape = false,
                            llvm::function_ref<bool(const Node *)> Varies = {});

/// Whether every bit of a tensor is 0 at first sight.
bool isAllZeros(const Node &N);

/// The operator by which a Sum, Product, Max or Min goes on.
inline Fn operatorOf(Reducer How) {
  return std::array{Fn::Add, Fn::Mul, Fn::Max, Fn::Min}[static_cast<size_t>(How)];
}

} // namespace clinker
