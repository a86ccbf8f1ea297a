#include "runtime/queue.h"

#include "runtime/process_exit.h"

namespace clinker::detail {

Queue::Queue(cl::CommandQueue queue, bool is_owned)
    : queue_(std::move(queue)), properties_(query<CL_QUEUE_PROPERTIES>(queue_)),
      is_owned_(is_owned) {
  if (is_owned_)
    watch_queue(queue_());
}

Queue::~Queue() {
  if (is_owned_) {
    unwatch_queue(queue_());
    queue_.finish();
  }
}

void Queue::wait(const cl::Event &done, std::string_view action) {
  if (const cl_int status = done.wait()) {
    queue_.finish();
    fail_opencl(status, action);
  }
}

std::byte *Queue::map(std::string_view action, cl_mem buffer, cl_map_flags flags,
                      std::size_t offset, std::size_t bytes) {
  void *mapped = nullptr;
  run(action, [&](cl_command_queue queue, cl_uint count, const cl_event *last, cl_event *done) {
    cl_int status = CL_SUCCESS;
    mapped = clEnqueueMapBuffer(queue, buffer, CL_FALSE, flags, offset, bytes, count, last, done,
                                &status);
    return status;
  });
  return static_cast<std::byte *>(mapped);
}

void Queue::wait_for(cl_event event) {
  const auto marker = [event](cl_command_queue queue, cl_uint count, const cl_event *last,
                              cl_event *done) {
    const std::array<cl_event, 2> events{event, count > 0 ? *last : nullptr};
    return clEnqueueMarkerWithWaitList(queue, count + 1, events.data(), done);
  };
  check(enqueue(nullptr, marker), "wait for an event");
}

cl::Event Queue::record() {
  cl::Event done;
  check(enqueue(&done, clEnqueueMarkerWithWaitList), "record an event");
  flush();
  return done;
}

void Queue::finish() {
  constexpr std::string_view action = "finish the device's work";
  if ((properties_ & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0)
    return check(queue_.finish(), action);
  // The application's own commands on the queue are not ours to wait for.
  std::unique_lock lock(mutex_);
  const cl::Event last = last_;
  lock.unlock();
  if (last())
    check(last.wait(), action);
}

} // namespace clinker::detail
