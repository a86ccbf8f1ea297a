// What the runtime knows of each OpenCL device, and how it chooses among them.
#pragma once

#include "runtime/format/sizes.h"
#include "runtime/include/clinker/device.h"
#include "runtime/opencl.h"

namespace clinker::detail {

struct Hardware {
  explicit Hardware(cl::Device handle);

  cl::Device device;
  DeviceInfo info;
  std::string platform_version;
  format::DeviceFacts facts{};
  format::Target target = format::Target::generic;
  bool is_cpu = false;
  std::uint64_t local_bytes = 0;
  std::uint64_t largest_buffer = 0;
  std::size_t sub_buffer_alignment = 0;
};

/// The usable devices of all platforms, the best first. Throws if there are none.
std::vector<Hardware> find_hardware();

/// As DeviceOptions::match says.
Hardware choose_hardware(std::string match);

} // namespace clinker::detail
