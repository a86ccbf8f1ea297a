// All that the copies of a Device, its tensors and its models share.
#pragma once

#include "runtime/faults.h"
#include "runtime/pool.h"
#include "runtime/transfers.h"

#include <map>

namespace clinker::detail {

class LoadedModule;

class DeviceState : public std::enable_shared_from_this<DeviceState> {
public:
  DeviceState(Hardware hardware, const cl::CommandQueue &queue, bool owns_queue,
              std::optional<format::Target> forced_target);

  AnyTensor allocate(DType dtype, const Shape &shape);
  /// Waits for all earlier work, and reports its faults.
  void finish();
  /// The module of these bytes, shared with the device's other models of them.
  std::shared_ptr<LoadedModule> load(const format::Bytes &module);
  void set_trace_callback(TraceCallback callback);
  /// Null if there is none.
  std::shared_ptr<const TraceCallback> trace_callback();

  const Hardware hardware;
  const std::optional<format::Target> forced_target;
  const cl::Context context;
  Pool pool{context, hardware};
  FaultWatch faults;
  Queue queue;
  Transfers transfers{context, hardware, queue};

private:
  std::mutex mutex_;
  std::shared_ptr<const TraceCallback> trace_callback_;
  std::map<std::pair<const std::byte *, std::size_t>, std::weak_ptr<LoadedModule>> modules_;
};

/// The bytes of a dense tensor. Rejects a shape that no tensor can have.
std::size_t checked_bytes(DType dtype, const Shape &shape);

} // namespace clinker::detail
