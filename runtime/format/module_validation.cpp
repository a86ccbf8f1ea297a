// Checks a module's indices once, so that the launcher can follow them unchecked.
#include "runtime/format/module_file.h"

#include <fmt/core.h>

#include <algorithm>

namespace clinker::format {
namespace {

void require(bool holds, std::string_view what) {
  if (!holds)
    throw Error(fmt::format("the module is corrupt: it has a bad {}", what));
}

template <typename List> void require_in(const List &list, std::uint64_t index, const char *what) {
  require(index < list.size(), what);
}

void require_sizes(const Entry &entry, std::span<const SizeId> ids) {
  for (const SizeId id : ids)
    require_in(entry.sizes, id, "size");
}

bool is_valid_step(const Entry &entry, std::int64_t position) {
  const SizeNode &node = entry.sizes[position];
  const auto is_below = [](std::int64_t value, std::int64_t end) {
    return value >= 0 && value < end;
  };
  switch (node.op) {
  case SizeOp::constant:
    return true;
  case SizeOp::symbol:
    return is_below(node.a, std::ssize(entry.symbols));
  case SizeOp::device:
    return is_below(node.a, static_cast<std::int64_t>(DeviceFact::warpgroup_products) + 1);
  case SizeOp::add:
  case SizeOp::multiply:
  case SizeOp::floor_divide:
  case SizeOp::maximum:
    return is_below(node.a, position) && is_below(node.b, position);
  case SizeOp::divide_multiplier:
    return is_below(node.a, position) && node.b >= 1 && node.b <= 64;
  case SizeOp::divide_shift:
    return is_below(node.a, position);
  }
  return false;
}

bool is_input(const Entry &entry, std::uint32_t index, ParameterKind kind) {
  return index < entry.inputs.size() && entry.inputs[index].kind == kind;
}

bool is_valid_argument(const Module &module, const Entry &entry, const Plan &plan,
                       Argument argument) {
  switch (argument.kind) {
  case ArgumentKind::input:
    return is_input(entry, argument.index, ParameterKind::tensor);
  case ArgumentKind::output:
    return argument.index < entry.outputs.size();
  case ArgumentKind::constant:
    return argument.index < module.constants.size();
  case ArgumentKind::scratch:
    return argument.index < plan.scratch.size();
  case ArgumentKind::faults:
    return true;
  case ArgumentKind::scalar:
    return is_input(entry, argument.index, ParameterKind::scalar);
  case ArgumentKind::size32:
  case ArgumentKind::size64:
    return argument.index < entry.sizes.size();
  case ArgumentKind::round:
    return argument.index < plan.loops.size();
  case ArgumentKind::carried:
  case ArgumentKind::next:
    return argument.index < plan.carried.size();
  }
  return false;
}

bool lies_within(Span inner, Span outer) {
  return outer.first <= inner.first && inner.first <= inner.end && inner.end <= outer.end;
}

bool holds(Span span, std::optional<std::uint32_t> position) {
  return !position || (span.first <= *position && *position < span.end);
}

void validate_loop(const Module &module, const Entry &entry, const Plan &plan, const Loop &loop) {
  const auto is_buffer = [&](Argument argument) {
    return is_valid_argument(module, entry, plan, argument) &&
           (argument.kind < ArgumentKind::faults || argument.kind >= ArgumentKind::carried);
  };
  require(lies_within(loop.carried, {0, static_cast<std::uint32_t>(plan.carried.size())}) &&
              holds(loop.carried, loop.condition),
          "loop");
  require_in(entry.sizes, loop.count.size, "count");
  for (const CountTerm &term : loop.count.terms)
    require(is_valid_argument(module, entry, plan, term.value) && term.factor < entry.sizes.size(),
            "count");
  for (std::uint32_t i = loop.carried.first; i < loop.carried.end; ++i) {
    const Carried &value = plan.carried[i];
    require(is_buffer(value.initial) && is_buffer(value.result) && !value.ring.empty() &&
                std::ranges::all_of(value.ring, is_buffer) && value.bytes < entry.sizes.size() &&
                holds(loop.carried, value.source),
            "carried value");
  }
}

void validate_loops(const Module &module, const Entry &entry, const Plan &plan) {
  // Those that are open, with the launches that each has left for further loops.
  std::vector<Loop> open{{.launches = {0, static_cast<std::uint32_t>(plan.launches.size())},
                          .inner_end = static_cast<std::uint32_t>(plan.loops.size())}};
  for (std::uint32_t i = 0; i < plan.loops.size(); ++i) {
    const Loop &loop = plan.loops[i];
    while (open.back().inner_end == i)
      open.pop_back();
    require(lies_within(loop.launches, open.back().launches) && i < loop.inner_end &&
                loop.inner_end <= open.back().inner_end,
            "loop");
    validate_loop(module, entry, plan, loop);
    open.back().launches.first = loop.launches.end;
    open.push_back(loop);
  }
}

void validate_plan(const Module &module, const Entry &entry, const Plan &plan, const Code &code) {
  require_sizes(entry, plan.scratch);
  validate_loops(module, entry, plan);
  for (const InPlace pair : plan.in_place)
    require(is_input(entry, pair.input, ParameterKind::tensor) &&
                pair.output < entry.outputs.size(),
            "in-place pair");
  for (const Work &work : plan.work) {
    require_sizes(entry, std::array{work.bytes, work.flops});
    for (const std::uint32_t launch : work.launches)
      require_in(plan.launches, launch, "launch");
  }
  for (const Launch &launch : plan.launches) {
    require_in(code.kernels, launch.kernel, "kernel");
    require_in(entry.sizes, launch.when, "launch condition");
    require_sizes(entry, launch.groups);
    require(std::ranges::min(launch.group_size) > 0, "work-group size");
    for (const Argument argument : launch.arguments)
      require(is_valid_argument(module, entry, plan, argument), "kernel argument");
  }
}

void require_dtype(DType dtype) {
  require_in(dtype_table, static_cast<std::size_t>(dtype), "dtype");
}

bool is_valid_state(const State &state, StatePart part, ParameterKind kind) {
  switch (part.kind) {
  case StateKind::variable:
    return kind == ParameterKind::tensor && part.index < state.variables.size();
  case StateKind::size:
    return kind == ParameterKind::size && part.index < state.sizes.size();
  case StateKind::seed:
  case StateKind::calls:
    return kind == ParameterKind::scalar;
  }
  return false;
}

void validate_use_of_state(const Module &module, const Entry &entry) {
  require(entry.state_inputs.size() <= entry.inputs.size() &&
              entry.state_outputs.size() <= entry.outputs.size(),
          "number of variables");
  require(entry.traces.size() <= entry.given_outputs().size(), "number of traced values");
  std::size_t input = entry.given_inputs().size();
  for (const StatePart part : entry.state_inputs)
    require(module.state && is_valid_state(*module.state, part, entry.inputs[input++].kind),
            "use of state");
  for (const std::uint32_t variable : entry.state_outputs)
    require(module.state && variable < module.state->variables.size(), "variable");
}

void validate_entry(const Module &module, const Entry &entry) {
  for (const auto &argument : entry.dtype_arguments)
    require_dtype(argument.second);
  for (const auto *parameters : {&entry.inputs, &entry.outputs}) {
    const ParameterKind last =
        parameters == &entry.inputs ? ParameterKind::size : ParameterKind::tensor;
    for (const Parameter &parameter : *parameters) {
      require(parameter.kind <= last, "parameter");
      require_dtype(parameter.dtype);
      require_sizes(entry, parameter.shape);
    }
  }
  for (std::int64_t position = 0; position < std::ssize(entry.sizes); ++position)
    require(is_valid_step(entry, position), "size expression");
  for (const Requirement &requirement : entry.requirements) {
    require_in(entry.sizes, requirement.condition, "requirement");
    require_sizes(entry, requirement.values);
  }
  require(entry.plans.size() == module.code.size(), "number of plans");
  for (std::size_t i = 0; i < entry.plans.size(); ++i)
    validate_plan(module, entry, entry.plans[i], module.code[i]);
  validate_use_of_state(module, entry);
}

void validate_state(const Module &module, const State &state) {
  validate_entry(module, state.initializer);
  for (const Parameter &variable : state.variables) {
    require_dtype(variable.dtype);
    require_sizes(state.initializer, variable.shape);
  }
}

} // namespace

void validate_module(const Module &module) {
  for (const Code &code : module.code) {
    require_in(target_names, static_cast<std::size_t>(code.target), "target");
    for (const Kernel &kernel : code.kernels)
      for (const std::uint32_t helper : kernel.helpers)
        require_in(code.helpers, helper, "helper");
  }
  for (const Entry &entry : module.entries)
    validate_entry(module, entry);
  if (module.state)
    validate_state(module, *module.state);
}

} // namespace clinker::format
