// The dimensions of a tensor, held without an allocation.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <vector>

namespace clinker {

class Shape {
public:
  static constexpr std::size_t max_rank = 32;

  /// Lets `{n, 4096}` mix integer types.
  struct Dimension {
    template <std::integral Integer>
    Dimension(Integer size) : value(static_cast<std::int64_t>(size)) {}
    std::int64_t value;
  };

  // These touch only the dimensions in use: a call copies several shapes.
  Shape() noexcept {}
  Shape(const Shape &other) noexcept { *this = other; }
  Shape &operator=(const Shape &other) noexcept {
    for (std::size_t axis = 0; axis < other.rank_; ++axis)
      dimensions_[axis] = other.dimensions_[axis];
    rank_ = other.rank_;
    return *this;
  }

  Shape(std::initializer_list<Dimension> dimensions) {
    for (const Dimension dimension : dimensions)
      append(dimension.value);
  }
  Shape(std::span<const std::int64_t> dimensions) {
    for (const std::int64_t dimension : dimensions)
      append(dimension);
  }
  Shape(const std::vector<std::int64_t> &dimensions) : Shape(std::span(dimensions)) {}

  std::size_t size() const { return rank_; }
  const std::int64_t *data() const { return dimensions_.data(); }
  const std::int64_t *begin() const { return data(); }
  const std::int64_t *end() const { return data() + rank_; }
  std::int64_t operator[](std::size_t axis) const { return dimensions_[axis]; }

  bool operator==(const Shape &other) const {
    return std::equal(begin(), end(), other.begin(), other.end());
  }

private:
  void append(std::int64_t dimension);

  std::size_t rank_ = 0;
  std::array<std::int64_t, max_rank> dimensions_;
};

} // namespace clinker
