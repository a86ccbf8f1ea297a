#include "runtime/transfers.h"

#include "runtime/format/memory.h"

#include <cstring>
#include <future>
#include <sched.h>

namespace clinker::detail {
namespace {

constexpr std::string_view action = "copy between host and device";

/// Fits a core's cache, and takes the bus much longer than a command takes the driver.
constexpr std::size_t half_bytes = 1 << 20;
/// What pays for starting a thread.
constexpr std::size_t least_bytes_per_thread = 2 << 20;
/// Enough to come near the speed of a PCIe 5 bus.
constexpr std::size_t most_threads = 8;
/// Up to here, a second copy costs a device that shares the host's memory less than a wait.
constexpr std::size_t most_bytes_copied_twice = 64 << 10;
/// From here on, malloc always gives pages that nobody has touched.
constexpr std::size_t least_untouched_bytes = 32 << 20;

std::size_t usable_threads() {
  cpu_set_t allowed;
  const int count = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  return std::min<std::size_t>(count, most_threads);
}

/// A short copy has smaller chunks, so that the thread and the device still work at once.
std::size_t chunk_for(std::size_t bytes) {
  return bytes < 2 * half_bytes ? half_bytes / 4 : half_bytes;
}

/// The driver's own copy, by the plain or the rectangular function.
template <typename Byte, typename Plain, typename Rectangular>
void copy_directly(Queue &queue, const Region &region, Byte *host, Plain plain,
                   Rectangular rectangular) {
  if (region.rows == 1)
    return queue.run(action, plain, region.buffer, CL_FALSE, region.offset, region.bytes(), host);
  const std::array<std::size_t, 3> origin{region.offset, 0, 0};
  const std::array<std::size_t, 3> host_origin{};
  const std::array<std::size_t, 3> extent{region.row_bytes, region.rows, 1};
  queue.run(action, rectangular, region.buffer, CL_FALSE, origin.data(), host_origin.data(),
            extent.data(), region.pitch, 0, 0, 0, host);
}

enum class Way { direct, staged, mapped };

Way way_for(const Hardware &hardware, const Region &region) {
  // Oclgrind takes a buffer that was written in chunks for uninitialized.
  if (region.rows > 1 || hardware.info.platform == "Oclgrind")
    return Way::direct;
  if (!hardware.info.shares_host_memory)
    return Way::staged;
  return region.bytes() < 2 * least_bytes_per_thread ? Way::direct : Way::mapped;
}

} // namespace

std::span<std::byte> Staging::take(std::size_t bytes) {
  if (!current_.memory || taken_ + bytes > half_bytes) {
    if (other_.last_use())
      queue_.wait(std::exchange(other_.last_use, {}), action);
    if (!other_.memory) {
      cl_int status = CL_SUCCESS;
      other_.buffer = cl::Buffer(context_, CL_MEM_ALLOC_HOST_PTR, half_bytes, nullptr, &status);
      check(status, action);
      other_.memory =
          queue_.map(action, other_.buffer(), CL_MAP_READ | CL_MAP_WRITE, 0, half_bytes);
    }
    std::swap(current_, other_);
    taken_ = 0;
  }
  const std::span room(current_.memory + taken_, bytes);
  taken_ += bytes + -bytes % format::buffer_alignment;
  return room;
}

template <typename Function>
cl::Event Staging::start(Function function, cl_mem buffer, std::size_t offset,
                         std::span<std::byte> room) {
  cl::Event done;
  check(queue_.enqueue(&done, function, buffer, CL_FALSE, offset, room.size(), room.data()),
        action);
  return current_.last_use = done;
}

void Staging::upload(cl_mem buffer, std::size_t offset, std::span<const std::byte> host) {
  const std::size_t chunk = chunk_for(host.size());
  for (std::size_t done = 0; done < host.size(); done += chunk) {
    const std::span<std::byte> room = take(std::min(chunk, host.size() - done));
    std::memcpy(room.data(), &host[done], room.size());
    start(clEnqueueWriteBuffer, buffer, offset + done, room);
    if (chunk < host.size())
      queue_.flush();
  }
}

void Staging::download(cl_mem buffer, std::size_t offset, std::span<std::byte> host) {
  const std::size_t chunk = chunk_for(host.size());
  const auto fetch = [&](std::size_t from) {
    const std::span<std::byte> room = take(std::min(chunk, host.size() - from));
    return std::pair(room, start(clEnqueueReadBuffer, buffer, offset + from, room));
  };
  auto next = fetch(0);
  for (std::size_t done = 0; done < host.size(); done += chunk) {
    const auto [room, arrived] = next;
    if (done + chunk < host.size()) {
      next = fetch(done + chunk);
      queue_.flush();
    }
    queue_.wait(arrived, action);
    std::memcpy(&host[done], room.data(), room.size());
  }
}

void Staging::settle() noexcept {
  for (const Half *half : {&current_, &other_})
    if (half->last_use() && half->last_use.wait() != CL_SUCCESS)
      clFinish(queue_.handle());
}

void Staging::release() noexcept {
  settle();
  for (Half *half : {&current_, &other_}) {
    if (half->memory)
      queue_.enqueue(nullptr, clEnqueueUnmapMemObject, half->buffer(), half->memory);
    *half = {};
  }
}

Transfers::Transfers(const cl::Context &context, const Hardware &hardware, Queue &queue)
    : hardware_(hardware), queue_(queue), stagings_(usable_threads(), Staging(context, queue)) {}

void Transfers::upload(const Storage &storage, std::span<const std::byte> host) {
  const Region &region = storage.region;
  // The application may use its own queue or buffer in ways that only a wait puts in order.
  const bool must_wait = !queue_.is_owned() || storage.wrapped() || is_shared_;
  const Way way = !must_wait && host.size() <= most_bytes_copied_twice ? Way::staged
                                                                       : way_for(hardware_, region);
  if (way == Way::direct)
    return copy_directly(queue_, region, host.data(), clEnqueueWriteBuffer,
                         clEnqueueWriteBufferRect);
  if (way == Way::mapped)
    return copy_mapped(region, host);
  share(host.size(), [&](Staging &staging, std::size_t offset, std::size_t bytes) {
    staging.upload(region.buffer, region.offset + offset, host.subspan(offset, bytes));
  });
  if (must_wait || is_shared_)
    queue_.finish();
}

void Transfers::share_with_application() noexcept {
  const std::lock_guard lock(mutex_);
  if (!is_shared_.exchange(true))
    for (Staging &staging : stagings_)
      staging.settle();
}

void Transfers::download(const Storage &storage, std::span<std::byte> host) {
  const Region &region = storage.region;
  const Way way = way_for(hardware_, region);
  if (way == Way::direct)
    return copy_directly(queue_, region, host.data(), clEnqueueReadBuffer, clEnqueueReadBufferRect);
  if (way == Way::mapped)
    return copy_mapped(region, host);
  share(host.size(), [&](Staging &staging, std::size_t offset, std::size_t bytes) {
    staging.download(region.buffer, region.offset + offset, host.subspan(offset, bytes));
  });
}

void Transfers::prepare(std::span<std::byte> host) {
  format::prefer_huge_pages(host);
  if (host.size() >= least_untouched_bytes)
    share(host.size(), [&](Staging &, std::size_t offset, std::size_t bytes) {
      format::populate(host.subspan(offset, bytes));
    });
}

void Transfers::trim() noexcept {
  const std::lock_guard lock(mutex_);
  for (Staging &staging : stagings_)
    staging.release();
}

void Transfers::share(std::size_t bytes, const Work &work) {
  const std::lock_guard lock(mutex_);
  const std::size_t threads =
      std::clamp<std::size_t>(bytes / least_bytes_per_thread, 1, stagings_.size());
  const std::size_t part = bytes / threads / format::buffer_alignment * format::buffer_alignment;
  // Each is awaited before it is destroyed. One that gets no thread runs on this one.
  std::vector<std::future<void>> helpers;
  for (std::size_t i = 0; i + 1 < threads; ++i)
    helpers.push_back(std::async([&, i] { work(stagings_[i + 1], i * part, part); }));
  work(stagings_[0], helpers.size() * part, bytes - helpers.size() * part);
  for (std::future<void> &helper : helpers)
    helper.get();
}

template <typename Byte> void Transfers::copy_mapped(const Region &region, std::span<Byte> host) {
  constexpr bool is_upload = std::is_const_v<Byte>;
  std::byte *mapped =
      queue_.map(action, region.buffer, is_upload ? CL_MAP_WRITE_INVALIDATE_REGION : CL_MAP_READ,
                 region.offset, host.size());
  share(host.size(), [&](Staging &, std::size_t offset, std::size_t bytes) {
    if constexpr (is_upload)
      std::memcpy(mapped + offset, &host[offset], bytes);
    else
      std::memcpy(&host[offset], mapped + offset, bytes);
  });
  queue_.run(action, clEnqueueUnmapMemObject, region.buffer, static_cast<void *>(mapped));
}

} // namespace clinker::detail
