// From the shapes of a call's inputs to the value of each size in its plan. All functions throw
// format::Error, in the terms of the model's source.
#pragma once

#include "runtime/format/error.h"
#include "runtime/format/module.h"

namespace clinker::format {

/// The value of each DeviceFact, in order.
using DeviceFacts = std::array<std::int64_t, 3>;

using ShapeView = std::span<const std::int64_t>;

/// What a caller knows before the symbols are bound.
struct KnownSizes {
  explicit KnownSizes(const Entry &entry)
      : shapes(entry.inputs.size()), symbols(entry.symbols.size()) {}

  /// Gives a symbol its value. A name that the entry does not use has no effect.
  void set_symbol(const Entry &entry, std::string_view name, std::int64_t value);

  std::vector<std::optional<ShapeView>> shapes; ///< of Entry::inputs that are tensors
  std::vector<std::optional<std::int64_t>> symbols;
};

/// The value of each of Entry::symbols, with which the known shapes agree.
std::vector<std::int64_t> bind_symbols(const Entry &entry, const KnownSizes &known);

/// The value of each of Entry::sizes. An overflow and a broken requirement are errors.
std::vector<std::int64_t> evaluate_sizes(const Entry &entry, std::span<const std::int64_t> symbols,
                                         const DeviceFacts &facts);

std::vector<std::int64_t> shape_of(const Parameter &parameter, std::span<const std::int64_t> sizes);

/// The bytes of a dense tensor. A negative dimension and an overflow are errors.
std::size_t byte_count(DType dtype, ShapeView shape);

/// "[2, 3]"
std::string shape_text(ShapeView shape);

} // namespace clinker::format
