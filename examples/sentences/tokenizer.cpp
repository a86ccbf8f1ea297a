#include "tokenizer.h"

#include <utf8proc.h>

#include <array>
#include <fstream>
#include <memory>
#include <sstream>
#include <stdexcept>

namespace {

/// Punctuation and Chinese characters are words by themselves.
bool stands_alone(std::int32_t letter) {
  const utf8proc_category_t kind = utf8proc_category(letter);
  const bool is_chinese = (letter >= 0x3400 && letter <= 0x9fff) ||
                          (letter >= 0xf900 && letter <= 0xfaff) ||
                          (letter >= 0x20000 && letter <= 0x2fa1f);
  return is_chinese || (kind >= UTF8PROC_CATEGORY_PC && kind <= UTF8PROC_CATEGORY_PO) ||
         (letter < 0x80 && std::ispunct(letter));
}

/// The text in lower case and without accents, with a space around each word.
std::string spaced(const std::string &text) {
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> decomposed(
      utf8proc_NFD(reinterpret_cast<const utf8proc_uint8_t *>(text.c_str())), std::free);
  if (!decomposed)
    throw std::runtime_error("a sentence is not UTF-8 text");
  std::string result;
  std::int32_t letter = 0;
  for (const utf8proc_uint8_t *next = decomposed.get(); *next != 0;) {
    next += utf8proc_iterate(next, -1, &letter);
    const utf8proc_category_t kind = utf8proc_category(letter);
    std::array<utf8proc_uint8_t, 4> bytes{};
    const std::string lower(
        bytes.data(), bytes.data() + utf8proc_encode_char(utf8proc_tolower(letter), bytes.data()));
    if (kind == UTF8PROC_CATEGORY_ZS || (letter < 0x80 && std::isspace(letter)))
      result += ' ';
    else if (kind != UTF8PROC_CATEGORY_MN && kind != UTF8PROC_CATEGORY_CC &&
             kind != UTF8PROC_CATEGORY_CF)
      result += stands_alone(letter) ? ' ' + lower + ' ' : lower;
  }
  return result;
}

} // namespace

Tokenizer::Tokenizer(const std::string &path) {
  std::ifstream file(path);
  std::int64_t number = 0;
  for (std::string line; std::getline(file, line);)
    numbers_[line.substr(0, line.find('\r'))] = number++;
  for (const char *needed : {"[UNK]", "[CLS]", "[SEP]"})
    if (!numbers_.contains(needed))
      throw std::runtime_error("cannot read a WordPiece vocabulary from " + path);
}

/// Takes the longest known piece, again and again.
std::vector<std::int64_t> Tokenizer::pieces_of(const std::string &word) const {
  constexpr std::size_t longest_word = 100;
  std::vector<std::int64_t> pieces;
  for (std::size_t start = 0, end = word.size(); start < word.size();) {
    if (end == start || word.size() > longest_word)
      return {numbers_.at("[UNK]")};
    const auto found = numbers_.find((start > 0 ? "##" : "") + word.substr(start, end - start));
    if (found == numbers_.end()) {
      --end;
      continue;
    }
    pieces.push_back(found->second);
    start = end;
    end = word.size();
  }
  return pieces;
}

std::vector<std::int64_t> Tokenizer::encode(const std::string &text) const {
  std::vector<std::int64_t> tokens{numbers_.at("[CLS]")};
  std::istringstream words(spaced(text));
  for (std::string word; words >> word;)
    for (const std::int64_t piece : pieces_of(word))
      tokens.push_back(piece);
  tokens.push_back(numbers_.at("[SEP]"));
  return tokens;
}
