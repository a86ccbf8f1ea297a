#include "tools/runner/tune/duel.h"

#include "tools/runner/profile.h"

#include <algorithm>
#include <cmath>

namespace clinker::runner {

void Duel::play_round() {
  const bool holder_starts = rounds() % 2 == 0;
  const double first = holder_starts ? holder_() : challenger_();
  const double second = holder_starts ? challenger_() : holder_();
  holder_times_.push_back(holder_starts ? first : second);
  ratios_.push_back(holder_starts ? second / first : first / second);
}

double Duel::ratio() const { return exact_median(ratios_); }

double Duel::holder_time() const { return exact_median(holder_times_); }

bool Duel::is_won(double most_ratio) const {
  /// A sign test. Equal plans get this many standard deviations apart about once in 700 duels.
  constexpr double deviations = 3;
  constexpr std::size_t fewest_rounds = 12;
  const auto count = static_cast<double>(rounds());
  const auto wins =
      static_cast<double>(std::ranges::count_if(ratios_, [](double ratio) { return ratio < 1; }));
  return rounds() >= fewest_rounds && 2 * wins - count >= deviations * std::sqrt(count) &&
         ratio() <= most_ratio;
}

} // namespace clinker::runner
