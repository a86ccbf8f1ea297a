#include "runtime/state.h"

#include "runtime/errors.h"

namespace clinker::detail {

using format::StateKind;

static const Region &region_of(const AnyTensor &tensor) {
  return TensorAccess::storage_of(tensor)->region;
}

ModelState::ModelState(DeviceState &device, const format::State *declared,
                       std::span<const std::int64_t> sizes)
    : declared(declared), device_(device), sizes_(sizes.begin(), sizes.end()) {
  const std::size_t wanted = declared ? declared->sizes.size() : 0;
  if (sizes.size() != wanted)
    reject("the model's variables have {} sizes, but {} are given", wanted, sizes.size());
}

std::span<const Input> ModelState::complete(const format::Entry &entry,
                                            std::span<const Input> given) {
  if (entry.state_inputs.empty())
    return given;
  inputs_.assign(given.begin(), given.end());
  for (const auto [kind, index] : entry.state_inputs) {
    if (kind == StateKind::variable)
      inputs_.push_back(Input::of(whole_variable(index)));
    else if (kind == StateKind::size)
      inputs_.push_back(Input::scalar(sizes_[index]));
    else
      inputs_.push_back(Input::scalar(kind == StateKind::seed ? stream.seed : stream.calls));
  }
  return inputs_;
}

std::span<const AnyTensor> ModelState::begin_call(const format::Entry &entry,
                                                  const SizedPlan &sized) {
  entry_ = &entry;
  written_.clear();
  for (std::size_t i = 0; i < entry.state_outputs.size(); ++i) {
    const AnyTensor &old = variables[entry.state_outputs[i]];
    written_.push_back(sized.updates_in_place[i] ? old : allocate_like(old));
  }
  return written_;
}

void ModelState::begin_write(std::size_t output) {
  const std::size_t given = entry_->given_outputs().size();
  if (output < given)
    return;
  const std::size_t index = entry_->state_outputs[output - given];
  if (&region_of(written_[output - given]) == &region_of(variables[index]))
    is_torn[index] = true;
}

void ModelState::end_call() {
  const format::Entry &entry = *entry_;
  for (std::size_t i = 0; i < written_.size(); ++i) {
    variables[entry.state_outputs[i]] = std::move(written_[i]);
    is_torn[entry.state_outputs[i]] = false;
  }
  written_.clear();
  stream.calls += std::ranges::count(entry.state_inputs, format::StatePart{StateKind::calls});
}

void ModelState::allocate(const SizedPlan &initializer) {
  variables.clear();
  is_torn.assign(declared->variables.size(), false);
  for (const format::Parameter &each : declared->variables)
    variables.push_back(
        device_.allocate(each.dtype, Shape(format::shape_of(each, initializer.sizes))));
  const std::vector<std::uint32_t> &computed = declared->initializer.state_outputs;
  for (std::size_t i = 0; i < variables.size(); ++i) {
    const Region &region = region_of(variables[i]);
    static constexpr std::uint64_t zero = 0;
    if (region.bytes() > 0 && std::ranges::count(computed, i) == 0)
      check(device_.queue.enqueue(nullptr, clEnqueueFillBuffer, region.buffer, &zero,
                                  size_of(variables[i].dtype()), 0, region.bytes()),
            "clear a variable");
  }
}

const AnyTensor &ModelState::variable(std::size_t index) const {
  if (index >= variables.size())
    reject("the model has no variable {}", index);
  return variables[index];
}

const AnyTensor &ModelState::whole_variable(std::size_t index) const {
  const AnyTensor &own = variable(index);
  if (is_torn[index])
    throw Error(ErrorKind::driver,
                fmt::format("an earlier call failed while it wrote the variable '{}'; give that a "
                            "value again with load, set or reset",
                            declared->variables[index].name));
  return own;
}

AnyTensor ModelState::allocate_like(const AnyTensor &tensor) const {
  return device_.allocate(tensor.dtype(), tensor.shape());
}

AnyTensor ModelState::copy_of(const AnyTensor &tensor) const {
  AnyTensor copy = allocate_like(tensor);
  if (copy.bytes() > 0)
    copy_region(device_, region_of(tensor), region_of(copy));
  return copy;
}

void ModelState::check_fit(std::size_t index, DType dtype, format::ShapeView shape,
                           std::string_view origin) const {
  const AnyTensor &own = variable(index);
  if (dtype != own.dtype() || !std::ranges::equal(shape, own.shape()))
    reject("the variable '{}' is {}{}, but {} is {}{}", declared->variables[index].name,
           name_of(own.dtype()), format::shape_text(own.shape()), origin, name_of(dtype),
           format::shape_text(shape));
}

} // namespace clinker::detail
