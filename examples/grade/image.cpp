// Reads and writes image files through stb.
#include "image.h"

#include <stb_image.h>
#include <stb_image_write.h>

#include <cerrno>
#include <memory>
#include <stdexcept>
#include <system_error>

Image read_image(const std::string &path) {
  Image image;
  std::unique_ptr<stbi_uc, decltype(&stbi_image_free)> pixels(
      stbi_load(path.c_str(), &image.width, &image.height, nullptr, Image::channels),
      stbi_image_free);
  if (!pixels)
    throw std::runtime_error("cannot read " + path + " as an image: " + stbi_failure_reason());
  const std::size_t bytes = std::size_t{Image::channels} * image.width * image.height;
  image.pixels.assign(pixels.get(), pixels.get() + bytes);
  return image;
}

void write_png(const Image &image, const std::string &path) {
  if (!stbi_write_png(path.c_str(), image.width, image.height, Image::channels, image.pixels.data(),
                      0))
    throw std::system_error(errno, std::generic_category(), "cannot write " + path);
}
