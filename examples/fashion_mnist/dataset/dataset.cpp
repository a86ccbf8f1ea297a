#include "dataset.h"

#include <zlib.h>

#include <array>
#include <cstdlib>
#include <memory>
#include <stdexcept>

namespace {

/// An IDX file has a word that gives its type and rank, a word for each size, and the elements.
std::vector<std::uint8_t> read_idx(const std::string &name, int rank, std::int64_t count) {
  const char *folder = std::getenv("FASHION_MNIST_DIR");
  const std::string path = std::string(folder ? folder : "/usr/share/datasets/fashion-mnist") +
                           "/" + name + "-idx" + std::to_string(rank) + "-ubyte.gz";
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file)
    throw std::runtime_error("cannot open " + path +
                             "; install dataset-fashion-mnist, or set FASHION_MNIST_DIR");
  constexpr std::uint8_t bytes_type = 8;
  std::array<std::uint8_t, 4> kind{};
  std::vector<std::uint8_t> elements(count);
  if (gzfread(kind.data(), kind.size(), 1, file.get()) != 1 || kind[2] != bytes_type ||
      kind[3] != rank || gzseek(file.get(), 4L * rank, SEEK_CUR) < 0 ||
      gzfread(elements.data(), elements.size(), 1, file.get()) != 1)
    throw std::runtime_error(path + " is cut short, or is not a part of Fashion-MNIST");
  return elements;
}

} // namespace

Dataset read_dataset(const std::string &part, std::int64_t count) {
  return {count, read_idx(part + "-images", 3, count * Dataset::side * Dataset::side),
          read_idx(part + "-labels", 1, count)};
}
