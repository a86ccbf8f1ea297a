// Prints how near in meaning each sentence is to the first, with the model in encoder.clk.
#include "encoder.clk.h"
#include "tokenizer.h"

#include <algorithm>
#include <iomanip>
#include <iostream>

namespace {

constexpr std::size_t most_tokens = 512; // the model has a position for no more

/// A row for each sentence, padded with zeros to the longest.
std::vector<std::int64_t> batch_of(const std::vector<std::string> &sentences,
                                   const Tokenizer &tokenizer) {
  std::vector<std::vector<std::int64_t>> rows;
  std::size_t length = 0;
  for (const std::string &sentence : sentences)
    length = std::max(length, rows.emplace_back(tokenizer.encode(sentence)).size());
  if (length > most_tokens)
    throw std::runtime_error("a sentence has more than 512 tokens; cut it into parts");
  std::vector<std::int64_t> batch;
  for (std::vector<std::int64_t> &row : rows) {
    row.resize(length);
    batch.insert(batch.end(), row.begin(), row.end());
  }
  return batch;
}

} // namespace

int main(int argc, char **argv) try {
  if (argc < 4) {
    std::cerr << "usage: similarity VOCAB.txt SENTENCE OTHER_SENTENCE...\n";
    return 2;
  }
  const std::vector<std::string> sentences(argv + 2, argv + argc);
  const std::vector<std::int64_t> batch = batch_of(sentences, Tokenizer(argv[1]));
  clinker::Device device;
  clinker::models::encoder::Model model(device);
  const std::int64_t count = std::ssize(sentences);
  auto tokens = device.upload<std::int64_t>(batch, {count, std::ssize(batch) / count});
  const std::vector<float> similarities = model.encode(tokens).similarities.download();
  std::cout << std::fixed << std::setprecision(3);
  for (std::size_t row = 1; row < sentences.size(); ++row)
    std::cout << std::setw(6) << similarities[row] << "  " << sentences[row] << '\n';
  return 0;
} catch (const std::exception &error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
