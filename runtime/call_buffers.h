// Checks the arguments of a call, and decides which buffer its kernels get for each tensor: the
// tensor's own or, where that is aliased or laid out otherwise than kernels expect, a copy.
#pragma once

#include "runtime/planner.h"

namespace clinker::detail {

/// Checks the dtype of a tensor that is not null, and that the device may use it.
void check_tensor(const DeviceState &device, std::string_view role,
                  const format::Parameter &parameter, const AnyTensor &tensor);
/// Checks all that does not depend on sizes.
void check_arguments(const DeviceState &device, const format::Entry &entry,
                     std::span<const Input> inputs, std::span<AnyTensor *const> outputs);

/// One object serves call after call, so that its lists are allocated once.
class CallBuffers {
public:
  explicit CallBuffers(DeviceState &device) : device_(device) {}

  /// Checks or allocates the outputs, and enqueues the copies of inputs.
  void begin(const format::Entry &entry, const SizedPlan &sized, std::span<const Input> inputs,
             std::span<AnyTensor *const> outputs);
  /// Adds the arguments that the model gives, which need no checks and no copies.
  void add_state(std::span<const Input> inputs, std::span<const AnyTensor> outputs);
  /// Enqueues the copies into outputs.
  void write_back(std::span<AnyTensor *const> outputs);
  /// Gives the copies back to the pool.
  void end() { copies_.clear(); }

  const Storage &input(std::size_t index) const { return *inputs_[index]; }
  const Storage &output(std::size_t index) const { return *outputs_[index]; }

private:
  const Storage *make_copy(const AnyTensor &like);
  const Storage *place_input(const format::Plan &plan, std::size_t index, const AnyTensor &tensor,
                             std::span<AnyTensor *const> outputs);

  DeviceState &device_;
  std::vector<const Storage *> inputs_;
  std::vector<const Storage *> outputs_;
  std::vector<AnyTensor> copies_;
};

} // namespace clinker::detail
