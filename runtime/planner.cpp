#include "runtime/planner.h"

#include "runtime/errors.h"
#include "runtime/program.h"

namespace clinker::detail {
namespace {

using format::Target;

/// Enough for the batch sizes of a server; a miss costs microseconds and builds nothing again.
constexpr std::size_t most_recent_plans = 16;

/// Empty where the launch is skipped.
std::optional<Step> size_step(const format::Launch &launch, std::span<const std::int64_t> sizes) {
  const auto is_positive = [&](format::SizeId id) { return sizes[id] > 0; };
  if (!is_positive(launch.when) || !std::ranges::all_of(launch.groups, is_positive))
    return std::nullopt;
  Step step{.launch = &launch};
  for (std::size_t axis = 0; axis < step.local_size.size(); ++axis) {
    step.local_size[axis] = launch.group_size[axis];
    if (__builtin_mul_overflow(sizes[launch.groups[axis]], step.local_size[axis],
                               &step.global_size[axis]))
      reject("the sizes need more work-items than can be counted");
  }
  return step;
}

/// An entry that does not take a variable that it writes cannot need the old value.
std::vector<bool> updates_in_place(const format::Entry &entry, const format::Plan &plan) {
  std::vector<bool> allowed;
  auto output = static_cast<std::uint32_t>(entry.given_outputs().size());
  for (const std::uint32_t variable : entry.state_outputs) {
    const auto part = std::ranges::find(entry.state_inputs,
                                        format::StatePart{format::StateKind::variable, variable});
    const std::size_t input = entry.inputs.size() - (entry.state_inputs.end() - part);
    allowed.push_back(part == entry.state_inputs.end() || may_share(plan, input, output));
    ++output;
  }
  return allowed;
}

} // namespace

bool may_share(const format::Plan &plan, std::size_t input, std::size_t output) {
  return std::ranges::any_of(plan.in_place, [&](format::InPlace pair) {
    return pair.input == input && pair.output == output;
  });
}

std::vector<std::size_t> usable_code(const DeviceState &device, const format::Module &module) {
  const Hardware &hardware = device.hardware;
  const Target best = device.forced_target.value_or(hardware.target);
  if (best == Target::nvidia && hardware.target != Target::nvidia)
    throw Error(ErrorKind::unsupported,
                fmt::format("the nvidia target needs NVIDIA's driver and compute capability 5.0, "
                            "but the device is {}; use the generic target",
                            hardware.info.name));

  std::vector<std::size_t> usable;
  const auto add = [&](Target target) {
    for (std::size_t code = 0; code < module.code.size(); ++code)
      if (module.code[code].target == target && std::ranges::count(usable, code) == 0)
        usable.push_back(code);
  };
  add(best);
  if (!device.forced_target) {
    add(Target::generic);
    // On a GPU the cpu target is slow, so it only stands in for kernels that do not fit.
    if (!usable.empty())
      add(Target::cpu);
  }
  if (usable.empty())
    throw Error(ErrorKind::unsupported,
                fmt::format("the model '{0}' has no kernels for the {1} target, which {2} is to "
                            "run; compile it with --target {1}",
                            module.name, target_name(best), hardware.info.name));
  return usable;
}

Planner::Planner(DeviceState &device, LoadedModule &loaded, const format::Entry &entry)
    : device_(device), loaded_(loaded), entry_(entry), facts_(device.hardware.facts),
      kernels_(entry.plans.size()) {}

const SizedPlan &Planner::plan_for(std::span<const Input> inputs) {
  make_key(inputs);
  for (auto known = recent_.begin(); known != recent_.end(); ++known) {
    if (known->key == key_) {
      recent_.splice(recent_.begin(), recent_, known);
      return *known;
    }
  }

  SizedPlan sized;
  try {
    sized = make_plan(inputs);
  } catch (const WarpgroupsRefused &) {
    facts_[static_cast<std::size_t>(format::DeviceFact::warpgroup_products)] = 0;
    sized = make_plan(inputs);
  }
  if (recent_.size() == most_recent_plans)
    recent_.pop_back();
  return recent_.emplace_front(std::move(sized));
}

SizedPlan Planner::make_plan(std::span<const Input> inputs) {
  SizedPlan sized{.key = key_};
  sized.sizes = failing_as(ErrorKind::invalid_argument, [&] { return evaluate(inputs); });
  for (const format::Parameter &output : entry_.outputs)
    sized.output_shapes.emplace_back(format::shape_of(output, sized.sizes));
  const std::vector<std::size_t> choices = usable_code(device_, loaded_.module);
  if (std::ranges::none_of(choices, [&](std::size_t code) { return try_code(code, sized); }))
    throw Error(ErrorKind::unsupported,
                fmt::format("{} grants too few work-items or too little local memory for the "
                            "model's kernels; compile and run it with the cpu target",
                            device_.hardware.info.name));
  sized.updates_in_place = updates_in_place(entry_, *sized.plan);
  return sized;
}

void Planner::make_key(std::span<const Input> inputs) {
  key_.clear();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (const AnyTensor *tensor = inputs[i].tensor) {
      key_.push_back(std::ssize(tensor->shape()));
      for (const std::int64_t dimension : tensor->shape())
        key_.push_back(dimension);
    } else if (entry_.inputs[i].kind == format::ParameterKind::size) {
      key_.push_back(static_cast<std::int64_t>(inputs[i].bits));
    }
  }
}

std::vector<std::int64_t> Planner::evaluate(std::span<const Input> inputs) const {
  format::KnownSizes known(entry_);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].tensor)
      known.shapes[i] = inputs[i].tensor->shape();
    else if (entry_.inputs[i].kind == format::ParameterKind::size)
      known.set_symbol(entry_, entry_.inputs[i].name, static_cast<std::int64_t>(inputs[i].bits));
  }
  return format::evaluate_sizes(entry_, format::bind_symbols(entry_, known), facts_);
}

bool Planner::try_code(std::size_t code, SizedPlan &sized) {
  const format::Code &text = loaded_.module.code[code];
  const format::Plan &plan = entry_.plans[code];
  sized.plan = &plan;
  sized.target = text.target;
  sized.steps.clear();
  kernels_[code].resize(plan.launches.size());

  std::vector<std::uint32_t> needed;
  for (std::size_t i = 0; i < plan.launches.size(); ++i) {
    if (std::optional<Step> step = size_step(plan.launches[i], sized.sizes)) {
      needed.push_back(plan.launches[i].kernel);
      step->name = &text.kernels[needed.back()].name;
      step->kernel = &kernels_[code][i];
      sized.steps.push_back(*step);
    }
  }
  loaded_.build(code, std::move(needed));

  for (const Step &step : sized.steps) {
    if (!step.kernel->kernel()) {
      step.kernel->arguments.resize(step.launch->arguments.size());
      step.kernel->kernel = loaded_.make_kernel(code, step.launch->kernel);
    }
  }
  return std::ranges::all_of(sized.steps,
                             [&](const Step &step) { return is_granted(step, text.target); });
}

bool Planner::is_granted(const Step &step, Target target) const {
  // NVIDIA's driver reports 256 work-items for kernels that run with more.
  if (target != Target::generic)
    return true;
  const cl::Kernel &kernel = step.kernel->kernel;
  const Hardware &hardware = device_.hardware;
  const std::size_t items = step.local_size[0] * step.local_size[1] * step.local_size[2];
  constexpr std::string_view action = "query a kernel's limits";
  std::size_t most_items = 0;
  cl_ulong local_bytes = 0;
  check(kernel.getWorkGroupInfo(hardware.device, CL_KERNEL_WORK_GROUP_SIZE, &most_items), action);
  check(kernel.getWorkGroupInfo(hardware.device, CL_KERNEL_LOCAL_MEM_SIZE, &local_bytes), action);
  return items <= most_items && local_bytes <= hardware.local_bytes;
}

} // namespace clinker::detail
