#include "runtime/device_state.h"
#include "runtime/errors.h"
#include "runtime/loaded_module.h"
#include "runtime/process_exit.h"

namespace clinker {
namespace detail {

DeviceState::DeviceState(Hardware hardware, const cl::CommandQueue &queue, bool owns_queue,
                         std::optional<format::Target> forced_target)
    : hardware(std::move(hardware)), forced_target(forced_target),
      context(query<CL_QUEUE_CONTEXT>(queue)), queue(queue, owns_queue) {}

AnyTensor DeviceState::allocate(DType dtype, const Shape &shape) {
  Storage *storage = pool.take(checked_bytes(dtype, shape));
  storage->device = shared_from_this();
  return TensorAccess::make(storage, dtype, shape);
}

void DeviceState::finish() {
  queue.finish();
  faults.report(queue);
}

void DeviceState::set_trace_callback(TraceCallback callback) {
  auto other = callback ? std::make_shared<const TraceCallback>(std::move(callback)) : nullptr;
  const std::lock_guard lock(mutex_);
  trace_callback_.swap(other);
}

std::shared_ptr<const TraceCallback> DeviceState::trace_callback() {
  const std::lock_guard lock(mutex_);
  return trace_callback_;
}

std::shared_ptr<LoadedModule> DeviceState::load(const format::Bytes &module) {
  const std::lock_guard lock(mutex_);
  std::erase_if(modules_, [](const auto &item) { return item.second.expired(); });
  std::weak_ptr<LoadedModule> &known = modules_[{module.view.data(), module.view.size()}];
  std::shared_ptr<LoadedModule> loaded = known.lock();
  if (!loaded)
    known = loaded = std::make_shared<LoadedModule>(context, hardware, module);
  return loaded;
}

std::size_t checked_bytes(DType dtype, const Shape &shape) {
  if (static_cast<std::size_t>(dtype) >= dtype_table.size())
    reject("{} is not a dtype", static_cast<int>(dtype));
  return failing_as(ErrorKind::invalid_argument, [&] { return format::byte_count(dtype, shape); });
}

} // namespace detail

using namespace detail;

namespace {

std::optional<format::Target> parse_target(std::string_view name) {
  const std::optional<format::Target> target = format::target_named(name);
  if (!target && !name.empty())
    reject("there is no target '{}'; choose generic, nvidia or cpu", name);
  return target;
}

} // namespace

Device::Device(const DeviceOptions &options) {
  const std::optional<format::Target> target = parse_target(options.target);
  Hardware hardware = choose_hardware(options.match);
  const std::string action = "open " + hardware.info.name;
  cl_int status = CL_SUCCESS;
  const cl::Context context(hardware.device, nullptr, nullptr, nullptr, &status);
  check(status, action);
  const cl_command_queue_properties properties = options.profiling ? CL_QUEUE_PROFILING_ENABLE : 0;
  const cl::CommandQueue queue(context, hardware.device, properties, &status);
  check(status, action);
  state_ = make_exit_safe<DeviceState>(std::move(hardware), queue, true, target);
}

Device::Device(cl_command_queue queue, std::string_view target) {
  if (!queue)
    reject("the cl_command_queue is null");
  const cl::CommandQueue retained(queue, true);
  state_ = make_exit_safe<DeviceState>(Hardware(query<CL_QUEUE_DEVICE>(retained)), retained, false,
                                       parse_target(target));
}

std::vector<DeviceInfo> Device::list() {
  std::vector<DeviceInfo> infos;
  for (const Hardware &hardware : find_hardware())
    infos.push_back(hardware.info);
  return infos;
}

const DeviceInfo &Device::info() const { return state_->hardware.info; }
cl_command_queue Device::queue() const { return state_->queue.handle(); }
cl_context Device::context() const { return state_->context(); }
cl_device_id Device::id() const { return state_->hardware.device(); }

AnyTensor Device::empty(DType dtype, const Shape &shape) const {
  return state_->allocate(dtype, shape);
}

AnyTensor Device::wrap(cl_mem buffer, DType dtype, const Shape &shape, Layout layout) const {
  std::unique_ptr<Storage> storage = wrap_buffer(*state_, buffer, dtype, shape, layout);
  storage->device = state_;
  return TensorAccess::make(storage.release(), dtype, shape);
}

void Device::wait_for(cl_event event) const {
  if (!event)
    reject("the cl_event to wait for is null");
  state_->queue.wait_for(event);
}

Event Device::record() const {
  const auto owner = make_exit_safe<cl::Event>(state_->queue.record());
  return {owner, (*owner)()};
}

void Device::finish() const { state_->finish(); }

void Device::on_trace(TraceCallback callback) const {
  state_->set_trace_callback(std::move(callback));
}

std::uint64_t Device::pooled_bytes() const { return state_->pool.bytes(); }

void Device::trim() const {
  state_->pool.trim();
  state_->transfers.trim();
}

} // namespace clinker
