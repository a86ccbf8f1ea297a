// Solves for the temperature of a plate with the model in plate.clk, and writes a picture of it.
#include "plate.clk.h"

#include <stb_image_write.h>

#include <cmath>
#include <filesystem>
#include <iostream>

namespace {

constexpr int width = 256, height = 160, channels = 3;
constexpr float tolerance = 1e-4F;
constexpr std::int64_t most_tests = 1000;

struct Pipe {
  double x, y, radius;
  float heat;
};

std::vector<float> sources() {
  std::vector<float> source(std::size_t{width} * height);
  for (const Pipe &pipe : {Pipe{80, 60, 12, 0.1F}, Pipe{170, 105, 16, -0.05F}})
    for (int y = 0; y < height; ++y)
      for (int x = 0; x < width; ++x)
        if (std::hypot(x - pipe.x, y - pipe.y) < pipe.radius)
          source[y * width + x] = pipe.heat;
  return source;
}

} // namespace

int main(int argc, char **argv) try {
  if (argc != 2) {
    std::cerr << "usage: heat OUTPUT.png\nIt never replaces a file.\n";
    return 2;
  }
  const std::string output = argv[1];
  if (std::filesystem::exists(output))
    throw std::runtime_error(output + " exists; name a new file to write");

  const clinker::Device device;
  clinker::models::plate::Model model(device);
  const auto [u, steps, change] =
      model.solve(device.upload<float>(sources(), {height, width}), tolerance, most_tests);
  std::cout << "After " << steps.download()[0]
            << " steps, a step changes no temperature by more than " << change.download()[0]
            << '\n';

  const std::vector<std::uint8_t> pixels = model.paint(u).download();
  if (!stbi_write_png(output.c_str(), width, height, channels, pixels.data(), 0))
    throw std::system_error(errno, std::generic_category(), "cannot write " + output);
  std::cout << "Wrote " << output << '\n';
  return 0;
} catch (const std::exception &error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
