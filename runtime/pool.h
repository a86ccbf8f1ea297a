// Keeps the buffers of dropped tensors for later ones. A buffer can be reused at once, since all of
// a device's commands run in order.
#pragma once

#include "runtime/hardware.h"
#include "runtime/storage.h"

#include <mutex>
#include <unordered_map>

namespace clinker::detail {

class Pool {
public:
  Pool(const cl::Context &context, const Hardware &hardware)
      : context_(context), hardware_(hardware) {}
  ~Pool() { trim(); }

  /// Storage that nothing refers to yet.
  Storage *take(std::size_t bytes);
  void put_back(Storage *storage) noexcept;
  void trim() noexcept;
  /// Of all its buffers, idle or not.
  std::uint64_t bytes() const { return held_bytes_; }

private:
  Storage *take_idle(std::size_t capacity);
  Storage *create(std::size_t capacity);

  const cl::Context &context_;
  const Hardware &hardware_;
  std::mutex mutex_;
  std::unordered_map<std::size_t, Storage *> idle_; ///< a list for each capacity ever taken
  std::atomic<std::uint64_t> idle_bytes_ = 0;
  std::atomic<std::uint64_t> held_bytes_ = 0;
};

} // namespace clinker::detail
