#include "tokenizer.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <fstream>
#include <memory>
#include <stdexcept>
#include <unordered_map>

namespace {

constexpr std::string_view end_marker = "<|endoftext|>";
/// No token reaches across two of these.
constexpr std::string_view word_pattern =
    R"('(?:[stmd]|re|ve|ll)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

PCRE2_SPTR units_of(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

std::vector<std::string_view> words_of(std::string_view text) {
  int error = 0;
  PCRE2_SIZE where = 0;
  const std::unique_ptr<pcre2_code, void (*)(pcre2_code *)> pattern(
      pcre2_compile(units_of(word_pattern), word_pattern.size(), PCRE2_UTF | PCRE2_UCP, &error,
                    &where, nullptr),
      pcre2_code_free);
  const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data *)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  std::vector<std::string_view> words;
  // Every character starts a word, so only a check of the encoding can fail.
  for (std::uint32_t options = 0; !text.empty(); options = PCRE2_NO_UTF_CHECK) {
    if (pcre2_match(pattern.get(), units_of(text), text.size(), 0, options, match.get(), nullptr) <
        0)
      throw std::runtime_error("the prompt is not UTF-8");
    words.push_back(text.substr(0, pcre2_get_ovector_pointer(match.get())[1]));
    text.remove_prefix(words.back().size());
  }
  return words;
}

/// Each byte in the order of its token, with the character that stands for it in merges.txt: itself
/// if it is visible in Latin-1, and else the next from U+0100.
std::vector<std::pair<char, std::string>> alphabet() {
  std::vector<std::pair<char, std::string>> letters;
  int spare = 0x100;
  for (const bool visible : {true, false})
    for (int byte = 0; byte < 0x100; ++byte) {
      if (visible != ((byte > ' ' && byte <= '~') || (byte > 0xA0 && byte != 0xAD)))
        continue;
      const int code = visible ? byte : spare++;
      letters.emplace_back(char(byte), code < 0x80 ? std::string{char(code)}
                                                   : std::string{char(0xC0 | code >> 6),
                                                                 char(0x80 | (code & 0x3F))});
    }
  return letters;
}

} // namespace

Tokenizer::Tokenizer(const std::filesystem::path &merges) {
  std::unordered_map<std::string, Token> spelled;
  for (const auto &[byte, letter] : alphabet()) {
    spelled[letter] = of_byte_[byte] = std::ssize(bytes_);
    bytes_.emplace_back(1, byte);
  }
  std::ifstream file(merges);
  std::string first, second;
  if (!std::getline(file, first))
    throw std::runtime_error("cannot read " + merges.string());
  while (file >> first >> second) {
    if (!spelled.contains(first) || !spelled.contains(second))
      throw std::runtime_error(merges.string() + " is not GPT-2's list of merges");
    const std::pair parts(spelled[first], spelled[second]);
    spelled[first + second] = merged_[parts] = std::ssize(bytes_);
    bytes_.push_back(bytes_[parts.first] + bytes_[parts.second]);
  }
  bytes_.emplace_back(end_marker);
}

std::vector<Token> Tokenizer::encode_word(std::string_view word) const {
  std::vector<Token> tokens;
  for (const char byte : word)
    tokens.push_back(of_byte_.at(byte));
  // The earliest merge in the file goes first, and it makes the lowest token.
  while (true) {
    Token best = end_of_text();
    std::ptrdiff_t place = 0;
    for (std::ptrdiff_t i = 1; i < std::ssize(tokens); ++i)
      if (const auto found = merged_.find({tokens[i - 1], tokens[i]});
          found != merged_.end() && found->second < best) {
        best = found->second;
        place = i;
      }
    if (place == 0)
      return tokens;
    tokens[place - 1] = best;
    tokens.erase(tokens.begin() + place);
  }
}

std::vector<Token> Tokenizer::encode(std::string_view text) const {
  std::vector<Token> tokens;
  while (true) {
    const std::size_t end = text.find(end_marker);
    for (const std::string_view word : words_of(text.substr(0, end)))
      for (const Token token : encode_word(word))
        tokens.push_back(token);
    if (end == std::string_view::npos)
      return tokens;
    tokens.push_back(end_of_text());
    text.remove_prefix(end + end_marker.size());
  }
}
