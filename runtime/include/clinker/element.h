// The host type of each dtype.
#pragma once

#include "dtype.h"
#include "half.h"

#include <tuple>
#include <type_traits>
#include <utility>

namespace clinker {

/// In the order of DType.
using ElementTypes =
    std::tuple<bool, std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t,
               std::uint16_t, std::uint32_t, std::uint64_t, Half, BFloat16, float, double>;

namespace detail {
template <typename T, std::size_t Index = 0> constexpr DType find_dtype() {
  static_assert(Index < std::tuple_size_v<ElementTypes>, "no dtype has this element type");
  if constexpr (std::is_same_v<T, std::tuple_element_t<Index, ElementTypes>>)
    return static_cast<DType>(Index);
  else
    return find_dtype<T, Index + 1>();
}
} // namespace detail

template <typename T> inline constexpr DType dtype_of = detail::find_dtype<T>();

/// Calls `visitor` with a zero of a dtype's host type.
template <typename Visitor> void visit_dtype(DType dtype, Visitor &&visitor) {
  std::apply(
      [&](auto... zeros) { ((dtype == dtype_of<decltype(zeros)> ? visitor(zeros) : void()), ...); },
      ElementTypes{});
}

} // namespace clinker
