// Kernels note faults in a small buffer, which the host reads when it next waits for results.
#pragma once

#include "runtime/queue.h"

#include <atomic>
#include <memory>

namespace clinker::detail {

/// The faults of one entry point of one model.
struct FaultBuffer {
  FaultBuffer(const cl::Context &context, std::vector<std::string> messages);

  std::vector<std::string> messages;
  cl::Buffer buffer;
  std::atomic<bool> is_watched = false;
};

class FaultWatch {
public:
  /// Notes that kernels which may write to a buffer have been enqueued.
  void watch(const std::shared_ptr<FaultBuffer> &faults);
  /// Throws for the faults since the last report, and clears them.
  void report(Queue &queue);

private:
  std::shared_ptr<FaultBuffer> take_next();

  std::mutex report_mutex_; ///< no thread's report may pass while another's reads its fault
  std::mutex mutex_;
  std::vector<std::shared_ptr<FaultBuffer>> watched_;
  std::string unreported_; ///< outlasts a report that the driver cuts short
};

} // namespace clinker::detail
