// Times a model's first result, and the host's share of a warm call. For the latter, the two OpenCL
// functions that a warm call uses return at once, which leaves only the runtime's own time.
#include "gate.clk.h"

#include <CL/cl.h>

#include <chrono>
#include <cstdio>
#include <dlfcn.h>

using Clock = std::chrono::steady_clock;

static bool skips_driver = false;

// NOLINTBEGIN(readability-identifier-naming)
cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t bytes, const void *value) {
  static const auto real = reinterpret_cast<decltype(&clSetKernelArg)>(dlsym(RTLD_NEXT, __func__));
  return skips_driver ? CL_SUCCESS : real(kernel, index, bytes, value);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank,
                              const size_t *offset, const size_t *global, const size_t *local,
                              cl_uint count, const cl_event *events, cl_event *done) {
  static const auto real =
      reinterpret_cast<decltype(&clEnqueueNDRangeKernel)>(dlsym(RTLD_NEXT, __func__));
  return skips_driver ? CL_SUCCESS
                      : real(queue, kernel, rank, offset, global, local, count, events, done);
}
// NOLINTEND(readability-identifier-naming)

static double nanoseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::nano>(Clock::now() - start).count();
}

/// The median over batches that are so short that another process interrupts few of them.
template <typename Call> static void time_calls(const char *what, Call call) {
  constexpr int calls = 100;
  std::array<double, 1001> times{};
  for (double &time : times) {
    const Clock::time_point start = Clock::now();
    for (int i = 0; i < calls; ++i)
      call(static_cast<float>(i));
    time = nanoseconds_since(start) / calls;
  }
  std::sort(times.begin(), times.end());
  std::printf("warm call, %s: %.0f ns\n", what, times[times.size() / 2]);
}

int main() {
  const clinker::Device device;
  const Clock::time_point opened = Clock::now();
  clinker::models::gate::Model model(device);
  const auto x = device.upload(std::vector<float>(512), {8, 64});
  const auto b = device.upload(std::vector<float>(64), {64});
  auto result = model.gate(x, b, 1);
  result.total.download();
  std::printf("first result on %s: %.1f ms after opening it\n", device.info().name.c_str(),
              nanoseconds_since(opened) / 1e6);

  skips_driver = true;
  time_calls("into tensors", [&](float p) { model.gate(x, b, p, result.y, result.total); });
  time_calls("returning tensors", [&](float p) { model.gate(x, b, p); });
}
