// The commands `devices` and `run`, and how they print for a reader.
#include "runtime/format/sizes.h"
#include "tools/runner/job.h"

#include <fmt/core.h>

#include <cmath>

namespace clinker::runner {
namespace {

// As in NumPy: of a tensor with more elements, only the ends of each axis are shown.
constexpr std::size_t most_elements_in_full = 1000;
constexpr std::int64_t items_at_each_end = 3;
constexpr std::int64_t items_per_line = 10;

/// Bounds the queue of a long run, and ends the run soon after a fault.
constexpr std::uint64_t steps_per_wait = 256;

/// A float gets the fewest digits that read back as the same value.
template <typename T> std::string element_text(T value) {
  if constexpr (std::is_arithmetic_v<T>) {
    return fmt::format("{}", value);
  } else {
    for (int digits = 1; std::isfinite(static_cast<float>(value)); ++digits) {
      const double rounded = std::stod(fmt::format("{:.{}g}", static_cast<float>(value), digits));
      if (T(rounded).bits == value.bits)
        return fmt::format("{}", rounded);
    }
    return fmt::format("{}", static_cast<float>(value));
  }
}

/// The part of a tensor that spans the axes from `axis` on, and is the `block`th of those.
std::string block_text(const format::HostTensor &tensor, std::size_t axis, std::int64_t block) {
  std::string text;
  if (axis == tensor.shape.size()) {
    visit_dtype(tensor.dtype, [&]<typename T>(T) {
      text = element_text(reinterpret_cast<const T *>(tensor.data.view.data())[block]);
    });
    return text;
  }
  const std::int64_t extent = tensor.shape[axis];
  const bool is_cut = extent > 2 * items_at_each_end &&
                      tensor.data.view.size() > most_elements_in_full * size_of(tensor.dtype);
  const bool is_last = axis + 1 == tensor.shape.size();
  for (std::int64_t i = 0; i < extent; ++i) {
    const bool is_same_line = is_last && (is_cut || i % items_per_line != 0);
    const std::string separator = is_same_line ? ", " : ",\n" + std::string(axis + 1, ' ');
    if (is_cut && i == items_at_each_end) {
      text += separator + "...";
      i = extent - items_at_each_end;
    }
    text += (i == 0 ? "" : separator) + block_text(tensor, axis + 1, block * extent + i);
  }
  return "[" + text + "]";
}

void print(const format::HostTensor &value) {
  fmt::print("{}: {}{} ={}{}\n", value.name, name_of(value.dtype), format::shape_text(value.shape),
             value.shape.empty() ? ' ' : '\n',
             value.data.view.empty() ? "[]" : block_text(value, 0, 0));
}

/// Saves what Job::download gave, or prints it with the traced values first.
void give(const Request &request, std::span<const format::HostTensor> values) {
  if (!request.options.output_path.empty())
    return format::write_tensors(request.options.output_path, values);
  const std::vector<std::string> &places = request.entry().traces;
  for (std::size_t i = 0; i < places.size(); ++i) {
    fmt::print("{}: ", places[i]);
    print(values.last(places.size())[i]);
  }
  std::ranges::for_each(values.first(values.size() - places.size()), print);
}

} // namespace

void list_devices() {
  int position = 0;
  for (const DeviceInfo &info : Device::list())
    fmt::print("{}: {}\n   {}, {} compute units, {:.1f} GiB, {}, target {}\n   {}, driver {}\n",
               position++, info.name, info.kind, info.compute_units,
               static_cast<double>(info.memory_bytes) / (1 << 30), info.has_f64 ? "f64" : "no f64",
               info.target, info.platform, info.driver_version);
}

void run(const Options &options) {
  std::optional<Device> opened = await_module(options);
  const Request request(options, MissingInputs::refuse);
  Job job(request, false, std::move(opened));
  // Closing a GPU takes longer than a small run, and the runtime skips it as the process exits.
  static const Device kept_open = job.device;
  if (job.outdates_state_file())
    check_writable(options.state_path);
  try {
    for (std::uint64_t step = 1; step <= options.steps; ++step) {
      job.call();
      if (step % steps_per_wait == 0 || step == options.steps || !request.entry().traces.empty())
        job.device.finish();
    }
  } catch (const Error &error) {
    // The values that led to a fault are what a trace is for.
    if (error.kind() == ErrorKind::fault && !request.entry().traces.empty())
      give(request, job.download());
    throw;
  }
  const std::vector<format::HostTensor> values = job.download();
  if (job.outdates_state_file())
    job.save_state();
  give(request, values);
}

} // namespace clinker::runner
