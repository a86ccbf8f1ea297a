#include "runtime/faults.h"

#include <fmt/core.h>

#include <utility>

namespace clinker::detail {
namespace {

constexpr cl_uint no_fault = ~cl_uint{0};

/// Adds a line to `text` for each fault in a buffer, and clears them.
void collect(Queue &queue, const FaultBuffer &faults, std::string &text) {
  std::vector<cl_uint> elements(faults.messages.size());
  queue.run("read a model's faults", clEnqueueReadBuffer, faults.buffer(), CL_FALSE, 0,
            elements.size() * sizeof no_fault, elements.data());
  for (std::size_t i = 0; i < elements.size(); ++i) {
    if (elements[i] == no_fault)
      continue;
    const std::string line = fmt::format("{} (at element {})", faults.messages[i], elements[i]);
    if (text.find(line) == std::string::npos)
      text += (text.empty() ? "" : "\n") + line;
    queue.run("clear a model's faults", clEnqueueWriteBuffer, faults.buffer(), CL_FALSE,
              i * sizeof no_fault, sizeof no_fault, &no_fault);
  }
}

} // namespace

FaultBuffer::FaultBuffer(const cl::Context &context, std::vector<std::string> messages)
    : messages(std::move(messages)) {
  std::vector<cl_uint> none(this->messages.size(), no_fault);
  cl_int status = CL_SUCCESS;
  buffer = cl::Buffer(context, CL_MEM_COPY_HOST_PTR, none.size() * sizeof no_fault, none.data(),
                      &status);
  check(status, "allocate a model's fault buffer");
}

void FaultWatch::watch(const std::shared_ptr<FaultBuffer> &faults) {
  if (faults->is_watched)
    return;
  const std::lock_guard lock(mutex_);
  watched_.push_back(faults);
  faults->is_watched = true;
}

std::shared_ptr<FaultBuffer> FaultWatch::take_next() {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<FaultBuffer> faults = std::move(watched_.front());
  watched_.erase(watched_.begin());
  faults->is_watched = false;
  return faults;
}

void FaultWatch::report(Queue &queue) {
  const std::lock_guard report_lock(report_mutex_);
  std::unique_lock lock(mutex_);
  std::size_t count = watched_.size(); // not those that other threads add meanwhile
  lock.unlock();

  for (; count > 0; --count) {
    const std::shared_ptr<FaultBuffer> faults = take_next();
    try {
      collect(queue, *faults, unreported_);
    } catch (...) {
      watch(faults);
      throw;
    }
  }
  if (!unreported_.empty())
    throw Error(ErrorKind::fault, std::exchange(unreported_, {}));
}

} // namespace clinker::detail
