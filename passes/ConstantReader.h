// Reads the elements of a value that is known at compile time, in row-major order.
#pragma once

#include "compiler/ir/Graph.h"

namespace clinker {

class ConstantReader {
public:
  /// Of a Constant, or of a plain View of one with fixed sizes and offsets; else nothing.
  static std::optional<ConstantReader> of(const Node &N);

  /// The Constant that is read.
  const Node &source() const { return *Source; }
  /// The elements, without a copy, where they lie in order.
  std::optional<Bytes> contiguous() const;
  /// A dense copy of the elements, which uses the reader up.
  Bytes copy();
  Scalar next();

private:
  struct Axis {
    const Atom *Variable;
    int64_t Size;
    int64_t Stride = 0;
    int64_t Pitch = 0; ///< its stride in a dense copy
    int64_t Position = 0;
  };

  ConstantReader(const Node &Source, llvm::ArrayRef<Expr> Sizes, Expr Offset);
  int64_t evaluate(Expr E) const;
  int64_t nextOffset();
  Axis takeAxis(const Axis *Wanted);
  template <size_t Width> void copyElements(std::byte *To);

  const Node *Source;
  int64_t Count = 1;
  llvm::SmallVector<Axis, 4> Axes; ///< innermost first, without those of size 1
  int64_t Strided;                 ///< the part of the next offset that the strides give
  Expr Rest;                       ///< and the part that must be evaluated
};

} // namespace clinker
