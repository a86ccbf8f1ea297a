// The command `bench`. Inputs are on the device, outputs exist, and building is not timed.
// stream_us is the median time per call over batches of calls that one wait ends; call_us waits
// after each call.
#include "tools/runner/job.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <chrono>
#include <cmath>

namespace clinker::runner {
namespace {

// The method by which tools/bench/peers.py times the peers.
constexpr int warm_up_calls = 3;
constexpr double batch_us = 30'000;
constexpr double most_calls_per_batch = 500;
constexpr int stream_batches = 7;
constexpr int least_single_calls = 3;

constexpr int profiled_calls = 15;

/// Rounded to a hundredth of a microsecond.
double median(std::vector<double> times) {
  std::sort(times.begin(), times.end());
  const double middle = (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
  return std::round(middle * 100) / 100;
}

double median_us(Job &job, int calls, int batches) {
  using Clock = std::chrono::steady_clock;
  std::vector<double> times;
  for (int batch = 0; batch < batches; ++batch) {
    const Clock::time_point start = Clock::now();
    for (int call = 0; call < calls; ++call)
      job.call();
    job.device.finish();
    times.push_back(std::chrono::duration<double, std::micro>(Clock::now() - start).count() /
                    calls);
  }
  return median(times);
}

nlohmann::ordered_json time_calls(const Request &request) {
  Job job(request);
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

/// On a queue of its own, since profiling slows each launch.
nlohmann::ordered_json time_launches(const Request &request) {
  Job job(request, /*profiling=*/true);
  const Profile first = job.profile();
  std::vector<std::vector<double>> times(first.launches.size());
  for (int call = 0; call < profiled_calls; ++call) {
    const Profile profile = job.profile();
    for (std::size_t i = 0; i < times.size(); ++i)
      times[i].push_back(profile.launches[i].microseconds);
  }
  auto launches = nlohmann::ordered_json::array();
  for (std::size_t i = 0; i < times.size(); ++i)
    launches.push_back({{"kernel", first.launches[i].kernel}, {"us", median(times[i])}});
  return launches;
}

void print_report(const nlohmann::ordered_json &report) {
  fmt::print("device    {}\ntarget    {}\nlaunches  {}\n", report["device"].get<std::string>(),
             report["target"].get<std::string>(), report["launches"].get<int>());
  fmt::print("stream    {:.2f} us a call, back to back\ncall      {:.2f} us with a wait\n",
             report["stream_us"].get<double>(), report["call_us"].get<double>());
  fmt::print("memory    {:.2f} MB\n", report["device_bytes"].get<double>() / 1e6);
  if (report.contains("profile"))
    for (const auto &launch : report["profile"])
      fmt::print("{:12.2f} us  {}\n", launch["us"].get<double>(),
                 launch["kernel"].get<std::string>());
}

} // namespace

void bench(const Options &options) {
  const Request request(options, MissingInputs::make_random);
  nlohmann::ordered_json report = time_calls(request);
  if (options.profile)
    report["profile"] = time_launches(request);
  if (options.json)
    fmt::print("{}\n", report.dump());
  else
    print_report(report);
}

} // namespace clinker::runner
