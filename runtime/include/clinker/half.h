// The host's types for f16 and bf16: 16 bits that convert to and from wider floats.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

namespace clinker {

/// An IEEE 754 float of 16 bits. It has no arithmetic of its own.
template <int FractionBits> struct ShortFloat {
  std::uint16_t bits;

  ShortFloat() = default;

  /// Rounds to the nearest, and a tie to even.
  constexpr ShortFloat(double value) : bits(0) {
    const auto wide = std::bit_cast<std::uint64_t>(value);
    bits = static_cast<std::uint16_t>((wide >> 63 << 15) | round_magnitude(wide << 1 >> 1));
  }

  constexpr operator float() const {
    constexpr int widening = 23 - FractionBits;
    constexpr float rebias = std::bit_cast<float>(std::uint32_t{254 - bias} << 23);
    const std::uint32_t magnitude = bits & 0x7fffU;
    const float value = magnitude >= infinity
                            ? std::bit_cast<float>(magnitude << widening | 0x7f800000U)
                            : std::bit_cast<float>(magnitude << widening) * rebias;
    return bits >> 15 ? -value : value;
  }

private:
  static constexpr int bias = (1 << (14 - FractionBits)) - 1;
  static constexpr std::uint64_t infinity = 0x7fff >> FractionBits << FractionBits;

  static constexpr std::uint64_t round_magnitude(std::uint64_t wide) {
    constexpr std::uint64_t one = 1;
    if (wide > std::uint64_t{0x7ff} << 52)
      return infinity | one << (FractionBits - 1);
    const int exponent = static_cast<int>(wide >> 52) - 1023 + bias;
    const int dropped = 52 - FractionBits + std::max(1 - exponent, 0);
    if (dropped > 53)
      return 0;
    const std::uint64_t fraction = (wide & ((one << 52) - 1)) | one << 52;
    const std::uint64_t below_tie = (one << (dropped - 1)) - 1;
    const std::uint64_t rounded = (fraction + below_tie + (fraction >> dropped & 1)) >> dropped;
    const auto steps = static_cast<std::uint64_t>(std::max(exponent - 1, 0));
    return std::min((steps << FractionBits) + rounded, infinity);
  }
};

using Half = ShortFloat<10>;
using BFloat16 = ShortFloat<7>;

} // namespace clinker
