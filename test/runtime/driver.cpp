#include "test/runtime/driver.h"

#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <memory>

Driver driver;
thread_local int allocations;

void reset_driver() {
  std::destroy_at(&driver);
  std::construct_at(&driver);
}

void *operator new(std::size_t bytes) {
  ++allocations;
  return std::malloc(bytes);
}
void operator delete(void *memory) noexcept { std::free(memory); }
void operator delete(void *memory, std::size_t) noexcept { std::free(memory); }

#define REAL(function) reinterpret_cast<decltype(&function)>(dlsym(RTLD_NEXT, #function))

namespace {

int platforms_asked = 0;
cl_device_id second_device = nullptr;

cl_int answer(const void *data, std::size_t bytes, void *value, std::size_t *size) {
  if (value)
    std::memcpy(value, data, bytes);
  if (size)
    *size = bytes;
  return CL_SUCCESS;
}

} // namespace

// NOLINTBEGIN(readability-identifier-naming)

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id *platforms, cl_uint *count) {
  const cl_int status = REAL(clGetPlatformIDs)(room, platforms, count);
  platforms_asked = 0;
  if (driver.has_second_platform && count)
    *count = 2;
  if (driver.has_second_platform && platforms)
    platforms[1] = platforms[0];
  return status;
}

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type type, cl_uint room,
                      cl_device_id *devices, cl_uint *count) {
  if (!driver.has_second_platform)
    return REAL(clGetDeviceIDs)(platform, type, room, devices, count);
  cl_device_id both[2] = {};
  const cl_int status = REAL(clGetDeviceIDs)(platform, type, 2, both, nullptr);
  second_device = both[1];
  if (count)
    *count = 1;
  if (devices)
    *devices = both[platforms_asked++];
  return status;
}

cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info name, size_t room, void *value,
                         size_t *size) {
  if (name == CL_PLATFORM_NAME && !driver.platform_name.empty())
    return answer(driver.platform_name.c_str(), driver.platform_name.size() + 1, value, size);
  return REAL(clGetPlatformInfo)(platform, name, room, value, size);
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t room, void *value,
                       size_t *size) {
  constexpr cl_device_type gpu = CL_DEVICE_TYPE_GPU;
  constexpr cl_device_info nvidia_major = 0x4000;
  constexpr cl_device_info nvidia_minor = 0x4001;
  constexpr cl_uint capability_digit = 8;
  if (name == CL_DEVICE_TYPE &&
      (driver.is_gpu || (driver.has_second_platform && device == second_device)))
    return answer(&gpu, sizeof gpu, value, size);
  if (name == nvidia_major || name == nvidia_minor)
    return answer(&capability_digit, sizeof capability_digit, value, size);
  if (name == CL_DEVICE_EXTENSIONS && driver.lacks_f64)
    return answer("", 1, value, size);
  if (name == CL_DEVICE_MAX_WORK_GROUP_SIZE && driver.device_group_size)
    return answer(&driver.device_group_size, sizeof(size_t), value, size);
  return REAL(clGetDeviceInfo)(device, name, room, value, size);
}

cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device,
                                cl_kernel_work_group_info name, size_t room, void *value,
                                size_t *size) {
  if (name == CL_KERNEL_WORK_GROUP_SIZE && driver.kernel_group_size)
    return answer(&driver.kernel_group_size, sizeof(size_t), value, size);
  return REAL(clGetKernelWorkGroupInfo)(kernel, device, name, room, value, size);
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t bytes, const void *value) {
  ++driver.arguments_set;
  return REAL(clSetKernelArg)(kernel, index, bytes, value);
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t bytes, void *host,
                      cl_int *status) {
  ++driver.buffers_created;
  return REAL(clCreateBuffer)(context, flags, bytes, host, status);
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **texts,
                                     const size_t *lengths, cl_int *status) {
  ++driver.source_builds;
  driver.last_source = texts[0];
  return REAL(clCreateProgramWithSource)(context, count, texts, lengths, status);
}

cl_program clCreateProgramWithBinary(cl_context context, cl_uint count, const cl_device_id *devices,
                                     const size_t *lengths, const unsigned char **binaries,
                                     cl_int *statuses, cl_int *status) {
  ++driver.binary_builds;
  return REAL(clCreateProgramWithBinary)(context, count, devices, lengths, binaries, statuses,
                                         status);
}

cl_int clEnqueueCopyBuffer(cl_command_queue queue, cl_mem from, cl_mem to, size_t from_offset,
                           size_t to_offset, size_t bytes, cl_uint count, const cl_event *events,
                           cl_event *done) {
  ++driver.copies;
  return REAL(clEnqueueCopyBuffer)(queue, from, to, from_offset, to_offset, bytes, count, events,
                                   done);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank,
                              const size_t *offset, const size_t *global, const size_t *local,
                              cl_uint count, const cl_event *events, cl_event *done) {
  if (driver.launch_status != CL_SUCCESS)
    return driver.launch_status;
  const int before = allocations;
  const cl_int status =
      REAL(clEnqueueNDRangeKernel)(queue, kernel, rank, offset, global, local, count, events, done);
  allocations = before;
  return status;
}

// NOLINTEND(readability-identifier-naming)
