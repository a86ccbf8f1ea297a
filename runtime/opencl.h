// The one place that includes OpenCL's C++ bindings, and how the runtime's calls fail.
#pragma once

#include "runtime/include/clinker/error.h"

#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
// The application may include the same bindings with other settings. In a namespace of their own,
// our copies of their inline functions cannot be mixed up with its copies at link time.
#define cl clinker_opencl
#include <CL/opencl.hpp>
#undef cl

#include <memory>
#include <string_view>

namespace clinker::detail {

namespace cl = ::clinker_opencl;

/// Throws "cannot ACTION: ...".
[[noreturn]] void fail_opencl(cl_int status, std::string_view action);

inline void check(cl_int status, std::string_view action) {
  if (status != CL_SUCCESS) [[unlikely]]
    fail_opencl(status, action);
}

/// A property of an OpenCL object.
template <int Name, typename Object> auto query(const Object &object) {
  cl_int status = CL_SUCCESS;
  auto value = object.template getInfo<Name>(&status);
  check(status, "query an OpenCL object");
  return value;
}

/// Keeps `owner` until the driver is done with a buffer.
void hold_until_released(cl::Buffer &buffer, const std::shared_ptr<const void> &owner);

} // namespace clinker::detail
