#include "tools/runner/job.h"

#include "runtime/format/files.h"
#include "runtime/format/module_file.h"
#include "runtime/host_tensor.h"

#include <chrono>
#include <filesystem>
#include <sys/socket.h>
#include <unistd.h>

namespace clinker::runner {

void check_writable(const std::string &path) {
  struct Possible {};
  try {
    format::write_file(path, {}, {}, [] { throw Possible(); });
  } catch (const Possible &) {
    // The trial has ended before it replaced anything.
  }
}

/// Refuses now what would otherwise fail after the last step.
static void check_state_path(const Options &options, const format::Module &module) {
  namespace fs = std::filesystem;
  const fs::path path = fs::weakly_canonical(fs::absolute(options.state_path));
  const auto refuse = [&](const std::string &reason) {
    throw format::Error("--state " + options.state_path + ": " + reason);
  };
  if (!module.state)
    refuse("the model has no variables and draws no random numbers");
  if (path.extension() != ".safetensors")
    refuse("name a .safetensors file");
  if (!fs::is_directory(path.parent_path()))
    refuse("its folder does not exist");
  if (!options.output_path.empty() &&
      path == fs::weakly_canonical(fs::absolute(options.output_path)))
    refuse("-o names the same file; give the results another");
}

Request::Request(const Options &options, MissingInputs missing)
    : options(options), file(format::map_file(options.module_path)) {
  try {
    module = format::parse_module(file);
  } catch (const format::Error &error) {
    throw format::Error("cannot read '" + options.module_path + "': " + error.what());
  }
  if (!options.output_path.empty() && !format::is_tensor_file_name(options.output_path))
    throw format::Error("-o " + options.output_path + ": name a .npy, .npz or .safetensors file");
  if (!options.chrome_trace_path.empty() && !options.chrome_trace_path.ends_with(".json"))
    throw format::Error("--chrome-trace " + options.chrome_trace_path + ": name a .json file");
  if (!options.state_path.empty())
    check_state_path(options, module);
  arguments = gather_arguments(module, options, missing);
  if (!options.output_path.empty())
    format::check_tensor_count(options.output_path, entry().given_outputs().size());
  for (const std::string &path :
       {options.output_path, options.chrome_trace_path, options.tuning_path})
    if (!path.empty())
      check_writable(path);
}

static Device open_device(const Options &options, bool profiling = false) {
  return Device(DeviceOptions{options.device, options.target, profiling});
}

std::optional<Device> await_module(const Options &options) {
  if (options.compiler_socket < 0)
    return std::nullopt;
  std::optional<Device> device;
  try {
    device = open_device(options);
  } catch (const Error &) {
    // The Job meets this again, after any error in the model or the inputs.
  }
  const std::string target = device ? device->info().target : "";
  ::send(options.compiler_socket, target.data(), target.size(), MSG_NOSIGNAL);
  ::shutdown(options.compiler_socket, SHUT_WR);
  char ready = 0;
  ssize_t count = 0;
  do
    count = ::read(options.compiler_socket, &ready, 1);
  while (count < 0 && errno == EINTR);
  if (count != 1) // the compiler has reported why there is no module
    std::exit(EXIT_FAILURE);
  return device;
}

Job::Job(const Request &request, bool profiling, std::optional<Device> opened)
    : device(opened ? std::move(*opened) : open_device(request.options, profiling)),
      request_(request), executable_(new_executable()),
      input_tensors_(request.entry().given_inputs().size()),
      outputs_(request.entry().given_outputs().size()) {
  if (const std::string &path = request.options.state_path; std::filesystem::exists(path)) {
    executable_.load(path);
    is_resumed_ = true;
  }
  for (std::size_t i = 0; i < input_tensors_.size(); ++i) {
    const format::HostTensor &value = request.arguments.values[i];
    if (request.entry().inputs[i].kind != format::ParameterKind::tensor) {
      inputs_.push_back(Input::of(value.dtype, value.data.view.data()));
      continue;
    }
    input_tensors_[i] = device.empty(value.dtype, value.shape);
    input_tensors_[i].write_bytes(value.data.view);
    inputs_.push_back(Input::of(input_tensors_[i]));
  }
  const std::size_t results = request.entry().results().size();
  for (AnyTensor &output : std::span(outputs_).first(results))
    output_pointers_.push_back(&output);
  device.on_trace([this, results](const Trace &trace) {
    outputs_[results + traces_seen_++ % (outputs_.size() - results)] = trace.value;
  });
}

bool Job::outdates_state_file() const {
  const format::Entry &entry = request_.entry();
  const bool draws =
      std::ranges::count(entry.state_inputs, format::StatePart{format::StateKind::calls}) > 0;
  return !request_.options.state_path.empty() &&
         (!is_resumed_ || draws || !entry.state_outputs.empty());
}

/// The tensor's own memory, which no call may use while the result lives.
static format::Bytes mapped(const AnyTensor &tensor) {
  const std::shared_ptr<void> elements(tensor.map_bytes(),
                                       [tensor](void *start) { tensor.unmap_bytes(start); });
  return {{static_cast<const std::byte *>(elements.get()), tensor.bytes()}, elements};
}

std::vector<format::HostTensor> Job::download() const {
  device.finish();
  std::vector<format::HostTensor> results;
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    const std::string &name = request_.entry().outputs[i].name;
    results.push_back(device.info().shares_host_memory
                          ? detail::on_host(name, outputs_[i], mapped(outputs_[i]))
                          : detail::host_copy(name, outputs_[i]));
  }
  return results;
}

void Job::inspect(const std::function<void(const format::HostTensor &)> &look) {
  const auto show = [&](const std::string &name, const AnyTensor &tensor) {
    inspected_.resize(std::max(inspected_.size(), tensor.bytes()));
    const std::span<std::byte> data = std::span(inspected_).first(tensor.bytes());
    tensor.read_bytes(data);
    look(detail::on_host(name, tensor, {data, nullptr}));
  };
  for (std::size_t i = 0; i < outputs_.size(); ++i)
    show(request_.entry().outputs[i].name, outputs_[i]);
  for (const std::uint32_t variable : request_.entry().state_outputs)
    show(request_.module.state->variables[variable].name, executable_.get(variable));
}

Executable Job::new_executable() const {
  return {device,
          request_.file.view,
          request_.file.owner,
          {request_.arguments.state_sizes, request_.options.seed}};
}

void Job::restart(std::span<const std::size_t> scratch_bytes) {
  executable_ = new_executable();
  if (is_resumed_)
    executable_.load(request_.options.state_path);
  // The old scratch is back in the pool, where the next call finds these.
  std::vector<AnyTensor> spoiled = outputs_;
  for (const std::size_t bytes : scratch_bytes)
    spoiled.push_back(device.empty(DType::u8, {bytes}));
  for (AnyTensor &tensor : spoiled) {
    junk_.resize(std::max(junk_.size(), tensor.bytes()), std::byte{0xff});
    tensor.write_bytes(std::span(junk_).first(tensor.bytes()));
  }
}

double Job::time_calls(int calls) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  for (int made = 0; made < calls; ++made)
    call();
  device.finish();
  return std::chrono::duration<double, std::micro>(Clock::now() - start).count() / calls;
}

} // namespace clinker::runner
