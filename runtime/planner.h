// Turns an entry point's plan into the launches for the sizes of one call, and remembers the
// results for recent sizes, so that a warm call evaluates nothing.
#pragma once

#include "runtime/device_state.h"
#include "runtime/include/clinker/executable.h"
#include "runtime/loaded_module.h"

#include <list>

namespace clinker::detail {

/// The kernel object of one launch. No other launch uses it, so most arguments stay as they are.
struct BoundKernel {
  cl::Kernel kernel;
  /// For each argument that is set: a buffer's id, or a value's bits.
  std::vector<std::optional<std::uint64_t>> arguments;
};

struct Step {
  const format::Launch *launch;
  const std::string *name;
  BoundKernel *kernel;
  std::array<std::size_t, 3> global_size;
  std::array<std::size_t, 3> local_size;
};

struct SizedPlan {
  std::vector<std::int64_t> key; ///< each input tensor's rank and shape, and each size parameter
  std::vector<std::int64_t> sizes;
  std::vector<Shape> output_shapes;
  const format::Plan *plan = nullptr;
  format::Target target = format::Target::generic;
  std::vector<Step> steps;
  std::vector<bool> updates_in_place; ///< for each of Entry::state_outputs
};

class Planner {
public:
  Planner(DeviceState &device, LoadedModule &loaded, const format::Entry &entry);

  /// The inputs must be of the entry's kinds. The result is valid until the next call.
  const SizedPlan &plan_for(std::span<const Input> inputs);

private:
  SizedPlan make_plan(std::span<const Input> inputs);
  void make_key(std::span<const Input> inputs);
  std::vector<std::int64_t> evaluate(std::span<const Input> inputs) const;
  /// Fills in the launches of Module::code[code], unless the device grants a kernel too little.
  bool try_code(std::size_t code, SizedPlan &sized);
  bool is_granted(const Step &step, format::Target target) const;

  DeviceState &device_;
  LoadedModule &loaded_;
  const format::Entry &entry_;
  format::DeviceFacts facts_;
  std::vector<std::vector<BoundKernel>> kernels_; ///< by code and launch
  std::list<SizedPlan> recent_;                   ///< the last used first
  std::vector<std::int64_t> key_;
};

/// Whether the output may be the very buffer of the input.
bool may_share(const format::Plan &plan, std::size_t input, std::size_t output);

/// The positions in Module::code to try on a device, the best first. Throws if there are none.
std::vector<std::size_t> usable_code(const DeviceState &device, const format::Module &module);

} // namespace clinker::detail
