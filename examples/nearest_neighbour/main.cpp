// Classifies pictures of clothes by their nearest neighbours, with the model in nearest.clk.
#include "dataset.h"
#include "nearest.clk.h"

#include <iostream>

int main() try {
  constexpr std::int64_t pixels = Dataset::side * Dataset::side;
  const Dataset known = read_dataset("train", 5000);
  const Dataset queries = read_dataset("t10k", 200);

  const clinker::Device device;
  clinker::models::nearest::Model model(device);
  const auto guesses = model.classify(device.upload(queries.pixels, {queries.count, pixels}),
                                      device.upload(known.pixels, {known.count, pixels}),
                                      device.upload(known.labels, {known.count}));
  int right = 0;
  for (std::size_t i = 0; const std::uint8_t guess : guesses.download())
    right += guess == queries.labels[i++];
  std::cout << right << " of " << queries.count << " right\n";
  return 0;
} catch (const std::exception &error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
