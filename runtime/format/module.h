// The compiler's product: kernel text, constants, and launch plans over size expressions. A stub
// embeds a module and the runner loads one from a file.
#pragma once

#include "runtime/format/dtype.h"

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace clinker::format {

/// A position in Entry::sizes.
using SizeId = std::uint32_t;

enum class SizeOp : std::uint8_t {
  constant,     ///< a
  symbol,       ///< Entry::symbols[a]
  device,       ///< DeviceFact a
  add,          ///< sizes[a] + sizes[b]
  multiply,     ///< sizes[a] * sizes[b]
  floor_divide, ///< sizes[a] // sizes[b], and 0 for a divisor of 0
  maximum,      ///< max(sizes[a], sizes[b])
  /// With d = max(sizes[a], 1) and s = ceil(log2 d): floor(2^b * (2^s - d) / d) + 1 in b bits, so
  /// that n / d == (mul_hi(n, multiplier) + n) >> s for each n below 2^(b - 1).
  divide_multiplier,
  divide_shift, ///< s, as above
};

/// One step of a straight-line program over sizes; it reads only earlier steps.
struct SizeNode {
  SizeOp op = SizeOp::constant;
  std::int64_t a = 0;
  std::int64_t b = 0;
};

/// What a plan may ask about the device that it runs on.
enum class DeviceFact : std::uint8_t {
  compute_capability, ///< NVIDIA's 10 * major + minor, and 0 on other devices
  float_lanes,        ///< CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT
  warpgroup_products, ///< 1 where kernels may use wgmma
};

/// NVIDIA's OpenCL compiler refuses the instructions of sm_90a. A kernel writes them in its inline
/// PTX behind this comment marker, and the runtime takes it out of the PTX that the driver makes.
inline constexpr std::string_view warpgroup_marker = "//sm_90a ";

enum class Target : std::uint8_t { generic, nvidia, cpu };
inline constexpr std::array<std::string_view, 3> target_names{"generic", "nvidia", "cpu"};

constexpr std::string_view target_name(Target target) {
  return target_names[static_cast<std::size_t>(target)];
}

constexpr std::optional<Target> target_named(std::string_view name) {
  for (std::size_t i = 0; i < target_names.size(); ++i)
    if (target_names[i] == name)
      return static_cast<Target>(i);
  return std::nullopt;
}

enum class ParameterKind : std::uint8_t {
  tensor,
  scalar, ///< a host value of `dtype`
  size,   ///< a host integer, which gives the symbol of the same name
};

struct Parameter {
  std::string name;
  ParameterKind kind = ParameterKind::tensor;
  DType dtype = DType::f32;
  std::vector<SizeId> shape;
  std::string declared; ///< as in the source, for messages: "f32[N, 4096]"
};

/// Holds where sizes[condition] >= 0. Each "{}" in the message stands for the next of `values`.
struct Requirement {
  SizeId condition = 0;
  std::string message;
  std::vector<SizeId> values;
};

enum class ArgumentKind : std::uint8_t {
  input,    ///< the buffer of Entry::inputs[index]
  output,   ///< the buffer of Entry::outputs[index]
  constant, ///< Module::constants[index]
  scratch,  ///< Plan::scratch[index]
  /// One uint for each of Entry::faults, all ones while there is no fault. A kernel reports one
  /// by an atomic_min with the flat index of the element.
  faults,
  scalar,  ///< Entry::inputs[index] by value: bool as uchar, f16 and bf16 as their 16 bits
  size32,  ///< sizes[index] as a uint
  size64,  ///< sizes[index] as a ulong
  round,   ///< the number of earlier rounds of Plan::loops[index], as a long
  carried, ///< the buffer that holds Plan::carried[index] as a round begins
  next,    ///< the buffer that the round writes it to
};

/// A buffer argument points at the first element of dense row-major data and is aligned to
/// `buffer_alignment`. It may be null where the tensor is empty.
struct Argument {
  ArgumentKind kind = ArgumentKind::input;
  std::uint32_t index = 0;
  bool operator==(const Argument &) const = default;
};
inline constexpr std::size_t buffer_alignment = 64;

struct Launch {
  std::uint32_t kernel = 0;       ///< in Code::kernels
  SizeId when = 0;                ///< the launch is skipped unless this is positive
  std::array<SizeId, 3> groups{}; ///< work-groups; the launch is skipped where there are none
  std::array<std::uint32_t, 3> group_size{1, 1, 1};
  std::vector<Argument> arguments;
};

/// Output `output` may be the very buffer of input `input`. For any other pair that a caller
/// aliases, the runtime gives the plan a copy of the input.
struct InPlace {
  std::uint32_t input = 0;
  std::uint32_t output = 0;
};

/// What a profile says of one fused kernel of the graph.
struct Work {
  SizeId bytes = 0; ///< to and from memory, if nothing is read twice
  SizeId flops = 0;
  std::vector<std::string> lines;      ///< "file:line"
  std::vector<std::uint32_t> launches; ///< in Plan::launches: all that compute a part of it
};

/// The positions [first, end) of a list.
struct Span {
  std::uint32_t first = 0;
  std::uint32_t end = 0;
};

/// A value that passes from each round of a loop to the next, in buffers that take turns.
struct Carried {
  Argument initial;
  Argument result;
  SizeId bytes = 0;
  /// If set, no round writes it to a buffer of its own: it takes over that of this carried value.
  std::optional<std::uint32_t> source;
  /// What the last round writes it to, what the one before does, and so on round the list. That is
  /// the results of the values that hand these buffers on, and then a spare if they need one.
  std::vector<Argument> ring;
};

/// sizes[factor] times a host integer, a round, or the i64 in a buffer, which is awaited.
struct CountTerm {
  Argument value;
  SizeId factor = 0;
};

/// sizes[size], plus the terms.
struct Count {
  SizeId size = 0;
  std::vector<CountTerm> terms;
};

/// Launches that the host repeats.
struct Loop {
  Span launches;
  Span carried;
  std::uint32_t inner_end = 0; ///< the loops after this one and before that one are inside it
  Count count;
  /// A carried bool that is awaited before each round, and ends the loop where it is false.
  std::optional<std::uint32_t> condition;
};

/// How one entry runs on one target. Each launch waits for the one before it.
struct Plan {
  std::vector<Launch> launches;
  std::vector<SizeId> scratch; ///< bytes of each buffer; values with disjoint lives share one
  std::vector<InPlace> in_place;
  std::vector<Work> work;       ///< only in a module that was compiled for profiling
  std::vector<Loop> loops = {}; ///< in the order in which they begin
  std::vector<Carried> carried = {};
};

/// What a model keeps between calls.
enum class StateKind : std::uint8_t {
  variable, ///< the tensor State::variables[index]
  size,     ///< the size State::sizes[index]
  seed,     ///< a u64 scalar
  calls,    ///< a u64 scalar: how many earlier calls have been given it
};

struct StatePart {
  StateKind kind = StateKind::variable;
  std::uint32_t index = 0;
  bool operator==(const StatePart &) const = default;
};

/// A graph at one choice of its dtype parameters.
struct Entry {
  std::string graph;
  std::vector<std::pair<std::string, DType>> dtype_arguments;
  std::vector<Parameter> inputs;
  std::vector<Parameter> outputs;
  /// Run-time sizes. Each is a `size` parameter, or is solved from an input dimension that does
  /// not fall as the symbol grows and whose other symbols are known: N, or H * 3 // 2.
  std::vector<std::string> symbols;
  std::vector<SizeNode> sizes;
  std::vector<Requirement> requirements;
  std::vector<std::string> faults; ///< "file:line:column: what went wrong"
  std::vector<Plan> plans;         ///< one for each of Module::code
  /// The last inputs are these, and the last outputs replace these variables. The model gives them,
  /// and the caller only those before.
  std::vector<StatePart> state_inputs;
  std::vector<std::uint32_t> state_outputs;
  /// In a debug build the last given outputs are intermediate values, which the runtime hands to a
  /// callback. This has the "file:line:column" of each.
  std::vector<std::string> traces;

  std::span<const Parameter> given_inputs() const {
    return std::span(inputs).first(inputs.size() - state_inputs.size());
  }
  std::span<const Parameter> given_outputs() const {
    return std::span(outputs).first(outputs.size() - state_outputs.size());
  }
  /// The outputs that the graph declares.
  std::span<const Parameter> results() const {
    return given_outputs().first(given_outputs().size() - traces.size());
  }
};

struct State {
  std::vector<std::string> sizes;   ///< given to the constructor
  std::vector<Parameter> variables; ///< their shapes are among the initializer's sizes
  /// Takes and gives only state. A variable that it does not write starts as zeros.
  Entry initializer;
};

struct Kernel {
  std::string name;
  std::string source;
  std::vector<std::uint32_t> helpers; ///< in Code::helpers, rising, all that the source needs
  bool needs_f64 = false;
};

/// The OpenCL C of one target. A program is the prelude, the helpers that its kernels need in
/// rising order, and those kernels.
struct Code {
  Target target = Target::generic;
  std::string prelude;
  std::vector<std::string> helpers;
  std::vector<Kernel> kernels;
};

/// Bytes that live as long as `owner` does; static data needs no owner.
struct Bytes {
  std::span<const std::byte> view;
  std::shared_ptr<const void> owner;
};

struct Module {
  std::string name;
  std::vector<Entry> entries;
  std::vector<Code> code;
  std::vector<Bytes> constants;
  std::optional<State> state; ///< where the model has variables or draws random numbers
};

} // namespace clinker::format
