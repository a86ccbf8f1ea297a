// Times two plans in turn, so that whatever else slows the device slows both.
#pragma once

#include <functional>
#include <vector>

namespace clinker::runner {

class Duel {
public:
  using Timer = std::function<double()>;

  Duel(Timer holder, Timer challenger)
      : holder_(std::move(holder)), challenger_(std::move(challenger)) {}

  /// Times each once more. They take turns to go first.
  void play_round();
  std::size_t rounds() const { return ratios_.size(); }
  /// The challenger's time over the holder's: the median of the rounds.
  double ratio() const;
  double holder_time() const;
  /// Whether the challenger has won more rounds than chance would give it, and by enough.
  bool is_won(double most_ratio) const;

private:
  Timer holder_, challenger_;
  std::vector<double> holder_times_, ratios_;
};

} // namespace clinker::runner
