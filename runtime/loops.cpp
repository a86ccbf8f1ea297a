#include "runtime/loops.h"

#include "runtime/errors.h"

#include <algorithm>

namespace clinker::detail {

using format::ArgumentKind;
using format::Span;

void Loops::run(LoopHost &host, const SizedPlan &sized) {
  const format::Plan &plan = *sized.plan;
  host_ = &host;
  sized_ = &sized;
  rounds_.resize(plan.loops.size());
  current_.assign(plan.carried.size(), {});
  next_.assign(plan.carried.size(), {});
  run_block({0, static_cast<std::uint32_t>(plan.launches.size())},
            {0, static_cast<std::uint32_t>(plan.loops.size())});
}

void Loops::run_block(Span launches, Span loops) {
  while (loops.first < loops.end) {
    const format::Loop &loop = sized_->plan->loops[loops.first];
    launch({launches.first, loop.launches.first});
    run_loop(loops.first);
    launches.first = loop.launches.end;
    loops.first = loop.inner_end;
  }
  launch(launches);
}

void Loops::launch(Span launches) {
  const format::Launch *all = sized_->plan->launches.data();
  const std::vector<Step> &steps = sized_->steps;
  for (auto step = std::ranges::lower_bound(steps, all + launches.first, {}, &Step::launch);
       step != steps.end() && step->launch < all + launches.end; ++step)
    host_->launch(*step);
}

void Loops::run_loop(std::uint32_t index) {
  const format::Loop &loop = sized_->plan->loops[index];
  const auto [first, end] = loop.carried;
  const std::int64_t count = count_of(loop.count);
  for (std::uint32_t i = first; i < end; ++i)
    current_[i] = host_->memory(sized_->plan->carried[i].initial);
  for (std::int64_t round = 0; round < count; ++round) {
    if (loop.condition && read<cl_uchar>(current_[*loop.condition]) == 0)
      break;
    rounds_[index] = round;
    choose_next(loop.carried, count - 1 - round);
    run_block(loop.launches, {index + 1, loop.inner_end});
    std::copy(next_.begin() + first, next_.begin() + end, current_.begin() + first);
  }
  move_to_results(loop.carried);
}

/// Wraps, as the device's arithmetic would.
std::int64_t Loops::count_of(const format::Count &count) {
  auto sum = static_cast<std::uint64_t>(sized_->sizes[count.size]);
  for (const auto &[value, factor] : count.terms)
    sum += static_cast<std::uint64_t>(value_of(value)) * sized_->sizes[factor];
  return static_cast<std::int64_t>(sum);
}

std::int64_t Loops::value_of(format::Argument argument) {
  if (argument.kind == ArgumentKind::round)
    return rounds_[argument.index];
  if (argument.kind != ArgumentKind::scalar)
    return read<cl_long>(host_->memory(argument));
  const Input &input = host_->input(argument.index);
  const std::size_t unused = 64 - 8 * size_of(input.dtype);
  const std::uint64_t high = input.bits << unused;
  return is_signed(input.dtype) ? static_cast<std::int64_t>(high) >> unused
                                : static_cast<std::int64_t>(high >> unused);
}

template <typename T> T Loops::read(Memory memory) {
  T value{};
  queue_.run("read a loop's count or condition", clEnqueueReadBuffer, memory.buffer, CL_FALSE, 0,
             sizeof value, &value);
  return value;
}

bool Loops::is_held(Span carried, Memory memory) const {
  return std::count(current_.begin() + carried.first, current_.begin() + carried.end, memory) > 0;
}

void Loops::choose_next(Span carried, std::int64_t rounds_left) {
  for (std::uint32_t i = carried.first; i < carried.end; ++i) {
    const format::Carried &value = sized_->plan->carried[i];
    if (value.source) {
      next_[i] = current_[*value.source];
      continue;
    }
    // Only a value that began in its own result can be in the way. A ring of one is written in
    // place.
    for (std::size_t turn = 0; turn < value.ring.size(); ++turn) {
      next_[i] = host_->memory(value.ring[(rounds_left + turn) % value.ring.size()]);
      if (value.ring.size() == 1 || !is_held(carried, next_[i]))
        break;
    }
  }
}

void Loops::copy(std::uint32_t carried, Memory to) {
  const std::int64_t bytes = sized_->sizes[sized_->plan->carried[carried].bytes];
  if (bytes > 0)
    check(queue_.enqueue(nullptr, clEnqueueCopyBuffer, current_[carried].buffer, to.buffer, 0, 0,
                         static_cast<std::size_t>(bytes)),
          "copy a loop's result");
  current_[carried] = to;
}

void Loops::move_to_results(Span carried) {
  const std::vector<format::Carried> &values = sized_->plan->carried;
  // Each sweep puts a value in its result, or makes room for that.
  for (std::uint32_t sweep = 0; sweep < 2 * (carried.end - carried.first); ++sweep) {
    std::optional<std::uint32_t> blocked;
    bool has_moved = false;
    for (std::uint32_t i = carried.first; i < carried.end; ++i) {
      const Memory result = host_->memory(values[i].result);
      if (current_[i] == result)
        continue;
      if (is_held(carried, result)) {
        blocked = i;
        continue;
      }
      copy(i, result);
      has_moved = true;
    }
    if (!blocked)
      return;
    if (!has_moved)
      copy(*blocked, host_->memory(values[*blocked].ring.back()));
  }
}

} // namespace clinker::detail
