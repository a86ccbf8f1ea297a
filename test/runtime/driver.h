// Stands between the runtime and the real OpenCL driver, to count calls, to make them fail and to
// disguise devices.
#pragma once

#include <CL/cl.h>

#include <atomic>
#include <string>

struct Driver {
  std::atomic<int> arguments_set = 0;
  std::atomic<int> buffers_created = 0;
  std::atomic<int> source_builds = 0;
  std::atomic<int> binary_builds = 0;
  std::atomic<int> copies = 0;
  std::atomic<int> references =
      0; ///< to OpenCL objects: those made or retained, less those released
  std::string last_source;

  /// Puts the driver's first two devices on a platform each, and calls the second a GPU.
  bool has_second_platform = false;
  bool is_gpu = false;
  bool has_own_memory = false;
  bool lacks_f64 = false;
  std::size_t device_group_size = 0; ///< 0 for the true one
  std::size_t kernel_group_size = 0;
  std::string platform_name;
  cl_int launch_status = CL_SUCCESS;

  /// The call that brings this to 0 runs out of memory, and leaves its name.
  std::atomic<long> calls_until_failure = 0;
  std::string failed_function;
};

/// A test that changes this calls reset_driver first.
extern Driver driver;
void reset_driver();

/// Calls of operator new by this thread, outside the driver's launches.
extern thread_local int allocations;
