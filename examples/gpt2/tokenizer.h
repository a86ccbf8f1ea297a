// GPT-2's byte-pair encoding. Its merges.txt is all that it needs: the first 256 tokens are bytes,
// each line makes the next from two earlier ones, and the last token ends a text.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

using Token = std::int64_t;

class Tokenizer {
public:
  explicit Tokenizer(const std::filesystem::path &merges);

  /// The text must be UTF-8.
  std::vector<Token> encode(std::string_view text) const;
  /// A character of several bytes may be spread over several tokens.
  const std::string &bytes_of(Token token) const { return bytes_.at(token); }
  Token end_of_text() const { return std::ssize(bytes_) - 1; }

private:
  std::vector<Token> encode_word(std::string_view word) const;

  std::vector<std::string> bytes_;
  std::map<char, Token> of_byte_;
  std::map<std::pair<Token, Token>, Token> merged_;
};
