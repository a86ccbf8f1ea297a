#include "runtime/opencl.h"

#include <fmt/core.h>

namespace clinker::detail {
namespace {

/// Says what a status means, where a user can act on it.
std::string_view advice_for(cl_int status) {
  switch (status) {
  case CL_MEM_OBJECT_ALLOCATION_FAILURE:
    return "the device is out of memory; use smaller tensors, or keep fewer";
  case CL_OUT_OF_HOST_MEMORY:
    return "the host is out of memory";
  case CL_OUT_OF_RESOURCES:
    return "the device is out of resources, or a kernel has failed";
  case CL_DEVICE_NOT_AVAILABLE:
    return "the device is busy or switched off";
  case CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST:
    return "an earlier command has failed";
  case CL_INVALID_CONTEXT:
    return "an OpenCL object belongs to another context";
  case CL_INVALID_EVENT:
  case CL_INVALID_EVENT_WAIT_LIST:
    return "an event is not valid";
  default:
    return "the driver refused";
  }
}

} // namespace

void fail_opencl(cl_int status, std::string_view action) {
  const bool is_memory =
      status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY;
  throw Error(is_memory ? ErrorKind::out_of_memory : ErrorKind::driver,
              fmt::format("cannot {}: {} (OpenCL error {})", action, advice_for(status), status));
}

void hold_until_released(cl::Buffer &buffer, const std::shared_ptr<const void> &owner) {
  using Owner = std::shared_ptr<const void>;
  auto held = std::make_unique<Owner>(owner);
  const auto drop = [](cl_mem, void *data) { delete static_cast<Owner *>(data); };
  check(buffer.setDestructorCallback(drop, held.get()), "share host memory");
  static_cast<void>(held.release());
}

} // namespace clinker::detail
