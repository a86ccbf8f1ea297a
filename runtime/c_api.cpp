// The C API: each function calls the C++ one and turns its exception into a status.
#include "runtime/c_guard.h"
#include "runtime/opencl.h"

using namespace clinker;
using detail::guard;
using detail::reject;
using detail::required;

static_assert(CLINKER_INVALID_ARGUMENT == static_cast<int>(ErrorKind::invalid_argument) &&
              CLINKER_DRIVER_ERROR == static_cast<int>(ErrorKind::driver));
static_assert(CLINKER_F64 == static_cast<int>(DType::f64));

namespace {

/// No destructor, so that a call from an atexit handler finds it whole.
thread_local std::array<char, 4096> last_error;

template <typename T> std::span<T> array_of(T *elements, std::size_t count, std::string_view name) {
  return {count == 0 ? nullptr : &required(elements, name), count};
}

/// Stores a new handle around what `make` returns.
template <typename Handle, typename Make> clinker_status create(Handle **result, Make make) {
  return guard([&] {
    Handle *&place = required(result, "result");
    place = new Handle{make()};
  });
}

DType to_dtype(clinker_dtype dtype) {
  if (static_cast<std::size_t>(dtype) >= dtype_table.size())
    reject("{} is not a clinker_dtype", static_cast<int>(dtype));
  return static_cast<DType>(dtype);
}

Input to_input(const clinker_input &input) {
  if (input.tensor)
    return Input::of(*input.tensor);
  return input.value ? Input::of(to_dtype(input.dtype), input.value) : Input{};
}

/// A list that needs no allocation for the arguments of any usual graph.
template <typename T> class ShortList {
public:
  explicit ShortList(std::size_t count)
      : many_(count > few_.size() ? count : 0),
        items(many_.empty() ? few_.data() : many_.data(), count) {}

private:
  std::array<T, 16> few_{};
  std::vector<T> many_;

public:
  const std::span<T> items;
};

void call(clinker_model &model, std::size_t entry, std::span<const clinker_input> given,
          std::span<clinker_tensor **const> results) {
  const ShortList<Input> inputs(given.size());
  std::ranges::transform(given, inputs.items.begin(), to_input);
  const ShortList<AnyTensor *> outputs(results.size());
  const ShortList<std::unique_ptr<clinker_tensor>> made(results.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (std::ranges::count(results, results[i]) > 1)
      reject("two outputs are the same pointer");
    if (!required(results[i], "output"))
      made.items[i] = std::make_unique<clinker_tensor>();
    outputs.items[i] = made.items[i] ? made.items[i].get() : *results[i];
  }
  model.call(entry, inputs.items, outputs.items);
  for (std::size_t i = 0; i < results.size(); ++i)
    if (made.items[i])
      *results[i] = made.items[i].release();
}

} // namespace

clinker_status detail::fail_with(clinker_status status, const char *message) {
  std::snprintf(last_error.data(), last_error.size(), "%s", message);
  return status;
}

const char *clinker_last_error() { return last_error.data(); }

clinker_status clinker_device_open(const char *match, clinker_device **device) {
  return create(device, [&] { return Device(std::string_view(match ? match : "")); });
}

clinker_status clinker_device_from_queue(cl_command_queue queue, clinker_device **device) {
  return create(device, [&] { return Device(queue); });
}

void clinker_device_release(clinker_device *device) { delete device; }

const char *clinker_device_name(const clinker_device *device) {
  return device ? device->info().name.c_str() : nullptr;
}

cl_command_queue clinker_device_queue(const clinker_device *device) {
  return device ? device->queue() : nullptr;
}

clinker_status clinker_device_wait_for(clinker_device *device, cl_event event) {
  return guard([&] { required(device, "device").wait_for(event); });
}

clinker_status clinker_device_record(clinker_device *device, cl_event *event) {
  return guard([&] {
    cl_event &result = required(event, "event");
    const Event recorded = required(device, "device").record();
    detail::check(clRetainEvent(recorded.get()), "record an event");
    result = recorded.get();
  });
}

clinker_status clinker_device_finish(clinker_device *device) {
  return guard([&] { required(device, "device").finish(); });
}

clinker_status clinker_device_on_trace(clinker_device *device,
                                       void (*callback)(void *, const char *, const char *,
                                                        const clinker_tensor *),
                                       void *context) {
  const auto relay = [=](const Trace &trace) {
    const clinker_tensor value{trace.value};
    callback(context, trace.name.c_str(), trace.place.c_str(), &value);
  };
  return guard([&] { required(device, "device").on_trace(callback ? relay : TraceCallback()); });
}

clinker_status clinker_device_trim(clinker_device *device) {
  return guard([&] { required(device, "device").trim(); });
}

clinker_status clinker_tensor_create(clinker_device *device, clinker_dtype dtype, size_t rank,
                                     const int64_t *shape, clinker_tensor **tensor) {
  return create(tensor, [&] {
    return required(device, "device").empty(to_dtype(dtype), array_of(shape, rank, "shape"));
  });
}

clinker_status clinker_tensor_wrap(clinker_device *device, cl_mem buffer, clinker_dtype dtype,
                                   size_t rank, const int64_t *shape, size_t offset,
                                   size_t row_pitch, clinker_tensor **tensor) {
  return create(tensor, [&] {
    return required(device, "device")
        .wrap(buffer, to_dtype(dtype), array_of(shape, rank, "shape"), {offset, row_pitch});
  });
}

void clinker_tensor_release(clinker_tensor *tensor) { delete tensor; }

clinker_dtype clinker_tensor_dtype(const clinker_tensor *tensor) {
  return static_cast<clinker_dtype>(tensor->dtype());
}
size_t clinker_tensor_rank(const clinker_tensor *tensor) { return tensor->shape().size(); }
const int64_t *clinker_tensor_shape(const clinker_tensor *tensor) { return tensor->shape().data(); }
size_t clinker_tensor_bytes(const clinker_tensor *tensor) { return tensor->bytes(); }
cl_mem clinker_tensor_buffer(const clinker_tensor *tensor) { return tensor->buffer(); }
size_t clinker_tensor_offset(const clinker_tensor *tensor) { return tensor->layout().offset; }

clinker_status clinker_tensor_upload(clinker_tensor *tensor, const void *source, size_t bytes) {
  return guard([&] {
    required(tensor, "tensor")
        .write_bytes(array_of(static_cast<const std::byte *>(source), bytes, "source"));
  });
}

clinker_status clinker_tensor_download(const clinker_tensor *tensor, void *destination,
                                       size_t bytes) {
  return guard([&] {
    required(tensor, "tensor")
        .read_bytes(array_of(static_cast<std::byte *>(destination), bytes, "destination"));
  });
}

clinker_status clinker_tensor_map(clinker_tensor *tensor, void **elements) {
  return guard([&] {
    void *&result = required(elements, "elements");
    result = required(tensor, "tensor").map_bytes();
  });
}

void clinker_tensor_unmap(clinker_tensor *tensor, void *elements) {
  if (tensor)
    tensor->unmap_bytes(elements);
}

clinker_status clinker_model_create(clinker_device *device, const void *module, size_t bytes,
                                    const int64_t *sizes, size_t size_count,
                                    clinker_model **model) {
  return create(model, [&] {
    return Executable(required(device, "device"),
                      array_of(static_cast<const std::byte *>(module), bytes, "module"), nullptr,
                      {array_of(sizes, size_count, "sizes")});
  });
}

void clinker_model_release(clinker_model *model) { delete model; }

clinker_status clinker_model_call(clinker_model *model, size_t entry, const clinker_input *inputs,
                                  size_t input_count, clinker_tensor **const *outputs,
                                  size_t output_count) {
  return guard([&] {
    call(required(model, "model"), entry, array_of(inputs, input_count, "inputs"),
         array_of(outputs, output_count, "outputs"));
  });
}

clinker_status clinker_model_reset(clinker_model *model, uint64_t seed) {
  return guard([&] { required(model, "model").reset(seed); });
}

clinker_status clinker_model_get(const clinker_model *model, size_t variable,
                                 clinker_tensor **value) {
  return create(value, [&] { return required(model, "model").get(variable); });
}

clinker_status clinker_model_set(clinker_model *model, size_t variable,
                                 const clinker_tensor *value) {
  return guard([&] { required(model, "model").set(variable, required(value, "value")); });
}
