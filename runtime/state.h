// What one model keeps between calls: its variables, their sizes, and its place in the random
// stream.
#pragma once

#include "runtime/format/sizes.h"
#include "runtime/planner.h"

namespace clinker::detail {

struct Stream {
  std::uint64_t seed = 0;
  std::uint64_t calls = 0;
};

class ModelState {
public:
  /// `declared` is null for a model without state.
  ModelState(DeviceState &device, const format::State *declared,
             std::span<const std::int64_t> sizes);

  /// `given`, and then the entry's parts of the state. The result is valid until the next call.
  std::span<const Input> complete(const format::Entry &entry, std::span<const Input> given);
  /// The tensors that a call writes for Entry::state_outputs: each variable's own where the plan
  /// allows, and otherwise a new one.
  std::span<const AnyTensor> begin_call(const format::Entry &entry, const SizedPlan &sized);
  /// Notes that a command may write an output of that call. A variable that it overwrites is torn
  /// until the call ends.
  void begin_write(std::size_t output);
  /// Once all of a call is enqueued, puts those tensors in the variables' places.
  void end_call();

  /// Gives each variable new memory, with zeros unless the initializer writes it.
  void allocate(const SizedPlan &initializer);

  /// Throws for a variable that is torn.
  const AnyTensor &whole_variable(std::size_t index) const;
  AnyTensor allocate_like(const AnyTensor &tensor) const;
  AnyTensor copy_of(const AnyTensor &tensor) const;
  /// Rejects what cannot be a variable's value. `origin` names that value for the message.
  void check_fit(std::size_t index, DType dtype, format::ShapeView shape,
                 std::string_view origin) const;

  const format::State *const declared;
  std::vector<AnyTensor> variables;
  std::vector<bool> is_torn; ///< by variable: a failed call may have left it half written
  Stream stream;

private:
  const AnyTensor &variable(std::size_t index) const;

  DeviceState &device_;
  std::vector<std::int64_t> sizes_;
  std::vector<Input> inputs_;
  const format::Entry *entry_ = nullptr; ///< of the call that began last
  std::vector<AnyTensor> written_;
};

} // namespace clinker::detail
