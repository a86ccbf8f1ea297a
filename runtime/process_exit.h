// Lets a device, a model or a tensor live in a global variable. When such a variable is destroyed,
// parts of the driver may be gone already; so work is awaited as the process starts to exit, and
// from then on nothing is released.
#pragma once

#include "runtime/opencl.h"

#include <memory>

namespace clinker::detail {

bool is_exiting();

/// The process does not exit before a watched queue is idle.
void watch_queue(cl_command_queue queue);
void unwatch_queue(cl_command_queue queue);

/// Like std::make_shared, for an object that holds OpenCL objects.
template <typename T, typename... Arguments>
std::shared_ptr<T> make_exit_safe(Arguments &&...arguments) {
  return std::shared_ptr<T>(new T(std::forward<Arguments>(arguments)...), [](T *object) {
    if (!is_exiting())
      delete object;
  });
}

} // namespace clinker::detail
