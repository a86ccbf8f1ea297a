// Walks a plan: its launches in order, and those of each loop once for every round. Carried values
// change buffers from round to round, and are copied only where the last does not leave them in
// their results.
#pragma once

#include "runtime/planner.h"

namespace clinker::detail {

struct Memory {
  std::uint64_t id = 0; ///< as Storage::id
  cl_mem buffer = nullptr;

  bool operator==(const Memory &) const = default;
};

/// What the walk needs of the call.
class LoopHost {
public:
  virtual ~LoopHost() = default;
  virtual void launch(const Step &step) = 0;
  virtual Memory memory(format::Argument argument) = 0;
  virtual const Input &input(std::uint32_t index) = 0;
};

/// One object serves call after call, so that its lists are allocated once.
class Loops {
public:
  explicit Loops(Queue &queue) : queue_(queue) {}

  void run(LoopHost &host, const SizedPlan &sized);

  // The arguments of the launch that is being made.
  std::int64_t round(std::uint32_t loop) const { return rounds_[loop]; }
  Memory current(std::uint32_t carried) const { return current_[carried]; }
  Memory next(std::uint32_t carried) const { return next_[carried]; }

private:
  void run_block(format::Span launches, format::Span loops);
  void launch(format::Span launches);
  void run_loop(std::uint32_t index);
  std::int64_t count_of(const format::Count &count);
  std::int64_t value_of(format::Argument argument);
  template <typename T> T read(Memory memory);
  /// Whether the memory holds one of the carried values.
  bool is_held(format::Span carried, Memory memory) const;
  void choose_next(format::Span carried, std::int64_t rounds_left);
  void copy(std::uint32_t carried, Memory to);
  void move_to_results(format::Span carried);

  Queue &queue_;
  LoopHost *host_ = nullptr;
  const SizedPlan *sized_ = nullptr;
  std::vector<std::int64_t> rounds_;
  std::vector<Memory> current_, next_;
};

} // namespace clinker::detail
