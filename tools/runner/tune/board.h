// What the processes of one tuning run share. A candidate may crash or hang its driver, so the
// search is a child process, and all that it has found lies here for the next one to go on from.
#pragma once

#include "tools/runner/job.h"

#include "runtime/format/candidates.h"
#include "runtime/format/sizes.h"

#include <algorithm>
#include <atomic>

namespace clinker::runner {

/// By a clock that all processes share.
double seconds_now();

enum class Outcome : std::uint8_t { untried, lost, won, failed };
enum class Build : std::uint8_t { waiting, started, done };

struct Trial {
  std::atomic<Build> build = Build::waiting;
  Outcome outcome = Outcome::untried;
  double priority = 0;   ///< 0 for one that is not in the order
  double default_us = 0; ///< of its kernel, in one call
  double relative = 1;   ///< its time over that
};

struct Board {
  static constexpr std::size_t none = -1;

  std::span<Trial> trials; ///< by candidate
  /// The candidates to try, by falling priority. The search cuts it to length.
  std::span<std::size_t> order;
  double start = seconds_now();
  format::Target target = format::Target::generic;
  bool is_cpu = false;
  std::atomic<bool> is_ordered = false;    ///< the fields above no longer change
  std::atomic<bool> is_stopping = false;   ///< no further candidate is tried
  std::atomic<std::size_t> current = none; ///< the candidate that is being tried
  std::atomic<double> deadline = 0;        ///< after which that one counts as hung

  std::size_t tried() const {
    return trials.size() - std::ranges::count(trials, Outcome::untried, &Trial::outcome);
  }
};

struct Tuning {
  const Request &request;
  format::Candidates candidates;
  Board &board;

  /// Prints a line of progress.
  void tell(std::size_t candidate, const std::string &news) const;
};

/// Tries the candidates, confirms the winners together, and writes the file.
void search(const Tuning &tuning);
/// Builds the candidates' programs into the cache, ahead of the search.
void build_ahead(const Tuning &tuning);
format::DeviceFacts facts_of_device(const Options &options);

} // namespace clinker::runner
