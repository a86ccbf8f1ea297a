// Images in memory and in files.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

struct Image {
  static constexpr int channels = 4; // red, green, blue and alpha

  int width = 0;
  int height = 0;
  std::vector<std::uint8_t> pixels;
};

/// Reads a PNG, JPEG, BMP, GIF, TGA or PNM file.
Image read_image(const std::string &path);
void write_png(const Image &image, const std::string &path);

/// Draws hills under a hazy sky.
Image draw_sample(int width, int height);
