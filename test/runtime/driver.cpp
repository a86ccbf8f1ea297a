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
#define CALL(function, ...) call(#function, REAL(function), __VA_ARGS__)
#define CREATE(function, ...) create(#function, REAL(function), __VA_ARGS__)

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

bool must_fail(const char *name) {
  if (--driver.calls_until_failure != 0)
    return false;
  driver.failed_function = name;
  return true;
}

void count_event(cl_event *made) { driver.references += made != nullptr; }
void count_event(const auto &) {}

cl_int call(const char *name, auto function, auto... arguments) {
  const cl_int status = must_fail(name) ? CL_OUT_OF_HOST_MEMORY : function(arguments...);
  if (status == CL_SUCCESS)
    (count_event(arguments), ...);
  return status;
}

auto create(const char *name, auto function, cl_int *status, auto... arguments) {
  if (status)
    *status = CL_OUT_OF_HOST_MEMORY;
  const auto made = must_fail(name) ? nullptr : function(arguments..., status);
  driver.references += made != nullptr;
  return made;
}

} // namespace

// NOLINTBEGIN(readability-identifier-naming)

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id *platforms, cl_uint *count) {
  const cl_int status = CALL(clGetPlatformIDs, room, platforms, count);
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
    return CALL(clGetDeviceIDs, platform, type, room, devices, count);
  cl_device_id both[2] = {};
  const cl_int status = CALL(clGetDeviceIDs, platform, type, 2, both, nullptr);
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
  return CALL(clGetPlatformInfo, platform, name, room, value, size);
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
  if (constexpr cl_bool no = CL_FALSE;
      name == CL_DEVICE_HOST_UNIFIED_MEMORY && driver.has_own_memory)
    return answer(&no, sizeof no, value, size);
  if (name == CL_DEVICE_EXTENSIONS && driver.lacks_f64)
    return answer("", 1, value, size);
  if (name == CL_DEVICE_MAX_WORK_GROUP_SIZE && driver.device_group_size)
    return answer(&driver.device_group_size, sizeof(size_t), value, size);
  return CALL(clGetDeviceInfo, device, name, room, value, size);
}

cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device,
                                cl_kernel_work_group_info name, size_t room, void *value,
                                size_t *size) {
  if (name == CL_KERNEL_WORK_GROUP_SIZE && driver.kernel_group_size)
    return answer(&driver.kernel_group_size, sizeof(size_t), value, size);
  return CALL(clGetKernelWorkGroupInfo, kernel, device, name, room, value, size);
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t bytes, const void *value) {
  ++driver.arguments_set;
  return CALL(clSetKernelArg, kernel, index, bytes, value);
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t bytes, void *host,
                      cl_int *status) {
  ++driver.buffers_created;
  return CREATE(clCreateBuffer, status, context, flags, bytes, host);
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **texts,
                                     const size_t *lengths, cl_int *status) {
  ++driver.source_builds;
  driver.last_source = texts[0];
  return CREATE(clCreateProgramWithSource, status, context, count, texts, lengths);
}

cl_program clCreateProgramWithBinary(cl_context context, cl_uint count, const cl_device_id *devices,
                                     const size_t *lengths, const unsigned char **binaries,
                                     cl_int *statuses, cl_int *status) {
  ++driver.binary_builds;
  return CREATE(clCreateProgramWithBinary, status, context, count, devices, lengths, binaries,
                statuses);
}

cl_int clEnqueueCopyBuffer(cl_command_queue queue, cl_mem from, cl_mem to, size_t from_offset,
                           size_t to_offset, size_t bytes, cl_uint count, const cl_event *events,
                           cl_event *done) {
  ++driver.copies;
  return CALL(clEnqueueCopyBuffer, queue, from, to, from_offset, to_offset, bytes, count, events,
              done);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank,
                              const size_t *offset, const size_t *global, const size_t *local,
                              cl_uint count, const cl_event *events, cl_event *done) {
  if (driver.launch_status != CL_SUCCESS)
    return driver.launch_status;
  const int before = allocations;
  const cl_int status =
      CALL(clEnqueueNDRangeKernel, queue, kernel, rank, offset, global, local, count, events, done);
  allocations = before;
  return status;
}

cl_context clCreateContext(const cl_context_properties *properties, cl_uint count,
                           const cl_device_id *devices,
                           void (*notify)(const char *, const void *, size_t, void *), void *data,
                           cl_int *status) {
  return CREATE(clCreateContext, status, properties, count, devices, notify, data);
}

cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device,
                                      cl_command_queue_properties properties, cl_int *status) {
  return CREATE(clCreateCommandQueue, status, context, device, properties);
}

cl_mem clCreateSubBuffer(cl_mem buffer, cl_mem_flags flags, cl_buffer_create_type type,
                         const void *region, cl_int *status) {
  return CREATE(clCreateSubBuffer, status, buffer, flags, type, region);
}

cl_kernel clCreateKernel(cl_program program, const char *name, cl_int *status) {
  return CREATE(clCreateKernel, status, program, name);
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id *devices,
                      const char *options, void (*notify)(cl_program, void *), void *data) {
  return CALL(clBuildProgram, program, count, devices, options, notify, data);
}

cl_int clGetProgramInfo(cl_program program, cl_program_info name, size_t room, void *value,
                        size_t *size) {
  return CALL(clGetProgramInfo, program, name, room, value, size);
}

cl_int clGetCommandQueueInfo(cl_command_queue queue, cl_command_queue_info name, size_t room,
                             void *value, size_t *size) {
  return CALL(clGetCommandQueueInfo, queue, name, room, value, size);
}

cl_int clGetMemObjectInfo(cl_mem buffer, cl_mem_info name, size_t room, void *value, size_t *size) {
  return CALL(clGetMemObjectInfo, buffer, name, room, value, size);
}

cl_int clGetEventProfilingInfo(cl_event event, cl_profiling_info name, size_t room, void *value,
                               size_t *size) {
  return CALL(clGetEventProfilingInfo, event, name, room, value, size);
}

cl_int clSetMemObjectDestructorCallback(cl_mem buffer, void (*notify)(cl_mem, void *), void *data) {
  return CALL(clSetMemObjectDestructorCallback, buffer, notify, data);
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                           size_t bytes, void *host, cl_uint count, const cl_event *events,
                           cl_event *done) {
  return CALL(clEnqueueReadBuffer, queue, buffer, blocks, offset, bytes, host, count, events, done);
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                            size_t bytes, const void *host, cl_uint count, const cl_event *events,
                            cl_event *done) {
  return CALL(clEnqueueWriteBuffer, queue, buffer, blocks, offset, bytes, host, count, events,
              done);
}

cl_int clEnqueueReadBufferRect(cl_command_queue queue, cl_mem buffer, cl_bool blocks,
                               const size_t *origin, const size_t *host_origin,
                               const size_t *extent, size_t row, size_t slice, size_t host_row,
                               size_t host_slice, void *host, cl_uint count, const cl_event *events,
                               cl_event *done) {
  return CALL(clEnqueueReadBufferRect, queue, buffer, blocks, origin, host_origin, extent, row,
              slice, host_row, host_slice, host, count, events, done);
}

cl_int clEnqueueWriteBufferRect(cl_command_queue queue, cl_mem buffer, cl_bool blocks,
                                const size_t *origin, const size_t *host_origin,
                                const size_t *extent, size_t row, size_t slice, size_t host_row,
                                size_t host_slice, const void *host, cl_uint count,
                                const cl_event *events, cl_event *done) {
  return CALL(clEnqueueWriteBufferRect, queue, buffer, blocks, origin, host_origin, extent, row,
              slice, host_row, host_slice, host, count, events, done);
}

cl_int clEnqueueCopyBufferRect(cl_command_queue queue, cl_mem from, cl_mem to,
                               const size_t *from_origin, const size_t *to_origin,
                               const size_t *extent, size_t from_row, size_t from_slice,
                               size_t to_row, size_t to_slice, cl_uint count,
                               const cl_event *events, cl_event *done) {
  return CALL(clEnqueueCopyBufferRect, queue, from, to, from_origin, to_origin, extent, from_row,
              from_slice, to_row, to_slice, count, events, done);
}

cl_int clEnqueueFillBuffer(cl_command_queue queue, cl_mem buffer, const void *pattern,
                           size_t pattern_bytes, size_t offset, size_t bytes, cl_uint count,
                           const cl_event *events, cl_event *done) {
  return CALL(clEnqueueFillBuffer, queue, buffer, pattern, pattern_bytes, offset, bytes, count,
              events, done);
}

cl_int clEnqueueMarkerWithWaitList(cl_command_queue queue, cl_uint count, const cl_event *events,
                                   cl_event *done) {
  return CALL(clEnqueueMarkerWithWaitList, queue, count, events, done);
}

cl_int clWaitForEvents(cl_uint count, const cl_event *events) {
  return CALL(clWaitForEvents, count, events);
}

cl_int clFlush(cl_command_queue queue) { return CALL(clFlush, queue); }

cl_int clFinish(cl_command_queue queue) { return CALL(clFinish, queue); }

void *clEnqueueMapBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, cl_map_flags flags,
                         size_t offset, size_t bytes, cl_uint count, const cl_event *events,
                         cl_event *done, cl_int *status) {
  // Its event stands in the count of references.
  return CREATE(clEnqueueMapBuffer, status, queue, buffer, blocks, flags, offset, bytes, count,
                events, done);
}

/// Only one that is awaited can fail: the others are made by destructors.
cl_int clEnqueueUnmapMemObject(cl_command_queue queue, cl_mem buffer, void *mapped, cl_uint count,
                               const cl_event *events, cl_event *done) {
  return done ? CALL(clEnqueueUnmapMemObject, queue, buffer, mapped, count, events, done)
              : REAL(clEnqueueUnmapMemObject)(queue, buffer, mapped, count, events, done);
}

#define COUNT_REFERENCES(Kind, Handle)                                                             \
  cl_int clRetain##Kind(Handle object) {                                                           \
    ++driver.references;                                                                           \
    return REAL(clRetain##Kind)(object);                                                           \
  }                                                                                                \
  cl_int clRelease##Kind(Handle object) {                                                          \
    --driver.references;                                                                           \
    return REAL(clRelease##Kind)(object);                                                          \
  }

COUNT_REFERENCES(Context, cl_context)
COUNT_REFERENCES(CommandQueue, cl_command_queue)
COUNT_REFERENCES(MemObject, cl_mem)
COUNT_REFERENCES(Program, cl_program)
COUNT_REFERENCES(Kernel, cl_kernel)
COUNT_REFERENCES(Event, cl_event)

// NOLINTEND(readability-identifier-naming)
