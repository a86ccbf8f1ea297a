#include "runtime/pool.h"

#include "runtime/format/memory.h"

#include <fmt/core.h>

#include <atomic>
#include <bit>

namespace clinker::detail {
namespace {

/// Capacities per doubling: a buffer is at most an eighth larger than asked for.
constexpr std::size_t steps_per_doubling = 8;
constexpr std::size_t smallest_step = 256;
/// Before the pool grows, it drops its idle buffers if they hold over 1/4 of the device's memory.
/// Many drivers report a lack of memory only when a buffer is first used, too late to make room.
constexpr std::uint64_t idle_share = 4;

std::size_t round_up(std::size_t bytes) {
  const std::size_t step = std::max(std::bit_floor(bytes) / steps_per_doubling, smallest_step);
  return (bytes + step - 1) / step * step;
}

/// A CPU's large buffer, in huge pages: with small ones, a kernel that walks across rows spends
/// most of its time translating addresses.
cl::Buffer in_huge_pages(const cl::Context &context, std::size_t bytes, cl_int &status) {
  // Buffers start at different places in their pages, or they would meet in the same cache sets.
  static std::atomic<std::size_t> made;
  constexpr std::size_t stagger = 17 * 256, places = 16;
  const std::size_t skipped = made++ % places * stagger;
  const std::shared_ptr<std::byte> memory = format::allocate_block(skipped + bytes);
  status = CL_OUT_OF_HOST_MEMORY;
  if (!memory)
    return {};
  cl::Buffer buffer(context, CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR, bytes, memory.get() + skipped,
                    &status);
  if (status == CL_SUCCESS)
    hold_until_released(buffer, memory);
  return buffer;
}

} // namespace

Storage *Pool::take(std::size_t bytes) {
  if (bytes > hardware_.largest_buffer)
    throw Error(ErrorKind::out_of_memory,
                fmt::format("a tensor takes {} bytes, but {} allows {} in one buffer; work on "
                            "smaller batches",
                            bytes, hardware_.info.name, hardware_.largest_buffer));
  // Oclgrind checks each access against its buffer's size, so slack would hide an overrun.
  const bool is_exact = hardware_.info.platform == "Oclgrind";
  const std::size_t capacity =
      is_exact ? bytes : std::min<std::uint64_t>(round_up(bytes), hardware_.largest_buffer);
  Storage *storage = take_idle(capacity);
  if (!storage)
    storage = create(capacity);
  storage->region = {.buffer = storage->kernel_buffer(), .row_bytes = bytes};
  return storage;
}

Storage *Pool::take_idle(std::size_t capacity) {
  const std::lock_guard lock(mutex_);
  Storage *&first = idle_[capacity];
  if (!first)
    return nullptr;
  idle_bytes_ -= capacity;
  return std::exchange(first, first->next_idle);
}

Storage *Pool::create(std::size_t capacity) {
  auto storage = std::make_unique<Storage>();
  storage->capacity = capacity;
  if (capacity == 0)
    return storage.release();
  if (idle_bytes_ > hardware_.info.memory_bytes / idle_share)
    trim();

  // An integrated GPU maps a buffer without a copy only where this flag asked for that.
  const bool wants_host = hardware_.info.shares_host_memory && !hardware_.is_cpu;
  const cl_mem_flags flags = CL_MEM_READ_WRITE | (wants_host ? CL_MEM_ALLOC_HOST_PTR : 0);
  cl_int status = CL_SUCCESS;
  const auto allocate = [&] {
    return hardware_.is_cpu && capacity >= format::least_in_huge_pages
               ? in_huge_pages(context_, capacity, status)
               : cl::Buffer(context_, flags, capacity, nullptr, &status);
  };
  storage->kernel_buffer = allocate();
  if (status != CL_SUCCESS && idle_bytes_ > 0) {
    trim();
    storage->kernel_buffer = allocate();
  }
  check(status, "allocate a tensor");
  held_bytes_ += capacity;
  return storage.release();
}

void Pool::put_back(Storage *storage) noexcept {
  const std::lock_guard lock(mutex_);
  storage->next_idle = std::exchange(idle_.find(storage->capacity)->second, storage);
  idle_bytes_ += storage->capacity;
}

void Pool::trim() noexcept {
  const std::lock_guard lock(mutex_);
  for (auto &[capacity, first] : idle_)
    while (first)
      delete std::exchange(first, first->next_idle);
  held_bytes_ -= idle_bytes_.exchange(0);
}

} // namespace clinker::detail
