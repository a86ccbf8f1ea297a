#include "runtime/format/tensors/difference.h"

#include "runtime/format/files.h"
#include "runtime/include/clinker/element.h"

#include <algorithm>
#include <cmath>

namespace clinker::format {
namespace {

template <typename T> std::span<const T> elements_of(const HostTensor &tensor) {
  return {reinterpret_cast<const T *>(tensor.data.view.data()),
          tensor.data.view.size() / sizeof(T)};
}

/// The mean magnitude of the finite elements. An error of that order may land on one that is near
/// 0.
template <typename T> double typical_of(std::span<const T> elements) {
  const double share = 1 / static_cast<double>(elements.size());
  double mean = 0;
  for (const T element : elements)
    if (const auto x = static_cast<double>(element); std::isfinite(x))
      mean += std::fabs(x) * share;
  return mean;
}

template <typename T>
Difference compare(std::span<const T> got, std::span<const T> wanted, double tolerance) {
  const double typical = typical_of(wanted);
  const auto agree = [&](T a, T b) {
    if constexpr (std::is_integral_v<T>) {
      return a == b;
    } else {
      const auto x = static_cast<double>(a), y = static_cast<double>(b);
      if (!std::isfinite(x) || !std::isfinite(y))
        return x == y || (std::isnan(x) && std::isnan(y));
      return std::fabs(x - y) <= tolerance * (std::fabs(y) + typical);
    }
  };
  Difference found;
  for (std::size_t i = 0; i < wanted.size(); ++i)
    if (!agree(got[i], wanted[i]) && found.count++ == 0)
      found.first = i;
  return found;
}

} // namespace

double tolerance_of(DType dtype) {
  switch (dtype) {
  case DType::bf16:
    return 5e-2;
  case DType::f16:
    return 1e-2;
  case DType::f32:
    return 1e-4;
  default:
    return 1e-10;
  }
}

Difference difference_of(const HostTensor &got, const HostTensor &wanted, double tolerance) {
  Difference found;
  // A bool that was never written may be any byte.
  if (as_text(got.data.view) != as_text(wanted.data.view))
    visit_dtype(wanted.dtype == DType::boolean ? DType::u8 : wanted.dtype, [&]<typename T>(T) {
      found = compare(elements_of<T>(got), elements_of<T>(wanted), tolerance);
    });
  return found;
}

bool has_nothing_finite(const HostTensor &tensor) {
  bool found = false;
  if (is_float(tensor.dtype) && !tensor.data.view.empty())
    visit_dtype(tensor.dtype, [&]<typename T>(T) {
      found = std::ranges::none_of(elements_of<T>(tensor),
                                   [](T x) { return std::isfinite(static_cast<double>(x)); });
    });
  return found;
}

} // namespace clinker::format
