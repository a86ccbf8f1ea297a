// The command `bench`. Inputs are on the device, outputs exist, and building is not timed.
// stream_us is the median time per call over batches of calls that one wait ends; call_us waits
// after each call.
#include "tools/runner/profile.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace clinker::runner {
namespace {

// The method by which tools/bench/peers.py times the peers.
constexpr int warm_up_calls = 3;
constexpr double batch_us = 30'000;
constexpr double most_calls_per_batch = 500;
constexpr int stream_batches = 7;
constexpr int least_single_calls = 3;

double median_us(Job &job, int calls, int batches) {
  std::vector<double> times(batches);
  std::ranges::generate(times, [&] { return job.time_calls(calls); });
  return median(times);
}

nlohmann::ordered_json time_calls(const Request &request, std::optional<Device> opened) {
  Job job(request, false, std::move(opened));
  const Profile first = job.profile();
  median_us(job, 1, warm_up_calls);
  const auto calls =
      static_cast<int>(std::clamp(batch_us / median_us(job, 1, 1), 1.0, most_calls_per_batch));
  const double stream_us = median_us(job, calls, stream_batches);
  const double call_us = median_us(job, 1, std::max(least_single_calls, calls));
  std::uint64_t device_bytes = job.device.pooled_bytes();
  for (const format::Bytes &constant : request.module.constants)
    device_bytes += constant.view.size();
  if (!request.options.output_path.empty())
    format::write_tensors(request.options.output_path, job.download());
  return {{"device", job.device.info().name},
          {"target", first.target},
          {"launches", first.launches.size()},
          {"device_bytes", device_bytes},
          {"stream_us", stream_us},
          {"call_us", call_us}};
}

void print_report(const nlohmann::ordered_json &report) {
  fmt::print("device    {}\ntarget    {}\nlaunches  {}\n", report["device"].get<std::string>(),
             report["target"].get<std::string>(), report["launches"].get<int>());
  fmt::print("stream    {:.2f} us a call, back to back\ncall      {:.2f} us with a wait\n",
             report["stream_us"].get<double>(), report["call_us"].get<double>());
  fmt::print("memory    {:.2f} MB\n", report["device_bytes"].get<double>() / 1e6);
  if (report.contains("profile"))
    print_profile(report["profile"]);
}

} // namespace

void bench(const Options &options) {
  std::optional<Device> opened = await_module(options);
  const Request request(options, MissingInputs::make_random);
  nlohmann::ordered_json report = time_calls(request, std::move(opened));
  if (options.profile || !options.chrome_trace_path.empty())
    report["profile"] = profile_kernels(request);
  if (options.json)
    fmt::print("{}", json_text(report));
  else
    print_report(report);
}

} // namespace clinker::runner
