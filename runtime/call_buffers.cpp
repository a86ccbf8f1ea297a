#include "runtime/call_buffers.h"

#include "runtime/errors.h"

namespace clinker::detail {
namespace {

using format::Parameter;
using format::ParameterKind;

const Storage &storage_of(const AnyTensor &tensor) { return *TensorAccess::storage_of(tensor); }

void check_input(const DeviceState &device, const Parameter &parameter, const Input &input) {
  if (parameter.kind != ParameterKind::tensor) {
    const DType dtype = parameter.kind == ParameterKind::size ? DType::i64 : parameter.dtype;
    if (input.tensor || input.dtype != dtype)
      reject("input '{}' must be a host value of dtype {}", parameter.name, name_of(dtype));
  } else if (!input.tensor || !*input.tensor) {
    reject("input '{}' is null, but must be a tensor: {}", parameter.name, parameter.declared);
  } else {
    check_tensor(device, "input", parameter, *input.tensor);
  }
}

/// Checks the shapes of the outputs that the caller gave, and what they overlap.
void check_outputs(const format::Entry &entry, const SizedPlan &sized,
                   std::span<const Input> inputs, std::span<AnyTensor *const> outputs) {
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const AnyTensor &output = *outputs[i];
    const std::string &name = entry.outputs[i].name;
    for (std::size_t other = 0; other < i; ++other)
      if (outputs[other] == outputs[i] ||
          (output && *outputs[other] &&
           storage_of(output).region.overlaps(storage_of(*outputs[other]).region)))
        reject("outputs '{}' and '{}' overlap; give each its own memory", entry.outputs[other].name,
               name);
    if (!output)
      continue;

    if (output.shape() != sized.output_shapes[i])
      reject("output '{}' has shape {}, but the result has shape {}", name,
             format::shape_text(output.shape()), format::shape_text(sized.output_shapes[i]));
    const Region &region = storage_of(output).region;
    for (std::size_t input = 0; input < inputs.size(); ++input)
      if (const AnyTensor *tensor = inputs[input].tensor)
        if (region.overlaps(storage_of(*tensor).region) && region != storage_of(*tensor).region)
          reject("output '{}' partly overlaps input '{}'; it must be that very memory, or apart "
                 "from it",
                 name, entry.inputs[input].name);
  }
}

} // namespace

void check_tensor(const DeviceState &device, std::string_view role, const Parameter &parameter,
                  const AnyTensor &tensor) {
  const Storage &storage = storage_of(tensor);
  if (tensor.dtype() != parameter.dtype)
    reject("{} '{}' has dtype {}, but must be {}", role, parameter.name, name_of(tensor.dtype()),
           name_of(parameter.dtype));
  if (storage.device.get() != &device)
    reject("{} '{}' belongs to another Device than the model; use one Device, or copies of it",
           role, parameter.name);
  if (storage.mappings.load(std::memory_order_relaxed) > 0)
    reject("{} '{}' is mapped; let its Mapping end before the call", role, parameter.name);
}

void check_arguments(const DeviceState &device, const format::Entry &entry,
                     std::span<const Input> inputs, std::span<AnyTensor *const> outputs) {
  if (inputs.size() != entry.given_inputs().size() ||
      outputs.size() != entry.given_outputs().size())
    reject("the graph has {} inputs and {} outputs, but the call has {} and {}",
           entry.given_inputs().size(), entry.given_outputs().size(), inputs.size(),
           outputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i)
    check_input(device, entry.inputs[i], inputs[i]);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i])
      reject("the pointer to output '{}' is null", entry.outputs[i].name);
    if (!*outputs[i])
      continue;
    check_tensor(device, "output", entry.outputs[i], *outputs[i]);
    if (storage_of(*outputs[i]).is_read_only)
      reject("output '{}' wraps a buffer made with CL_MEM_READ_ONLY", entry.outputs[i].name);
  }
}

void CallBuffers::begin(const format::Entry &entry, const SizedPlan &sized,
                        std::span<const Input> inputs, std::span<AnyTensor *const> outputs) {
  check_outputs(entry, sized, inputs, outputs);
  outputs_.resize(outputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    AnyTensor &output = *outputs[i];
    if (!output)
      output = device_.allocate(entry.outputs[i].dtype, sized.output_shapes[i]);
    outputs_[i] = storage_of(output).is_staged ? make_copy(output) : &storage_of(output);
  }
  inputs_.resize(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i)
    if (inputs[i].tensor)
      inputs_[i] = place_input(*sized.plan, i, *inputs[i].tensor, outputs);
}

void CallBuffers::add_state(std::span<const Input> inputs, std::span<const AnyTensor> outputs) {
  for (const Input &input : inputs)
    inputs_.push_back(input.tensor ? &storage_of(*input.tensor) : nullptr);
  for (const AnyTensor &output : outputs)
    outputs_.push_back(&storage_of(output));
}

const Storage *CallBuffers::make_copy(const AnyTensor &like) {
  return &storage_of(copies_.emplace_back(device_.allocate(like.dtype(), like.shape())));
}

const Storage *CallBuffers::place_input(const format::Plan &plan, std::size_t index,
                                        const AnyTensor &tensor,
                                        std::span<AnyTensor *const> outputs) {
  const Storage &own = storage_of(tensor);
  bool needs_copy = own.is_staged;
  for (std::size_t i = 0; i < outputs.size() && !needs_copy; ++i) {
    if (own.region.bytes() == 0 || outputs_[i]->region != own.region)
      continue;
    // The output's own cl_mem, since OpenCL leaves the use of overlapping sub-buffers undefined.
    if (may_share(plan, index, i))
      return outputs_[i];
    needs_copy = true;
  }
  if (!needs_copy)
    return &own;
  const Storage *copy = make_copy(tensor);
  copy_region(device_, own.region, copy->region);
  return copy;
}

void CallBuffers::write_back(std::span<AnyTensor *const> outputs) {
  for (std::size_t i = 0; i < outputs.size(); ++i)
    if (const Storage &own = storage_of(*outputs[i]); own.is_staged)
      copy_region(device_, outputs_[i]->region, own.region);
}

} // namespace clinker::detail
