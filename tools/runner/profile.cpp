#include "tools/runner/profile.h"

#include "runtime/format/files.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <cmath>
#include <numeric>

namespace clinker::runner {
namespace {

using Json = nlohmann::ordered_json;

constexpr int profiled_calls = 15;

void add_once(std::vector<std::string> &list, const std::string &item) {
  if (std::ranges::count(list, item) == 0)
    list.push_back(item);
}

/// Launches whose work cannot be told apart: the stages of one fused kernel, and of all that share
/// a launch with it.
struct Row {
  std::vector<std::string> kernels;
  std::vector<std::string> lines;
  std::size_t launches = 0;
  double bytes = 0;
  double flops = 0;
  bool is_counted = true; ///< a negative amount of work says that it is not known
  std::vector<double> times = std::vector<double>(profiled_calls);
};

class Table {
public:
  Table(const Request &request, const std::vector<Profile> &calls)
      : plan_(plan_of(request, calls.front())), leaders_(plan_.launches.size()),
        runs_(plan_.launches.size()) {
    std::iota(leaders_.begin(), leaders_.end(), 0);
    for (const Profile::Launch &launch : calls.front().launches)
      ++runs_[launch.position];
    for (const format::Work &work : plan_.work)
      for (const std::size_t position : launched(work))
        join(position, launched(work).front());
    for (const format::Work &work : plan_.work)
      add_work(work, request.arguments.sizes);
    for (const Profile::Launch &launch : calls.front().launches) {
      add_once(row_of(launch.position).kernels, launch.kernel);
      ++row_of(launch.position).launches;
    }
    for (std::size_t call = 0; call < calls.size(); ++call)
      for (const Profile::Launch &launch : calls[call].launches)
        row_of(launch.position).times[call] += launch.microseconds;
  }

  Row &row_of(std::size_t position) { return rows_[leaders_[position]]; }

  Json json() const {
    Json all = Json::array();
    for (const auto &[leader, row] : rows_) {
      if (row.launches == 0)
        continue; // only a later call's loop reached it
      const double us = median(row.times);
      Json &next = all.emplace_back(Json{{"kernel", fmt::format("{}", fmt::join(row.kernels, "+"))},
                                         {"us", us},
                                         {"launches", row.launches}});
      const auto rate = [&](double amount) { return us > 0 ? amount / us / 1e3 : 0; };
      if (!plan_.work.empty())
        next["lines"] = row.lines;
      if (!plan_.work.empty() && row.is_counted)
        next.update({{"bytes", row.bytes},
                     {"flops", row.flops},
                     {"gb_per_s", rate(row.bytes)},
                     {"gflop_per_s", rate(row.flops)}});
    }
    return all;
  }

private:
  static const format::Plan &plan_of(const Request &request, const Profile &profile) {
    const auto code = std::ranges::find_if(request.module.code, [&](const format::Code &each) {
      return target_name(each.target) == profile.target;
    });
    return request.entry().plans[code - request.module.code.begin()];
  }

  std::vector<std::size_t> launched(const format::Work &work) const {
    std::vector<std::size_t> positions;
    std::ranges::copy_if(work.launches, std::back_inserter(positions),
                         [&](std::size_t position) { return runs_[position] > 0; });
    return positions;
  }

  void join(std::size_t one, std::size_t other) {
    const auto [first, second] = std::minmax({leaders_[one], leaders_[other]});
    std::ranges::replace(leaders_, second, first);
  }

  void add_work(const format::Work &work, std::span<const std::int64_t> sizes) {
    const std::vector<std::size_t> positions = launched(work);
    if (positions.empty())
      return;
    Row &row = row_of(positions.front());
    row.is_counted &= sizes[work.flops] >= 0;
    row.bytes += runs_[positions.front()] * static_cast<double>(sizes[work.bytes]);
    row.flops += runs_[positions.front()] * static_cast<double>(sizes[work.flops]);
    for (const std::string &line : work.lines)
      add_once(row.lines, line);
  }

  const format::Plan &plan_;
  std::vector<std::size_t> leaders_; ///< by launch: the first launch of its row
  std::vector<double> runs_;         ///< by launch: how often one call makes it
  std::map<std::size_t, Row> rows_;  ///< by leader
};

/// The Trace Event format, which Perfetto and chrome://tracing open.
void write_chrome_trace(const std::string &path, const std::string &device,
                        const std::vector<Profile> &calls, Table &table) {
  Json events{{{"ph", "M"}, {"name", "process_name"}, {"pid", 1}, {"args", {{"name", device}}}}};
  for (std::size_t call = 0; call < calls.size(); ++call)
    for (const Profile::Launch &launch : calls[call].launches) {
      const std::uint64_t origin = calls.front().launches.front().start_nanoseconds;
      events.push_back(
          {{"ph", "X"},
           {"name", launch.kernel},
           {"pid", 1},
           {"tid", 1},
           {"ts", static_cast<double>(launch.start_nanoseconds - origin) / 1e3},
           {"dur", launch.microseconds},
           {"args", {{"call", call}, {"lines", table.row_of(launch.position).lines}}}});
    }
  format::write_file(path, std::array{format::own_bytes(json_text({{"traceEvents", events}}))});
}

} // namespace

double exact_median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

double median(std::vector<double> times) {
  return std::round(exact_median(std::move(times)) * 100) / 100;
}

std::string json_text(const Json &value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json profile_kernels(const Request &request) {
  // On a queue of its own, since profiling slows each launch.
  Job job(request, /*profiling=*/true);
  job.profile();
  std::vector<Profile> calls(profiled_calls);
  std::ranges::generate(calls, [&] { return job.profile(); });
  Table table(request, calls);
  if (const std::string &path = request.options.chrome_trace_path; !path.empty())
    write_chrome_trace(path, job.device.info().name, calls, table);
  return table.json();
}

void print_profile(const Json &rows) {
  double total = 0;
  for (const Json &row : rows)
    total += row["us"].get<double>();
  const bool has_work = !rows.empty() && rows[0].contains("lines");
  fmt::print("\n{:>12} {:>6} {}  kernel\n", "us", "share", has_work ? "     GB/s   GFLOP/s" : "");
  for (const Json &row : rows) {
    const auto us = row["us"].get<double>();
    fmt::print("{:12.2f} {:5.1f}% ", us, total > 0 ? 100 * us / total : 0);
    if (has_work && !row.contains("bytes"))
      fmt::print("{:>9} {:>9}", "-", "-");
    else if (has_work)
      fmt::print("{:9.2f} {:9.2f}", row["gb_per_s"].get<double>(),
                 row["gflop_per_s"].get<double>());
    fmt::print("  {}", row["kernel"].get<std::string>());
    if (row["launches"] > 1)
      fmt::print(", {} launches", row["launches"].get<std::size_t>());
    if (has_work)
      fmt::print("  {}", fmt::join(row["lines"].get<std::vector<std::string>>(), " "));
    fmt::print("\n");
  }
  if (!rows.empty() && !has_work)
    fmt::print("compile the module with --profile for rates and source lines\n");
}

} // namespace clinker::runner
