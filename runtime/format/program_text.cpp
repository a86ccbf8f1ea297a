#include "runtime/format/program_text.h"

#include <numeric>

namespace clinker::format {
namespace {

/// Adds a piece of source, with one empty line before it.
void append_paragraph(std::string &text, std::string_view piece) {
  const std::size_t first = piece.find_first_not_of('\n');
  if (first == std::string_view::npos)
    return;
  if (!text.empty())
    text += '\n';
  text += piece.substr(first, piece.find_last_not_of('\n') + 1 - first);
  text += '\n';
}

} // namespace

std::string program_text(const Code &code, std::span<const std::uint32_t> kernels) {
  std::vector<bool> is_needed(code.helpers.size());
  for (const std::uint32_t kernel : kernels)
    for (const std::uint32_t helper : code.kernels[kernel].helpers)
      is_needed[helper] = true;

  std::string text;
  append_paragraph(text, code.prelude);
  for (std::size_t helper = 0; helper < code.helpers.size(); ++helper)
    if (is_needed[helper])
      append_paragraph(text, code.helpers[helper]);
  for (const std::uint32_t kernel : kernels)
    append_paragraph(text, code.kernels[kernel].source);
  return text;
}

std::string program_text(const Code &code) {
  std::vector<std::uint32_t> all(code.kernels.size());
  std::iota(all.begin(), all.end(), 0U);
  return program_text(code, all);
}

} // namespace clinker::format
