// A graph with its inputs on a device, ready to be called.
#pragma once

#include "tools/runner/arguments.h"

#include <clinker/executable.h>

namespace clinker::runner {

/// All that can be read and checked without a device.
struct Request {
  Request(const Options &options, MissingInputs missing);
  const format::Entry &entry() const { return module.entries[arguments.entry]; }

  const Options &options;
  format::Bytes file;
  format::Module module;
  Arguments arguments;
};

class Job {
public:
  explicit Job(const Request &request, bool profiling = false);
  Job(const Job &) = delete;

  /// The first call allocates the outputs, and later ones write into them.
  void call() { executable_.call(request_.arguments.entry, inputs_, output_pointers_); }
  Profile profile() {
    return executable_.profile(request_.arguments.entry, inputs_, output_pointers_);
  }
  /// The last call's results, and then its traced values.
  std::vector<format::HostTensor> download() const;
  /// Writes the file of --state, unless it holds the state already.
  void save_state() const;

  const Device device;

private:
  const Request &request_;
  Executable executable_;
  bool is_resumed_ = false;
  std::vector<AnyTensor> input_tensors_;
  std::vector<Input> inputs_;
  std::vector<AnyTensor> outputs_; ///< the results, and then the traced values
  std::size_t traces_seen_ = 0;
  std::vector<AnyTensor *> output_pointers_;
};

} // namespace clinker::runner
