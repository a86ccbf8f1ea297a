// Copies between ordinary host memory and a device. A driver does that on one thread, and makes the
// caller wait for the device even for a few bytes. So copies go through pinned memory of our own,
// and large ones are shared among threads.
#pragma once

#include "runtime/hardware.h"
#include "runtime/queue.h"
#include "runtime/storage.h"

namespace clinker::detail {

/// One thread's pinned memory: the thread works in one half while the device works in the other.
class Staging {
public:
  Staging(const cl::Context &context, Queue &queue) : context_(context), queue_(queue) {}

  /// Leaves the device's part of the copy enqueued.
  void upload(cl_mem buffer, std::size_t offset, std::span<const std::byte> host);
  void download(cl_mem buffer, std::size_t offset, std::span<std::byte> host);
  /// Waits for the copies that were left enqueued.
  void settle() noexcept;
  void release() noexcept;

private:
  struct Half {
    cl::Buffer buffer;
    std::byte *memory = nullptr;
    cl::Event last_use;
  };

  /// Room that the device is done with. It stays valid over one more call.
  std::span<std::byte> take(std::size_t bytes);
  /// Enqueues a read into, or a write from, what was taken last.
  template <typename Function>
  cl::Event start(Function function, cl_mem buffer, std::size_t offset, std::span<std::byte> room);

  const cl::Context &context_;
  Queue &queue_;
  Half current_, other_;
  std::size_t taken_ = 0; ///< of the current half
};

class Transfers {
public:
  Transfers(const cl::Context &context, const Hardware &hardware, Queue &queue);
  ~Transfers() { trim(); }

  /// Neither uses the host's memory after it has returned or thrown. That is not empty, and has the
  /// size of the storage.
  void upload(const Storage &storage, std::span<const std::byte> host);
  void download(const Storage &storage, std::span<std::byte> host);
  /// Makes new host memory quicker to fill.
  void prepare(std::span<std::byte> host);
  /// Completes the uploads so far, and has later ones wait: the application has a buffer now.
  void share_with_application() noexcept;
  /// Gives the pinned memory back.
  void trim() noexcept;

private:
  using Work = std::function<void(Staging &, std::size_t offset, std::size_t bytes)>;

  /// Cuts the bytes into a part for each of as many threads as pay, this one among them.
  void share(std::size_t bytes, const Work &work);
  /// Copies by way of a mapping, on a device that shares the host's memory.
  template <typename Byte> void copy_mapped(const Region &region, std::span<Byte> host);

  const Hardware &hardware_;
  Queue &queue_;
  std::mutex mutex_;
  std::atomic<bool> is_shared_ = false;
  std::vector<Staging> stagings_; ///< one for each thread
};

} // namespace clinker::detail
