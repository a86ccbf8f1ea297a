// Runs the runtime's commands in order, on a queue that is in or out of order.
#pragma once

#include "runtime/opencl.h"

#include <mutex>

namespace clinker::detail {

class Queue {
public:
  /// An owned queue is awaited before it is released; the application's is left to it.
  Queue(cl::CommandQueue queue, bool is_owned);
  ~Queue();

  cl_command_queue handle() const { return queue_(); }
  bool is_owned() const { return is_owned_; }
  bool is_profiling() const { return (properties_ & CL_QUEUE_PROFILING_ENABLE) != 0; }

  /// Calls `function(queue, arguments..., wait count, wait list, event)`, as the clEnqueue
  /// functions are declared, so that its command follows the last one. `done` gets its event,
  /// unless null.
  template <typename Function, typename... Arguments>
  cl_int enqueue(cl::Event *done, Function function, Arguments... arguments) {
    if ((properties_ & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0)
      return function(queue_(), arguments..., 0, nullptr, done ? &(*done)() : nullptr);

    const std::lock_guard lock(mutex_);
    cl::Event next;
    const cl_int status =
        function(queue_(), arguments..., last_() ? 1 : 0, last_() ? &last_() : nullptr, &next());
    if (status == CL_SUCCESS)
      last_ = next;
    if (done)
      *done = next;
    return status;
  }

  /// Enqueues likewise, and waits for the command.
  template <typename Function, typename... Arguments>
  void run(std::string_view action, Function function, Arguments... arguments) {
    cl::Event done;
    check(enqueue(&done, function, arguments...), action);
    wait(done, action);
  }
  /// Waits for a command. Even where that fails, the command no longer uses host memory.
  void wait(const cl::Event &done, std::string_view action);
  /// Waits for earlier commands, and gives the host part of a buffer.
  std::byte *map(std::string_view action, cl_mem buffer, cl_map_flags flags, std::size_t offset,
                 std::size_t bytes);

  void flush() { check(queue_.flush(), "start the device's work"); }
  void wait_for(cl_event event);
  cl::Event record();
  void finish();

private:
  cl::CommandQueue queue_;
  cl_command_queue_properties properties_;
  bool is_owned_;
  std::mutex mutex_;
  cl::Event last_; ///< only on a queue that is out of order
};

} // namespace clinker::detail
