#include "runtime/format/sizes.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <limits>

namespace clinker::format {
namespace {

/// Empty where a symbol is not known yet.
using Symbol = std::optional<std::int64_t>;

constexpr std::int64_t largest_size = std::numeric_limits<std::int64_t>::max();
/// The value of a size that needs such a symbol, or overflows. Optional values would make a call
/// with new sizes several times as slow.
constexpr std::int64_t unknown = std::numeric_limits<std::int64_t>::min();

std::int64_t add(std::int64_t a, std::int64_t b) {
  std::int64_t sum = 0;
  return __builtin_add_overflow(a, b, &sum) ? unknown : sum;
}

std::int64_t multiply(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? unknown : product;
}

std::int64_t floor_divide(std::int64_t a, std::int64_t b) {
  return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0));
}

std::int64_t divide_shift(std::int64_t divisor) {
  return std::bit_width(static_cast<std::uint64_t>(std::max<std::int64_t>(divisor, 1) - 1));
}

/// By long division, since the dividend has up to 127 bits.
std::int64_t divide_multiplier(std::int64_t divisor, std::int64_t bits) {
  const auto d = static_cast<std::uint64_t>(std::max<std::int64_t>(divisor, 1));
  std::uint64_t remainder = (std::uint64_t{1} << divide_shift(divisor)) - d;
  std::uint64_t quotient = 0;
  for (std::int64_t bit = 0; bit < bits; ++bit) {
    remainder *= 2;
    quotient = quotient * 2 + (remainder >= d);
    if (remainder >= d)
      remainder -= d;
  }
  return static_cast<std::int64_t>((quotient + 1) & (~std::uint64_t{0} >> (64 - bits)));
}

std::int64_t evaluate_step(const SizeNode &node, const std::int64_t *earlier,
                           std::span<const Symbol> symbols, const DeviceFacts &facts) {
  const auto of_both = [&](auto function) {
    const std::int64_t a = earlier[node.a], b = earlier[node.b];
    return a == unknown || b == unknown ? unknown : function(a, b);
  };
  switch (node.op) {
  case SizeOp::constant:
    return node.a;
  case SizeOp::symbol:
    return symbols[node.a].value_or(unknown);
  case SizeOp::device:
    return facts[node.a];
  case SizeOp::add:
    return of_both(add);
  case SizeOp::multiply:
    return of_both(multiply);
  case SizeOp::floor_divide:
    return of_both(floor_divide);
  case SizeOp::maximum:
    return of_both(std::ranges::max);
  case SizeOp::divide_multiplier:
    return earlier[node.a] == unknown ? unknown : divide_multiplier(earlier[node.a], node.b);
  case SizeOp::divide_shift:
    return earlier[node.a] == unknown ? unknown : divide_shift(earlier[node.a]);
  }
  return unknown;
}

std::vector<std::int64_t> evaluate_steps(std::span<const SizeNode> steps,
                                         std::span<const Symbol> symbols,
                                         const DeviceFacts &facts = {}) {
  std::vector<std::int64_t> values(steps.size());
  for (std::size_t i = 0; i < steps.size(); ++i)
    values[i] = evaluate_step(steps[i], values.data(), symbols, facts);
  return values;
}

/// The least value in [0, largest_size) for which a rising predicate holds, else largest_size.
template <typename Predicate> std::int64_t first_where(Predicate holds) {
  std::int64_t low = 0;
  for (std::int64_t high = largest_size; low < high;) {
    const std::int64_t middle = low + (high - low) / 2;
    if (holds(middle))
      high = middle;
    else
      low = middle + 1;
  }
  return low;
}

/// Finds the symbols: first those that are a whole dimension, then the others by bisection.
class Binder {
public:
  Binder(const Entry &entry, const KnownSizes &known)
      : entry_(entry), known_(known), symbols_(known.symbols), sources_(symbols_.size()) {
    for (std::size_t input = 0; input < entry.inputs.size(); ++input) {
      if (!known.shapes[input])
        continue;
      const std::vector<SizeId> &declared = entry.inputs[input].shape;
      if (known.shapes[input]->size() != declared.size())
        throw Error(mismatch(input));
      for (std::size_t axis = 0; axis < declared.size(); ++axis)
        dimensions_.push_back({input, declared[axis], (*known.shapes[input])[axis]});
    }
  }

  std::vector<std::int64_t> bind() {
    for (const Dimension &dimension : dimensions_) {
      const SizeNode &node = entry_.sizes[dimension.size];
      if (node.op == SizeOp::symbol && !symbols_[node.a])
        set(node.a, dimension.value, dimension.input);
    }
    while (solve_one()) {}
    check_dimensions();

    std::vector<std::int64_t> values;
    for (std::size_t symbol = 0; symbol < symbols_.size(); ++symbol) {
      if (!symbols_[symbol])
        throw Error(unsolved(symbol));
      values.push_back(*symbols_[symbol]);
    }
    return values;
  }

private:
  struct Dimension {
    std::size_t input;
    SizeId size;
    std::int64_t value;
  };

  /// The values [first, end) of a symbol that fit, and the last input that narrowed them.
  struct Solutions {
    std::int64_t first = 0;
    std::int64_t end = largest_size;
    std::optional<std::size_t> input;
  };

  void set(std::size_t symbol, std::int64_t value, std::size_t input) {
    symbols_[symbol] = value;
    sources_[symbol] = input;
  }

  bool solve_one() {
    for (std::size_t symbol = 0; symbol < symbols_.size(); ++symbol) {
      if (symbols_[symbol])
        continue;
      const Solutions solutions = solve(symbol);
      if (solutions.end - solutions.first == 1) {
        set(symbol, solutions.first, *solutions.input);
        return true;
      }
    }
    return false;
  }

  std::optional<std::int64_t> value_of(SizeId size, std::span<const Symbol> symbols) const {
    const std::int64_t value =
        evaluate_steps(std::span(entry_.sizes).first(size + 1), symbols).back();
    return value == unknown ? std::nullopt : std::optional(value);
  }

  Solutions solve(std::size_t symbol) const {
    Solutions solutions;
    std::vector<Symbol> trial = symbols_;
    for (const Dimension &dimension : dimensions_) {
      const auto at = [&](Symbol value) {
        trial[symbol] = value;
        return value_of(dimension.size, trial);
      };
      const bool is_only_unknown = !at(std::nullopt) && at(0);
      if (!is_only_unknown)
        continue;
      const auto reaches = [&](std::int64_t v) {
        return at(v).value_or(largest_size) >= dimension.value;
      };
      const auto passes = [&](std::int64_t v) {
        return at(v).value_or(largest_size) > dimension.value;
      };
      solutions = {std::max(solutions.first, first_where(reaches)),
                   std::min(solutions.end, first_where(passes)), dimension.input};
      if (solutions.first >= solutions.end)
        throw Error(fmt::format("{}, and no value of {} gives that", mismatch(dimension.input),
                                entry_.symbols[symbol]));
    }
    return solutions;
  }

  void check_dimensions() const {
    std::size_t needed = 0;
    for (const Dimension &dimension : dimensions_)
      needed = std::max<std::size_t>(needed, dimension.size + 1);
    const std::vector<std::int64_t> sizes =
        evaluate_steps(std::span(entry_.sizes).first(needed), symbols_);
    for (const Dimension &dimension : dimensions_)
      if (sizes[dimension.size] != unknown && sizes[dimension.size] != dimension.value)
        throw Error(mismatch(dimension.input) + explain(dimension.size));
  }

  /// Says where the symbols in a size got their values.
  std::string explain(SizeId size) const {
    std::string text;
    for (std::size_t symbol = 0; symbol < symbols_.size(); ++symbol) {
      std::vector<Symbol> others = symbols_;
      others[symbol].reset();
      if (value_of(size, others))
        continue;
      text += fmt::format("{} {} = {}", text.empty() ? ", where" : " and", entry_.symbols[symbol],
                          *symbols_[symbol]);
      if (const auto input = sources_[symbol])
        text += fmt::format(" from '{}' of shape {}", entry_.inputs[*input].name,
                            shape_text(*known_.shapes[*input]));
    }
    return text;
  }

  std::string mismatch(std::size_t input) const {
    const Parameter &parameter = entry_.inputs[input];
    return fmt::format("input '{}' has shape {}, but is declared {}", parameter.name,
                       shape_text(*known_.shapes[input]), parameter.declared);
  }

  std::string unsolved(std::size_t symbol) const {
    const std::string &name = entry_.symbols[symbol];
    const Solutions solutions = solve(symbol);
    if (!solutions.input)
      return fmt::format("no input gives the size {0}; set it with -D {0}=VALUE", name);
    return fmt::format("{0}, which fits more than one value of {1} ({2} and {3}); make {1} a "
                       "parameter of type size, or set it with -D {1}=VALUE",
                       mismatch(*solutions.input), name, solutions.first, solutions.first + 1);
  }

  const Entry &entry_;
  const KnownSizes &known_;
  std::vector<Dimension> dimensions_;
  std::vector<Symbol> symbols_;
  std::vector<std::optional<std::size_t>> sources_; ///< the input that gave each symbol
};

std::string broken(const Requirement &requirement, std::span<const std::int64_t> sizes) {
  std::string text = requirement.message;
  std::size_t position = 0;
  for (const SizeId value : requirement.values) {
    position = text.find("{}", position);
    if (position == std::string::npos)
      break;
    text.replace(position, 2, sizes[value] == unknown ? "too large" : std::to_string(sizes[value]));
  }
  return text;
}

std::string overflowed(const Entry &entry, std::span<const std::int64_t> symbols) {
  std::string text = "a size overflows 64 bits";
  for (std::size_t i = 0; i < symbols.size(); ++i)
    text += fmt::format("{} {} = {}", i == 0 ? " where" : ",", entry.symbols[i], symbols[i]);
  return text;
}

} // namespace

void KnownSizes::set_symbol(const Entry &entry, std::string_view name, std::int64_t value) {
  if (value < 0)
    throw Error(fmt::format("the size {} is {}, but cannot be negative", name, value));
  const auto found = std::find(entry.symbols.begin(), entry.symbols.end(), name);
  if (found != entry.symbols.end())
    symbols[found - entry.symbols.begin()] = value;
}

std::vector<std::int64_t> bind_symbols(const Entry &entry, const KnownSizes &known) {
  return Binder(entry, known).bind();
}

std::vector<std::int64_t> evaluate_sizes(const Entry &entry, std::span<const std::int64_t> symbols,
                                         const DeviceFacts &facts) {
  std::vector<std::int64_t> sizes =
      evaluate_steps(entry.sizes, std::vector<Symbol>(symbols.begin(), symbols.end()), facts);
  for (const Requirement &requirement : entry.requirements)
    if (sizes[requirement.condition] < 0 && sizes[requirement.condition] != unknown)
      throw Error(broken(requirement, sizes));
  if (std::ranges::find(sizes, unknown) != sizes.end())
    throw Error(overflowed(entry, symbols));
  return sizes;
}

std::vector<std::int64_t> shape_of(const Parameter &parameter,
                                   std::span<const std::int64_t> sizes) {
  std::vector<std::int64_t> shape;
  for (const SizeId id : parameter.shape)
    shape.push_back(sizes[id]);
  return shape;
}

std::size_t byte_count(DType dtype, ShapeView shape) {
  auto bytes = static_cast<std::int64_t>(size_of(dtype));
  for (const std::int64_t dimension : shape) {
    if (dimension < 0)
      throw Error(fmt::format("the shape {} has a negative dimension", shape_text(shape)));
    bytes = multiply(bytes, std::max<std::int64_t>(dimension, 1));
    if (bytes == unknown || bytes > std::numeric_limits<std::ptrdiff_t>::max())
      throw Error(fmt::format("the shape {} is too large to address", shape_text(shape)));
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : static_cast<std::size_t>(bytes);
}

std::string shape_text(ShapeView shape) {
  std::string text;
  for (const std::int64_t dimension : shape)
    text += fmt::format("{}{}", text.empty() ? "" : ", ", dimension);
  return fmt::format("[{}]", text);
}

} // namespace clinker::format
