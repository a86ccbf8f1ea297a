// An OpenCL device with a command queue and a pool of memory.
#pragma once

#include "tensor.h"

#include <functional>
#include <memory>
#include <string>
#include <string_view>

// NOLINTBEGIN(readability-identifier-naming): what OpenCL's handles point to
struct _cl_command_queue;
struct _cl_context;
struct _cl_device_id;
struct _cl_event;
// NOLINTEND(readability-identifier-naming)

namespace clinker {

namespace detail {
class DeviceState;
}

struct DeviceInfo {
  std::string name;
  std::string platform;
  std::string driver_version;
  std::string kind;   ///< "gpu", "cpu" or "accelerator"
  std::string target; ///< whose kernels suit it best: "generic", "nvidia" or "cpu"
  std::uint32_t compute_units = 0;
  std::uint64_t memory_bytes = 0;
  bool has_f64 = false;
  bool shares_host_memory = false;
};

struct DeviceOptions {
  /// Part of a device's name, platform or kind, in any case, or its position in Device::list().
  /// If empty, the environment variable CLINKER_DEVICE; if that is empty too, the best device.
  std::string match;
  std::string target;     ///< if not empty, the only target whose kernels are run
  bool profiling = false; ///< lets Executable::profile time kernels
};

/// Shares a reference to a cl_event.
using Event = std::shared_ptr<_cl_event>;

/// A named value inside a call of a model that was compiled with --trace.
struct Trace {
  const std::string &name;  ///< as "h", or "dense.h#2" for the second of that name in `fn dense`
  const std::string &place; ///< "file:line:column"
  const AnyTensor &value;   ///< a copy of this handle stays valid, and no later call changes it
};
using TraceCallback = std::function<void(const Trace &)>;

/// Copies share the device, which stays open while a copy, a tensor or a model uses it. All that is
/// asked of one device runs in order. Any thread may use it.
class Device {
public:
  Device() : Device(DeviceOptions{}) {}
  explicit Device(std::string_view match) : Device(DeviceOptions{std::string(match), {}, false}) {}
  explicit Device(const DeviceOptions &options);
  /// Retains the application's own cl_command_queue and enqueues all work on it. If it is out of
  /// order, use wait_for and record to order the application's commands with that work.
  explicit Device(_cl_command_queue *queue, std::string_view target = {});

  /// The devices that can run a model, the best first.
  static std::vector<DeviceInfo> list();

  const DeviceInfo &info() const;
  _cl_command_queue *queue() const;
  _cl_context *context() const;
  _cl_device_id *id() const;

  /// A tensor of pooled memory whose elements are not set.
  AnyTensor empty(DType dtype, const Shape &shape) const;
  template <typename T> Tensor<T> empty(const Shape &shape) const {
    return Tensor<T>(empty(dtype_of<T>, shape));
  }

  /// A tensor with a copy of host data. It may wait for earlier calls.
  template <typename T> Tensor<T> upload(std::span<const T> elements, const Shape &shape) const {
    Tensor<T> tensor = empty<T>(shape);
    tensor.upload(elements);
    return tensor;
  }
  template <typename T> Tensor<T> upload(const std::vector<T> &elements, const Shape &shape) const {
    return upload(std::span<const T>(elements), shape);
  }
  template <typename T>
  Tensor<T> upload(std::initializer_list<T> elements, const Shape &shape) const {
    return upload(std::span<const T>(elements.begin(), elements.size()), shape);
  }
  template <typename T> Tensor<T> upload(const T *elements, const Shape &shape) const {
    Tensor<T> tensor = empty<T>(shape);
    tensor.upload({elements, tensor.size()});
    return tensor;
  }

  /// Retains a cl_mem of this device's context, and views it as a tensor.
  AnyTensor wrap(_cl_mem *buffer, DType dtype, const Shape &shape, Layout layout = {}) const;
  template <typename T>
  Tensor<T> wrap(_cl_mem *buffer, const Shape &shape, Layout layout = {}) const {
    return Tensor<T>(wrap(buffer, dtype_of<T>, shape, layout));
  }

  /// Makes later work wait for a cl_event of this device's context. Does not wait itself.
  void wait_for(_cl_event *event) const;
  /// An event that completes when all earlier work has. Starts that work, and does not wait.
  Event record() const;
  /// Waits for all earlier work, and reports its faults.
  void finish() const;

  /// Has each call of a model that was compiled with --trace hand its values to the callback, in
  /// order, on the calling thread, once its kernels are enqueued. An empty callback ends that.
  void on_trace(TraceCallback callback) const;

  /// All the memory that the pool holds, idle or not: tensors, variables and scratch.
  std::uint64_t pooled_bytes() const;
  /// Gives the pool's idle memory, and the pinned memory of transfers, back to the driver.
  void trim() const;

private:
  friend class Executable;
  std::shared_ptr<detail::DeviceState> state_;
};

} // namespace clinker
