// Prints the five likeliest ImageNet classes of each image file, with the model in classifier.clk.
#include "../grade/image.h"
#include "classifier.clk.h"

#include <fstream>
#include <iomanip>
#include <iostream>

namespace {

constexpr std::size_t class_count = 1000;

std::vector<std::string> read_labels(const std::string &path) {
  std::ifstream file(path);
  std::vector<std::string> labels;
  for (std::string line; std::getline(file >> std::ws, line);)
    labels.push_back(line.substr(0, line.find('\r')));
  if (labels.size() != class_count)
    throw std::runtime_error("cannot read 1000 labels, one a line, from " + path);
  return labels;
}

} // namespace

int main(int argc, char **argv) try {
  if (argc < 3) {
    std::cerr << "usage: classify LABELS.txt IMAGE...\n";
    return 2;
  }
  const std::vector<std::string> labels = read_labels(argv[1]);
  clinker::Device device;
  clinker::models::classifier::Model model(device);
  for (const std::string &path : std::vector<std::string>(argv + 2, argv + argc)) {
    const Image image = read_image(path);
    auto [probabilities, classes] = model.classify(
        device.upload<std::uint8_t>(image.pixels, {image.height, image.width, Image::channels}));
    const std::vector<float> shares = probabilities.download();
    const std::vector<std::int64_t> numbers = classes.download();
    std::cout << path << '\n' << std::fixed << std::setprecision(1);
    for (std::size_t rank = 0; rank < shares.size(); ++rank)
      std::cout << std::setw(7) << 100 * shares[rank] << "%  " << labels.at(numbers[rank]) << '\n';
  }
  return 0;
} catch (const std::exception &error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
