// Colour-grades an image on the best OpenCL device, with the model in grade.clk.
#include "grade.clk.h"
#include "image.h"

#include <filesystem>
#include <iostream>

namespace {

constexpr float gain = 0.8F;
constexpr float saturation = 1.35F;

Image grade(const Image &image) {
  clinker::Device device;
  clinker::models::grade::Model model(device);
  std::cout << "Grading " << image.width << " x " << image.height << " pixels on "
            << device.info().name << '\n';
  auto pixels =
      device.upload<std::uint8_t>(image.pixels, {image.height, image.width, Image::channels});
  return {image.width, image.height, model.grade(pixels, gain, saturation).download()};
}

} // namespace

int main(int argc, char **argv) try {
  if (argc != 2 && argc != 3) {
    std::cerr << "usage: grade-image [IMAGE] OUTPUT.png\n"
                 "Without an image, it draws one. It never replaces a file.\n";
    return 2;
  }
  const std::string output = argv[argc - 1];
  if (std::filesystem::exists(output))
    throw std::runtime_error(output + " exists; the last argument names a new file to write");
  write_png(grade(argc == 3 ? read_image(argv[1]) : draw_sample(1200, 750)), output);
  std::cout << "Wrote " << output << '\n';
  return 0;
} catch (const std::exception &error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
