// Changes a host tensor's dtype where its values allow that.
#include "runtime/format/memory.h"
#include "runtime/format/sizes.h"
#include "runtime/format/tensor_file.h"
#include "runtime/include/clinker/element.h"

#include <fmt/core.h>

#include <cmath>
#include <cstring>
#include <limits>

namespace clinker::format {
namespace {

/// Stores a value as a To, and says whether it fits.
template <typename To, typename From> bool narrow(From value, To &result) {
  if constexpr (std::is_integral_v<From> && std::is_integral_v<To>) {
    result = static_cast<To>(value);
    return static_cast<From>(result) == value && (result > To{}) == (value > 0);
  } else if constexpr (std::is_integral_v<To>) {
    const double end = std::ldexp(1.0, std::numeric_limits<To>::digits);
    if (!(value >= static_cast<double>(std::numeric_limits<To>::min()) && value < end))
      return false;
    result = static_cast<To>(value);
    return static_cast<double>(result) == value;
  } else if constexpr (std::is_integral_v<From>) {
    result = static_cast<To>(static_cast<double>(value));
    From back{};
    return narrow(static_cast<double>(result), back) && back == value;
  } else {
    result = static_cast<To>(value);
    return std::isfinite(static_cast<double>(result)) || !std::isfinite(value);
  }
}

/// The type that holds every value of T, and of its kind.
template <typename T>
using Widest =
    std::conditional_t<std::is_integral_v<T>,
                       std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>,
                       double>;

template <typename From, typename To> Bytes convert_elements(const HostTensor &tensor) {
  const std::size_t count = tensor.data.view.size() / sizeof(From);
  return make_bytes(count * sizeof(To), [&](std::span<std::byte> data) {
    for (std::size_t i = 0; i < count; ++i) {
      From stored;
      std::memcpy(&stored, &tensor.data.view[i * sizeof stored], sizeof stored);
      const auto value = static_cast<Widest<From>>(stored);
      To result{};
      if (!narrow(value, result))
        throw Error(fmt::format("the value {}{} does not fit {}", value,
                                tensor.shape.empty() ? "" : fmt::format(" at element {}", i),
                                name_of(dtype_of<To>)));
      std::memcpy(&data[i * sizeof result], &result, sizeof result);
    }
  });
}

} // namespace

bool is_convertible(DType from, DType to) {
  return from == to || from == DType::f64 || from == DType::i64 ||
         (from == DType::f32 && to == DType::bf16);
}

HostTensor convert(const HostTensor &tensor, DType to) {
  HostTensor result = tensor;
  result.dtype = to;
  if (to != tensor.dtype)
    visit_dtype(tensor.dtype, [&]<typename From>(From) {
      visit_dtype(to, [&]<typename To>(To) { result.data = convert_elements<From, To>(tensor); });
    });
  return result;
}

} // namespace clinker::format
