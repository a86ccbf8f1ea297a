// Finds the centre of the light in each row of an image. A kernel of the application's draws the
// image, the model in exposure.clk weighs its pixels, and CLBlast multiplies by their positions.
// All three are on the application's queue, and only the answer comes to the host.
#include "exposure.clk.h"

#include <clblast.h>

#include <iomanip>
#include <iostream>
#include <numeric>

namespace {

constexpr std::size_t height = 4;
constexpr std::size_t width = 256;

// Row y has a spot around x = 50 + 40 * y.
constexpr const char *source = R"(
kernel void draw(global uchar *image) {
  const int x = get_global_id(0), y = get_global_id(1);
  image[y * get_global_size(0) + x] = max(0, 255 - 8 * (int)abs(x - (50 + 40 * y)));
})";

void check(cl_int status) {
  if (status != CL_SUCCESS)
    throw std::runtime_error("OpenCL failed with status " + std::to_string(status));
}

/// Calls a clCreate function, whose last argument is the status.
template <typename Release, typename Create, typename... Arguments>
auto make(Release release, Create create, Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  auto *handle = create(arguments..., &status);
  check(status);
  return std::unique_ptr<std::remove_pointer_t<decltype(handle)>, Release>(handle, release);
}

void enqueue_drawing(cl_context context, cl_command_queue queue, cl_mem image) {
  const char *text = source;
  const auto program =
      make(clReleaseProgram, clCreateProgramWithSource, context, 1, &text, nullptr);
  check(clBuildProgram(program.get(), 0, nullptr, "", nullptr, nullptr));
  const auto draw = make(clReleaseKernel, clCreateKernel, program.get(), "draw");
  check(clSetKernelArg(draw.get(), 0, sizeof(cl_mem), &image));
  const std::array items{width, height};
  check(clEnqueueNDRangeKernel(queue, draw.get(), 2, nullptr, items.data(), nullptr, 0, nullptr,
                               nullptr));
}

} // namespace

int main() try {
  cl_device_id id = clinker::Device().id(); // an application would have chosen its own
  const auto context = make(clReleaseContext, clCreateContext, nullptr, 1, &id, nullptr, nullptr);
  const auto queue = make(clReleaseCommandQueue, clCreateCommandQueue, context.get(), id, 0);
  const auto image = make(clReleaseMemObject, clCreateBuffer, context.get(), CL_MEM_READ_WRITE,
                          height * width, nullptr);

  const clinker::Device device(queue.get());
  clinker::models::exposure::Model model(device);
  std::vector<float> columns(width);
  std::iota(columns.begin(), columns.end(), 0.0F);
  const auto positions = device.upload(columns, {width});
  const auto centres = device.upload(std::vector<float>(height), {height});

  // The queue is in order, so no events are needed.
  enqueue_drawing(context.get(), queue.get(), image.get());
  const auto share = model.shares(device.wrap<std::uint8_t>(image.get(), {height, width}));
  cl_command_queue handle = queue.get();
  check(static_cast<cl_int>(clblast::Gemv(
      clblast::Layout::kRowMajor, clblast::Transpose::kNo, height, width, 1.0F, share.buffer(), 0,
      width, positions.buffer(), 0, 1, 0.0F, centres.buffer(), 0, 1, &handle)));

  std::cout << std::fixed << std::setprecision(2) << "centres";
  for (const float centre : centres.download())
    std::cout << ' ' << centre;
  std::cout << '\n';
  return 0;
} catch (const std::exception &error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
