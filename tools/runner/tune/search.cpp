// The search. Each candidate runs inside the whole model, with the data and the cache that it will
// meet there: once to check the model's results, and then against its kernel's best plan so far.
#include "tools/runner/tune/catalog.h"
#include "tools/runner/tune/duel.h"

#include "runtime/format/files.h"
#include "runtime/format/tensors/difference.h"
#include "tools/runner/profile.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <thread>

namespace clinker::runner {
namespace {

using format::TunedKernel;
using Kernel = Catalog::Kernel;
constexpr std::size_t none = Board::none;

/// The rest of the time is for the whole model.
constexpr double searching_share = 0.9;
/// A kernel with less of the model's time cannot gain what the whole model's timing would show.
constexpr double least_share = 0.01;
/// The most time, over the other plan's, with which a candidate wins, and with which the model
/// does.
constexpr double kernel_margin = 0.97, model_margin = 0.99;
/// About the gap between two launches, which a kernel's own time leaves out.
constexpr double launch_gap_us = 1.5;
/// Outside a duel, a time is the median of this many.
constexpr std::size_t timed_calls = 5;

/// The more rounds a candidate has had, the nearer it must be to winning.
bool is_hopeless(const Duel &duel) {
  constexpr std::size_t most_rounds = 40;
  constexpr std::pair<std::size_t, double> limits[] = {{0, 2}, {5, 1}, {15, 0.98}};
  return duel.rounds() == most_rounds || std::ranges::any_of(limits, [&](const auto &limit) {
           return duel.rounds() >= limit.first && duel.ratio() > limit.second;
         });
}

/// How many calls of this length are timed together.
int calls_in_batch(double call_us) {
  constexpr double batch_us = 20'000, most_calls = 500;
  return static_cast<int>(std::clamp(batch_us / call_us, 1.0, most_calls));
}

class Search {
public:
  explicit Search(const Tuning &tuning)
      : tuning_(tuning), board_(tuning.board), options_(tuning.request.options),
        job_(tuning.request, /*profiling=*/true), catalog_(first_call(), facts_of_device(options_)),
        device_(format::as_field(job_.device.info().name)) {
    call_afresh([&](const format::HostTensor &result) {
      reference_.emplace_back(result).data =
          format::own_bytes(std::string(format::as_text(result.data.view)));
    });
    patience_ = std::max(seconds_ / 4, 3 * (seconds_now() - start_));
  }

  void run() {
    if (!board_.is_ordered)
      put_in_order();
    const double end = board_.start + searching_share * seconds_;
    while (!board_.is_stopping && seconds_now() < end) {
      const std::size_t candidate = next_candidate();
      if (candidate == none)
        break;
      try_out(candidate);
    }
    board_.is_stopping = true;
    write_file(confirm());
  }

private:
  Trial &trial(std::size_t candidate) const { return board_.trials[candidate]; }
  const format::NamedNumbers &choices(std::size_t candidate) const {
    return tuning_.candidates.list[candidate].choices;
  }
  std::string_view target() const { return target_name(board_.target); }

  /// The call shows which target the device runs.
  const Tuning &first_call() {
    board_.target = format::target_named(job_.profile().target).value();
    return tuning_;
  }

  void select(const Kernel &kernel, std::size_t candidate) {
    job_.set_size(kernel.input, catalog_.selection(candidate));
  }

  std::size_t best_of(const Kernel &kernel) const {
    std::size_t best = none;
    for (const std::size_t candidate : kernel.candidates)
      if (trial(candidate).outcome == Outcome::won &&
          (best == none || trial(candidate).relative < trial(best).relative))
        best = candidate;
    return best;
  }

  Profile profile() {
    board_.deadline = seconds_now() + patience_;
    Profile call = job_.profile();
    if (call.target != target())
      throw format::Error("the device grants it too few work-items or too little local memory");
    return call;
  }

  /// Shows the results and the variables after one call from the first state.
  void call_afresh(const std::function<void(const format::HostTensor &)> &look) {
    job_.restart(catalog_.scratch_bytes());
    profile();
    job_.inspect(look);
  }

  /// Empty if the model agrees with its default plan.
  std::string disagreement() {
    const double tolerance =
        format::tolerance_of(tuning_.candidates.coarsest[tuning_.request.arguments.entry]);
    std::string problem;
    auto wanted = reference_.begin();
    call_afresh([&](const format::HostTensor &result) {
      if (const std::size_t count = format::difference_of(result, *wanted++, tolerance).count)
        problem = fmt::format("'{}' differs in {} of its elements", result.name, count);
    });
    return problem;
  }

  /// Of the kernel's launches, or of all.
  static double time_in(const Profile &call, const Kernel *kernel) {
    double us = 0;
    for (const Profile::Launch &launch : call.launches)
      if (!kernel || std::ranges::binary_search(kernel->launches, launch.position))
        us += launch.microseconds + launch_gap_us;
    return us;
  }

  format::TuningFile read_file() const {
    return std::filesystem::exists(options_.tuning_path)
               ? format::TuningFile::read(options_.tuning_path)
               : format::TuningFile();
  }

  TunedKernel entry_for(std::size_t candidate) const {
    TunedKernel entry = catalog_.entry_for(candidate);
    entry.device = device_;
    return entry;
  }

  bool is_in(const std::vector<TunedKernel> &entries, std::size_t candidate) const {
    const TunedKernel own = entry_for(candidate);
    return std::ranges::any_of(entries, [&](const TunedKernel &entry) {
      return entry.has_subject_of(own) && entry.choices == own.choices;
    });
  }

  /// Each kernel gets candidates in proportion to its time, after those that the file has.
  void put_in_order() {
    std::vector<Profile> calls(timed_calls);
    std::ranges::generate(calls, [&] { return profile(); });
    const auto time_of = [&](const Kernel *kernel) {
      std::vector<double> times(calls.size());
      std::ranges::transform(calls, times.begin(),
                             [&](const Profile &call) { return time_in(call, kernel); });
      return exact_median(times);
    };
    std::multimap<double, std::size_t, std::greater<>> by_priority;
    for (const Kernel &kernel : catalog_.kernels) {
      const double us = time_of(&kernel);
      if (us <= least_share * time_of(nullptr))
        continue;
      for (double rank = 1; const std::size_t candidate : catalog_.distinct(kernel)) {
        trial(candidate).default_us = us;
        trial(candidate).priority = is_in(earlier_, candidate) ? HUGE_VAL : us / rank++;
        by_priority.emplace(trial(candidate).priority, candidate);
      }
    }
    board_.order = board_.order.first(by_priority.size());
    std::ranges::transform(by_priority, board_.order.begin(),
                           [](const auto &item) { return item.second; });
    board_.is_cpu = job_.device.info().kind == "cpu";
    board_.is_ordered = true;
    fmt::print(stderr, "tuning on {} ({}): {} candidates, for up to {} s\n", device_, target(),
               board_.order.size(), seconds_);
    if (const auto blind = std::ranges::find_if(reference_, format::has_nothing_finite);
        blind != reference_.end())
      fmt::print(stderr,
                 "note: nothing in '{}' is finite, so it checks no candidate; give real data with "
                 "--input\n",
                 blind->name);
  }

  /// Two changes are tried together unless, each alone, they lose too much.
  bool is_worth_trying(std::size_t candidate) const {
    /// Where a change only exists beside the other, it may make up for this much.
    constexpr double unknown_change = 0.8, most_expected = 1.02;
    if (trial(candidate).outcome != Outcome::untried)
      return false;
    if (choices(candidate).size() == 1 || is_in(earlier_, candidate))
      return true;
    const Kernel &kernel = catalog_.kernel_of(candidate);
    double expected = 1;
    for (const auto &change : choices(candidate)) {
      const auto alone = std::ranges::find(kernel.candidates, format::NamedNumbers{change},
                                           [&](std::size_t other) { return choices(other); });
      if (alone == kernel.candidates.end() || trial(*alone).priority == 0)
        expected *= unknown_change;
      else if (trial(*alone).outcome == Outcome::lost || trial(*alone).outcome == Outcome::won)
        expected *= trial(*alone).relative;
      else
        return false;
    }
    const std::size_t best = best_of(kernel);
    return expected <= most_expected * (best == none ? 1 : trial(best).relative);
  }

  /// Choices that have won in other kernels come sooner, and those that have lost come later.
  std::size_t next_candidate() const {
    constexpr double after_win = 3, after_loss = 0.6;
    std::map<format::NamedNumbers, double> promise;
    for (const std::size_t candidate : board_.order) {
      double &factor = promise.try_emplace(choices(candidate), 1).first->second;
      if (trial(candidate).outcome != Outcome::untried)
        factor *= trial(candidate).outcome == Outcome::won ? after_win : after_loss;
    }
    const auto score = [&](std::size_t candidate) {
      return trial(candidate).priority * promise[choices(candidate)];
    };
    std::size_t next = none;
    for (const std::size_t candidate : board_.order)
      if ((next == none || score(candidate) > score(next)) && is_worth_trying(candidate))
        next = candidate;
    return next;
  }

  void await_build(std::size_t candidate) const {
    std::atomic<Build> &state = trial(candidate).build;
    if (Build expected = Build::waiting; !state.compare_exchange_strong(expected, Build::done))
      while (state != Build::done)
        std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }

  void try_out(std::size_t candidate) {
    const Kernel &kernel = catalog_.kernel_of(candidate);
    board_.deadline = seconds_now() + patience_;
    board_.current = candidate;
    await_build(candidate);
    select(kernel, candidate);
    if (const std::string problem = disagreement(); problem.empty()) {
      challenge(kernel, candidate);
    } else {
      trial(candidate).outcome = Outcome::failed;
      tuning_.tell(candidate, "dropped, since " + problem);
    }
    select(kernel, none);
    board_.current = none;
  }

  void challenge(const Kernel &kernel, std::size_t candidate) {
    const auto timer = [&](std::size_t plan) {
      return [this, &kernel, plan] {
        select(kernel, plan);
        return time_in(profile(), &kernel);
      };
    };
    const std::size_t best = best_of(kernel);
    Duel duel(timer(best), timer(candidate));
    duel.play_round(); // the first may pay for planning
    do
      duel.play_round();
    while (!duel.is_won(kernel_margin) && !is_hopeless(duel));
    Trial &own = trial(candidate);
    own.relative = duel.ratio() * (best == none ? 1 : trial(best).relative);
    own.outcome = duel.is_won(kernel_margin) ? Outcome::won : Outcome::lost;
    tuning_.tell(candidate, fmt::format("{:.2f} of {:.1f} us{}", own.relative, own.default_us,
                                        own.outcome == Outcome::won ? ", the best so far" : ""));
  }

  /// The time of a call, back to back as `bench` makes them.
  double stream_us(bool is_tuned, int calls) {
    for (const Kernel &kernel : catalog_.kernels)
      select(kernel, is_tuned ? best_of(kernel) : none);
    job_.call();
    job_.device.finish();
    return job_.time_calls(calls);
  }

  /// Whether the model, with all winners at once, is right and clearly faster.
  bool confirm() {
    constexpr std::size_t fewest_rounds = 20, most_rounds = 100;
    const double usual_us = stream_us(false, 1);
    fmt::print("device    {}\ntarget    {}\ntried     {} of {} candidates\n", device_, target(),
               board_.tried(), board_.order.size());
    if (std::ranges::count(board_.trials, Outcome::won, &Trial::outcome) == 0) {
      std::vector<double> times(timed_calls);
      std::ranges::generate(times, [&] { return stream_us(false, calls_in_batch(usual_us)); });
      fmt::print("default   {:.2f} us a call\nno candidate is clearly faster\n",
                 exact_median(times));
      return false;
    }
    const int calls = calls_in_batch(std::max(usual_us, stream_us(true, 1)));
    if (const std::string problem = disagreement(); !problem.empty()) {
      fmt::print("none is kept: with all winners at once, {}\n", problem);
      return false;
    }
    Duel duel([&] { return stream_us(false, calls); }, [&] { return stream_us(true, calls); });
    const double end =
        std::max(board_.start + seconds_, seconds_now() + (1 - searching_share) * seconds_);
    const auto is_lost = [&] {
      return duel.rounds() == most_rounds ||
             (duel.rounds() >= fewest_rounds && (duel.ratio() > 1 || seconds_now() > end));
    };
    while (!duel.is_won(model_margin) && !is_lost())
      duel.play_round();
    fmt::print("default   {:.2f} us a call\n", duel.holder_time());
    if (duel.is_won(model_margin))
      fmt::print("tuned     {:.2f} us a call, {:.2f} times as fast\n",
                 duel.holder_time() * duel.ratio(), 1 / duel.ratio());
    else
      fmt::print("none is kept: the whole model takes {:.2f} of that, which is no clear gain\n",
                 duel.ratio());
    return duel.is_won(model_margin);
  }

  /// A line goes if its candidate was tried again and is not kept. With run-time sizes, a line for
  /// the default keeps the choices for other sizes away from these.
  void record(format::TuningFile &file, const Kernel &kernel, std::size_t kept) const {
    if (kept != none) {
      TunedKernel entry = entry_for(kept);
      entry.comment +=
          fmt::format(": {:.2f} of {:.1f} us", trial(kept).relative, trial(kept).default_us);
      fmt::print("kept      {}  # {}\n", format::to_text(entry.choices), entry.comment);
      return file.put(entry);
    }
    const auto was_tried = [&](std::size_t candidate) {
      return trial(candidate).outcome != Outcome::untried;
    };
    if (std::ranges::none_of(kernel.candidates, was_tried))
      return;
    TunedKernel entry = entry_for(kernel.candidates[0]);
    entry.choices.clear();
    if (entry.sizes.empty())
      file.remove(entry);
    else
      file.put(entry);
  }

  void write_file(bool is_confirmed) const {
    format::TuningFile file = read_file(); // another run may have changed it since
    for (const Kernel &kernel : catalog_.kernels)
      record(file, kernel, is_confirmed ? best_of(kernel) : none);
    format::write_file(options_.tuning_path, std::array{format::own_bytes(file.text())},
                       {.is_durable = true});
    fmt::print("wrote     {}\n", options_.tuning_path);
  }

  const Tuning &tuning_;
  Board &board_;
  const Options &options_;
  const std::vector<TunedKernel> earlier_ = read_file().kernels();
  const double seconds_ = static_cast<double>(options_.seconds);
  const double start_ = seconds_now();
  Job job_;
  const Catalog catalog_;
  const std::string device_;
  /// In seconds: how long a candidate may take to build and make a call.
  double patience_ = 0;
  std::vector<format::HostTensor> reference_;
};

} // namespace

void search(const Tuning &tuning) { Search(tuning).run(); }

} // namespace clinker::runner
