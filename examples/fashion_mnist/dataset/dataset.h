// Reads Fashion-MNIST, Zalando Research's pictures of ten kinds of clothing.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

struct Dataset {
  static constexpr std::int64_t side = 28;

  std::int64_t count = 0;
  std::vector<std::uint8_t> pixels;
  std::vector<std::uint8_t> labels;
};

/// The first pictures of the part "train" or "t10k", from the folder that FASHION_MNIST_DIR names,
/// or else from Debian's package dataset-fashion-mnist.
Dataset read_dataset(const std::string &part, std::int64_t count);
