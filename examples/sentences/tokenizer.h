// The WordPiece tokenizer of the uncased BERT models.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

class Tokenizer {
public:
  /// Reads a vocab.txt, which has one piece a line.
  explicit Tokenizer(const std::string &path);

  /// The tokens of UTF-8 text, between [CLS] and [SEP].
  std::vector<std::int64_t> encode(const std::string &text) const;

private:
  std::vector<std::int64_t> pieces_of(const std::string &word) const;

  std::unordered_map<std::string, std::int64_t> numbers_;
};
