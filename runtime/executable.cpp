// The launcher: sets the arguments that changed, and enqueues a plan's kernels.
#include "runtime/call_buffers.h"
#include "runtime/errors.h"
#include "runtime/loops.h"
#include "runtime/process_exit.h"
#include "runtime/state.h"

namespace clinker {
namespace detail {

class Instance {
public:
  Instance(std::shared_ptr<DeviceState> device, const format::Bytes &module, InitialState initial)
      : device_(std::move(device)), loaded_(device_->load(module)), buffers_(*device_),
        loops_(device_->queue),
        state_(*device_, loaded_->module.state ? &*loaded_->module.state : nullptr, initial.sizes) {
    usable_code(*device_, loaded_->module); // fails now, not at the first call
    for (const format::Entry &entry : loaded_->module.entries)
      add_entry(entry);
    if (state_.declared)
      add_entry(state_.declared->initializer);
    reset(initial.seed);
  }

  /// Fills `profile`, unless it is null.
  void call(std::size_t entry, std::span<const Input> inputs, std::span<AnyTensor *const> outputs,
            Profile *profile) {
    if (entry >= loaded_->module.entries.size())
      reject("the model has no entry point {}", entry);
    const Call call{entry, loaded_->module.entries[entry], inputs};
    if (call.entry.traces.empty())
      take_turn(call, outputs, profile);
    else
      trace(call, outputs, profile);
  }

  void reset(std::uint64_t seed) {
    if (!state_.declared)
      return;
    const std::lock_guard lock(mutex_);
    const Call call{planners_.size() - 1, state_.declared->initializer, {}};
    std::vector<AnyTensor> old_variables = state_.variables;
    std::vector<bool> were_torn = state_.is_torn;
    const Stream old_stream = std::exchange(state_.stream, {seed, initializer_call});
    try {
      state_.allocate(planners_.back().plan_for(state_.complete(call.entry, {})));
      enqueue(call, {}, nullptr);
      state_.stream.calls = 0;
    } catch (...) {
      state_.variables = std::move(old_variables);
      state_.is_torn = std::move(were_torn);
      state_.stream = old_stream;
      throw;
    }
  }

  void set(std::size_t variable, const AnyTensor &value) {
    const std::lock_guard lock(mutex_);
    if (!value)
      reject("the value for a variable is null");
    state_.check_fit(variable, value.dtype(), value.shape(), "the value");
    check_tensor(*device_, "the value for", state_.declared->variables[variable], value);
    state_.variables[variable] = state_.copy_of(value);
    state_.is_torn[variable] = false;
  }

  void with_state(const std::function<void(ModelState &)> &use) {
    const std::lock_guard lock(mutex_);
    use(state_);
  }

private:
  /// The number under which initial values are drawn. No run of calls reaches it.
  static constexpr std::uint64_t initializer_call = ~std::uint64_t{0};

  struct Call {
    std::size_t index;
    const format::Entry &entry;
    std::span<const Input> inputs;
    const SizedPlan *sized = nullptr;
  };

  /// Each launch that was made, with its step.
  using Events = std::vector<std::pair<const Step *, cl::Event>>;

  class Launcher final : public LoopHost {
  public:
    Launcher(Instance &instance, const Call &call, bool profiles)
        : instance_(instance), call_(call), profiles_(profiles) {}

    void launch(const Step &step) override {
      instance_.launch(call_, step,
                       profiles_ ? &events.emplace_back(&step, cl::Event()).second : nullptr);
    }
    Memory memory(format::Argument argument) override { return instance_.memory_of(argument); }
    const Input &input(std::uint32_t index) override { return call_.inputs[index]; }

    Events events;

  private:
    Instance &instance_;
    const Call &call_;
    bool profiles_;
  };

  void take_turn(const Call &call, std::span<AnyTensor *const> outputs, Profile *profile) {
    const std::lock_guard lock(mutex_);
    try {
      enqueue(call, outputs, profile);
    } catch (const Error &error) {
      buffers_.end();
      if (error.kind() == ErrorKind::fault)
        throw;
      throw Error(error.kind(), call.entry.graph + ": " + error.what());
    }
  }

  /// The callback runs after the turn, so that it may use the model.
  void trace(const Call &call, std::span<AnyTensor *const> results, Profile *profile) {
    std::vector<AnyTensor> values(call.entry.traces.size());
    std::vector<AnyTensor *> outputs(results.begin(), results.end());
    for (AnyTensor &value : values)
      outputs.push_back(&value);
    take_turn(call, outputs, profile);
    if (const auto callback = device_->trace_callback())
      for (std::size_t i = 0; i < values.size(); ++i)
        (*callback)({call.entry.outputs[results.size() + i].name, call.entry.traces[i], values[i]});
  }

  void add_entry(const format::Entry &entry) {
    planners_.emplace_back(*device_, *loaded_, entry);
    faults_.push_back(entry.faults.empty()
                          ? nullptr
                          : std::make_shared<FaultBuffer>(device_->context, entry.faults));
  }

  void enqueue(Call call, std::span<AnyTensor *const> outputs, Profile *profile) {
    check_arguments(*device_, call.entry, call.inputs, outputs);
    const std::span<const Input> given = call.inputs;
    call.inputs = state_.complete(call.entry, given);
    call.sized = &planners_[call.index].plan_for(call.inputs);
    buffers_.begin(call.entry, *call.sized, given, outputs);
    buffers_.add_state(call.inputs.subspan(given.size()),
                       state_.begin_call(call.entry, *call.sized));
    grow_scratch(*call.sized);

    Launcher launcher(*this, call, profile != nullptr);
    loops_.run(launcher, *call.sized);
    buffers_.write_back(outputs);
    state_.end_call();
    buffers_.end();
    if (faults_[call.index])
      device_->faults.watch(faults_[call.index]);
    if (profile)
      *profile = read_profile(*call.sized, launcher.events);
  }

  void grow_scratch(const SizedPlan &sized) {
    const std::vector<format::SizeId> &wanted = sized.plan->scratch;
    if (scratch_.size() < wanted.size())
      scratch_.resize(wanted.size());
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      const auto bytes =
          static_cast<std::size_t>(std::max<std::int64_t>(sized.sizes[wanted[i]], 0));
      if (!scratch_[i] || scratch_[i].bytes() < bytes) {
        scratch_[i] = {}; // first, so that the pool can make room
        scratch_[i] = device_->allocate(DType::u8, {bytes});
      }
    }
  }

  void launch(const Call &call, const Step &step, cl::Event *done) {
    for (cl_uint i = 0; i < step.launch->arguments.size(); ++i)
      if (const cl_int status = set_argument(call, *step.kernel, i, step.launch->arguments[i]))
        fail_opencl(status, fmt::format("set argument {} of the kernel {}", i, *step.name));
    if (const cl_int status =
            device_->queue.enqueue(done, clEnqueueNDRangeKernel, step.kernel->kernel(), 3, nullptr,
                                   step.global_size.data(), step.local_size.data()))
      fail_opencl(status, "launch the kernel " + *step.name);
  }

  Memory memory_of(format::Argument argument) {
    const auto of = [](const Storage &storage) {
      return Memory{storage.id, storage.kernel_buffer()};
    };
    switch (argument.kind) {
      using enum format::ArgumentKind;
    case input:
      return of(buffers_.input(argument.index));
    case output:
      state_.begin_write(argument.index);
      return of(buffers_.output(argument.index));
    case scratch:
      return of(*TensorAccess::storage_of(scratch_[argument.index]));
    case constant: // no storage's id counts that far
      return {~std::uint64_t{argument.index}, loaded_->constant(argument.index)};
    case carried:
      return loops_.current(argument.index);
    case next:
      return loops_.next(argument.index);
    default:
      return {};
    }
  }

  cl_int set_argument(const Call &call, BoundKernel &bound, cl_uint position,
                      format::Argument argument) {
    std::optional<std::uint64_t> &current = bound.arguments[position];
    const auto set = [&](std::uint64_t identity, std::size_t bytes, const void *value) {
      if (current == identity)
        return CL_SUCCESS;
      const cl_int status = clSetKernelArg(bound.kernel(), position, bytes, value);
      current = status == CL_SUCCESS ? std::optional(identity) : std::nullopt;
      return status;
    };
    const auto set_buffer = [&](std::uint64_t id, cl_mem buffer) {
      return set(id, sizeof(cl_mem), &buffer);
    };
    // The host is little-endian, so a narrow value is the first bytes of a wide one.
    const auto set_bits = [&](std::uint64_t bits, std::size_t bytes) {
      return set(bits, bytes, &bits);
    };

    const std::uint32_t index = argument.index;
    switch (argument.kind) {
      using enum format::ArgumentKind;
    case input:
    case output:
    case scratch:
    case carried:
    case next: {
      const Memory memory = memory_of(argument);
      return set_buffer(memory.id, memory.buffer);
    }
    case round:
      return set_bits(loops_.round(index), sizeof(cl_long));
    case constant:
      return current ? CL_SUCCESS : set_buffer(0, loaded_->constant(index));
    case faults:
      return set_buffer(0, faults_[call.index] ? faults_[call.index]->buffer() : nullptr);
    case scalar:
      return set_bits(call.inputs[index].bits, size_of(call.inputs[index].dtype));
    case size32:
      return set_bits(call.sized->sizes[index], sizeof(cl_uint));
    case size64:
      return set_bits(call.sized->sizes[index], sizeof(cl_ulong));
    }
    return CL_INVALID_ARG_VALUE;
  }

  static cl_ulong time_of(const cl::Event &event, cl_profiling_info moment) {
    cl_ulong nanoseconds = 0;
    check(event.getProfilingInfo(moment, &nanoseconds), "read a kernel's time");
    return nanoseconds;
  }

  Profile read_profile(const SizedPlan &sized, const Events &events) {
    device_->finish();
    Profile profile{std::string(target_name(sized.target)), {}};
    for (const auto &[step, event] : events) {
      const bool is_timed = device_->queue.is_profiling();
      const cl_ulong start = is_timed ? time_of(event, CL_PROFILING_COMMAND_START) : 0;
      const cl_ulong end = is_timed ? time_of(event, CL_PROFILING_COMMAND_END) : 0;
      profile.launches.push_back(
          {*step->name, static_cast<double>(end - start) / 1e3, start,
           static_cast<std::size_t>(step->launch - sized.plan->launches.data())});
    }
    return profile;
  }

  std::shared_ptr<DeviceState> device_;
  std::shared_ptr<LoadedModule> loaded_;
  std::mutex mutex_;
  std::vector<Planner> planners_;                    ///< by entry
  std::vector<std::shared_ptr<FaultBuffer>> faults_; ///< by entry; null where it has none
  CallBuffers buffers_;
  Loops loops_;
  ModelState state_;
  std::vector<AnyTensor> scratch_; ///< all entries' plans share these
};

} // namespace detail

Executable::Executable(const Device &device, std::span<const std::byte> module,
                       std::shared_ptr<const void> owner, InitialState initial)
    : instance_(detail::make_exit_safe<detail::Instance>(
          device.state_, format::Bytes{module, std::move(owner)}, initial)) {}

detail::Instance &Executable::instance() const {
  if (!instance_)
    detail::reject("the model has been moved from");
  return *instance_;
}

void Executable::call(std::size_t entry, std::span<const Input> inputs,
                      std::span<AnyTensor *const> outputs) {
  instance().call(entry, inputs, outputs, nullptr);
}

Profile Executable::profile(std::size_t entry, std::span<const Input> inputs,
                            std::span<AnyTensor *const> outputs) {
  Profile profile;
  instance().call(entry, inputs, outputs, &profile);
  return profile;
}

void Executable::reset(std::uint64_t seed) { instance().reset(seed); }

AnyTensor Executable::get(std::size_t variable) const {
  AnyTensor copy;
  with_state(
      [&](detail::ModelState &state) { copy = state.copy_of(state.whole_variable(variable)); });
  return copy;
}

void Executable::set(std::size_t variable, const AnyTensor &value) {
  instance().set(variable, value);
}

void Executable::with_state(const std::function<void(detail::ModelState &)> &use) const {
  instance().with_state(use);
}

} // namespace clinker
