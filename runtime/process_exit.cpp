#include "runtime/process_exit.h"

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <unistd.h>

namespace clinker::detail {
namespace {

std::atomic<bool> exiting;

struct Watched {
  std::mutex mutex;
  std::vector<cl_command_queue> queues;
};

Watched &watched() {
  static Watched &never_destroyed = *new Watched;
  return never_destroyed;
}

void begin_exit() {
  if (exiting.exchange(true))
    return;
  const std::lock_guard lock(watched().mutex);
  for (cl_command_queue queue : watched().queues)
    clFinish(queue);
}

/// An atexit handler runs too late for a driver that sets up its compiler on first use, as PoCL
/// does. The main thread's thread-local objects are destroyed before any static one.
struct MainThreadGuard {
  MainThreadGuard() {
    struct Trigger {
      ~Trigger() { begin_exit(); }
    };
    if (::gettid() == ::getpid()) {
      thread_local const Trigger trigger;
    }
  }
} const main_thread_guard;

} // namespace

bool is_exiting() { return exiting.load(std::memory_order_relaxed); }

void watch_queue(cl_command_queue queue) {
  // For an exit from another thread.
  [[maybe_unused]] static const int registered = std::atexit(begin_exit);
  const std::lock_guard lock(watched().mutex);
  watched().queues.push_back(queue);
}

void unwatch_queue(cl_command_queue queue) {
  const std::lock_guard lock(watched().mutex);
  std::erase(watched().queues, queue);
}

} // namespace clinker::detail
