// A graph with its inputs on a device, ready to be called.
#pragma once

#include "tools/runner/arguments.h"

#include <clinker/executable.h>

namespace clinker::runner {

/// Refuses a file that cannot be written, before the work whose results it is to hold.
void check_writable(const std::string &path);

/// All that can be read and checked without a device.
struct Request {
  Request(const Options &options, MissingInputs missing);
  const format::Entry &entry() const { return module.entries[arguments.entry]; }

  const Options &options;
  format::Bytes file;
  format::Module module;
  Arguments arguments;
};

/// Where clinker has started the runner: opens the device while the model is read, tells the
/// compiler its target, and returns once the module is written.
std::optional<Device> await_module(const Options &options);

class Job {
public:
  explicit Job(const Request &request, bool profiling = false, std::optional<Device> opened = {});
  Job(const Job &) = delete;

  /// The first call allocates the outputs, and later ones write into them.
  void call() { executable_.call(request_.arguments.entry, inputs_, output_pointers_); }
  Profile profile() {
    return executable_.profile(request_.arguments.entry, inputs_, output_pointers_);
  }
  /// Makes calls that one wait ends, and gives the microseconds for each.
  double time_calls(int calls);
  void set_size(std::size_t input, std::int64_t value) { inputs_[input] = Input::scalar(value); }
  /// Goes back to the first state, and spoils the outputs and scratch buffers of these sizes, so
  /// that what the next call fails to write is not right by chance.
  void restart(std::span<const std::size_t> scratch_bytes);
  /// Shows each result, and each variable that the graph writes, in memory that the next reuses.
  void inspect(const std::function<void(const format::HostTensor &)> &look);
  /// The last call's results, and then its traced values. Drop them before the next call.
  std::vector<format::HostTensor> download() const;
  /// Whether there is a file of --state, and it will not hold the state after a call.
  bool outdates_state_file() const;
  void save_state() const { executable_.save(request_.options.state_path); }

  const Device device;

private:
  Executable new_executable() const;

  const Request &request_;
  Executable executable_;
  bool is_resumed_ = false;
  std::vector<AnyTensor> input_tensors_;
  std::vector<Input> inputs_;
  std::vector<AnyTensor> outputs_; ///< the results, and then the traced values
  std::size_t traces_seen_ = 0;
  std::vector<AnyTensor *> output_pointers_;
  std::vector<std::byte> junk_; ///< NaN in every float dtype
  std::vector<std::byte> inspected_;
};

} // namespace clinker::runner
