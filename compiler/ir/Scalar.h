// One element of any dtype, as the compiler holds and computes it.
#pragma once

#include "runtime/format/dtype.h"

#include <bit>
#include <string>

namespace clinker {

/// A float of any width is held as a double, and a bool or an integer as 64 bits (sign-extended
/// if it is signed). Equality is that of the bits.
class Scalar {
public:
  Scalar() = default;
  /// Converts as `astype` does: rounds, wraps, or truncates and saturates.
  static Scalar fromFloat(DType Type, double Value);
  static Scalar fromInteger(DType Type, int64_t Value);
  /// From and to the size_of(Type) bytes of an element in memory.
  static Scalar load(DType Type, const std::byte *Element);
  void store(std::byte *Element) const;
  Scalar convertedTo(DType To) const;

  DType dtype() const { return Type; }
  double real() const { return std::bit_cast<double>(Bits); }    ///< of a float
  int64_t integer() const { return static_cast<int64_t>(Bits); } ///< of a bool or an integer
  uint64_t bits() const { return Bits; }
  /// Whether it is numerically that value, whatever its dtype.
  bool is(double Value) const;
  /// The shortest text that reads back to it: "true", "-3", "0.04", "1.0", "inf", "nan".
  std::string str() const;
  bool operator==(const Scalar &) const = default;

private:
  Scalar(DType Type, uint64_t Bits) : Type(Type), Bits(Bits) {}
  DType Type = DType::f32;
  uint64_t Bits = 0;
};

} // namespace clinker
