#include "runtime/format/tuning_file.h"

#include "runtime/format/files.h"
#include "runtime/format/number_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>
#include <utility>

namespace clinker::format {
namespace {

constexpr std::string_view magic = "clinker tuning";
/// Rises when a line gains a field or changes its meaning. A new choice needs no new version.
constexpr std::int64_t tuning_version = 1;
constexpr std::string_view columns = "target | device | kernel | run-time sizes | choices";
constexpr std::string_view blanks = " \t", no_sizes = "-", no_choices = "default";
/// Far above any size that fits a device, and safe to multiply by a small factor.
constexpr std::int64_t largest_number = std::int64_t{1} << 56;

/// Takes the text up to the next separator, and that separator.
std::string_view take(std::string_view &rest, std::string_view separators) {
  const std::string_view first = rest.substr(0, rest.find_first_of(separators));
  rest.remove_prefix(std::min(first.size() + 1, rest.size()));
  return first;
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

std::optional<std::int64_t> whole_number(std::string_view text) {
  const std::optional value = parse_number<std::int64_t>(text);
  return value && *value >= 0 && *value <= largest_number ? value : std::nullopt;
}

NamedNumbers parse_numbers(std::string_view field, std::string_view none) {
  if (field.empty())
    throw Error(fmt::format("a field is empty; write '{}' there", none));
  NamedNumbers numbers;
  for (std::string_view rest = field == none ? "" : field; !rest.empty(); rest = trimmed(rest)) {
    const std::string_view word = take(rest, blanks);
    std::string_view digits = word;
    const std::string_view name = take(digits, "=");
    const std::optional<std::int64_t> value = whole_number(digits);
    if (name.empty() || !value)
      throw Error(fmt::format("expected NAME=NUMBER, as in group=128, but found '{}'", word));
    if (!numbers.emplace(name, *value).second)
      throw Error(fmt::format("'{}' is given twice", name));
  }
  return numbers;
}

TunedKernel parse_kernel(std::string_view content) {
  if (std::ranges::count(content, '|') != std::ranges::count(columns, '|'))
    throw Error(fmt::format("expected '{}', or a comment that starts with #", columns));
  const auto field = [&] { return trimmed(take(content, "|")); };
  const std::string_view target = field();
  const std::optional<Target> known = target_named(target);
  if (!known)
    throw Error(fmt::format("there is no target '{}'; expected generic, nvidia or cpu", target));
  TunedKernel kernel{*known, std::string(field()), std::string(field()),
                     parse_numbers(field(), no_sizes), parse_numbers(field(), no_choices)};
  if (kernel.key.size() != key_digits ||
      kernel.key.find_first_not_of("0123456789abcdef") != std::string::npos)
    throw Error(
        fmt::format("'{}' is not a kernel's hash: {} of 0-9 and a-f", kernel.key, key_digits));
  return kernel;
}

void check_header(std::string_view content) {
  const std::optional<std::int64_t> version =
      content.starts_with(magic) ? whole_number(trimmed(content.substr(magic.size())))
                                 : std::nullopt;
  if (version.value_or(0) == 0)
    throw Error(
        fmt::format("this is not a tuning file, which starts with '{} {}'", magic, tuning_version));
  if (*version > tuning_version)
    throw Error(fmt::format("the file has format version {}, and this Clinker reads up to {}; "
                            "update Clinker, or tune into a new file",
                            *version, tuning_version));
}

void refuse_conflict(std::string_view content) {
  for (const char mark : std::string_view("<|=>"))
    if (content.starts_with(std::string(7, mark)))
      throw Error("this is the mark of a merge conflict; delete the marks, and keep the lines of "
                  "either side or of both");
}

std::string with_spaces_for(std::string text, std::string_view unwanted) {
  const auto is_unwanted = [&](char c) {
    return static_cast<unsigned char>(c) < ' ' || unwanted.find(c) != std::string_view::npos;
  };
  std::ranges::replace_if(text, is_unwanted, ' ');
  return std::string(trimmed(text));
}

std::string line_of(const TunedKernel &kernel) {
  return fmt::format("{} | {} | {} | {} | {}  # {}", target_name(kernel.target), kernel.device,
                     kernel.key,
                     kernel.sizes.empty() ? std::string(no_sizes) : to_text(kernel.sizes),
                     kernel.choices.empty() ? std::string(no_choices) : to_text(kernel.choices),
                     with_spaces_for(kernel.comment, ""));
}

} // namespace

std::string to_text(const NamedNumbers &numbers) {
  std::string text;
  for (const auto &[name, value] : numbers)
    text += fmt::format("{}{}={}", text.empty() ? "" : " ", name, value);
  return text;
}

std::string as_field(std::string text) { return with_spaces_for(std::move(text), "|#"); }

std::string as_word(std::string text) {
  text = with_spaces_for(std::move(text), "|#=");
  std::ranges::replace(text, ' ', '_');
  return text;
}

bool TunedKernel::has_subject_of(const TunedKernel &other) const {
  return std::tie(target, device, key, sizes) ==
         std::tie(other.target, other.device, other.key, other.sizes);
}

TuningFile::TuningFile(std::string_view text, const std::string &name) {
  if (text.find('\0') != std::string_view::npos)
    throw Error(
        fmt::format("'{}' is not UTF-8 text; if it is a tuning file, save it as UTF-8", name));
  if (constexpr std::string_view mark = "\xEF\xBB\xBF"; text.starts_with(mark))
    text.remove_prefix(mark.size());
  if (text.find("\r\n") != std::string_view::npos)
    line_end_ = "\r\n";
  bool has_header = false;
  while (!text.empty()) {
    const std::string_view before = text;
    Line &line = lines_.emplace_back(Line{std::string(take(text, "\r\n"))});
    if (before.substr(line.text.size()).starts_with("\r\n"))
      text.remove_prefix(1);
    std::string_view comment = line.text;
    const std::string_view content = trimmed(take(comment, "#"));
    if (content.empty())
      continue;
    try {
      refuse_conflict(content);
      // Files that were joined have a header each.
      if (!std::exchange(has_header, true) || content.starts_with(magic)) {
        check_header(content);
        continue;
      }
      line.kernel = parse_kernel(content);
      line.kernel->comment = trimmed(comment);
      line.kernel->line = lines_.size();
    } catch (const Error &error) {
      throw Error(fmt::format("{}:{}: {}", name, lines_.size(), error.what()));
    }
  }
  if (!has_header)
    lines_.insert(lines_.begin(),
                  {{fmt::format("{} {}", magic, tuning_version)}, {fmt::format("# {}", columns)}});
}

TuningFile TuningFile::read(const std::string &path) {
  return TuningFile(as_text(map_file(path).view), path);
}

std::vector<TunedKernel> TuningFile::kernels() const {
  std::vector<TunedKernel> all;
  for (const Line &line : lines_)
    if (line.kernel)
      all.push_back(*line.kernel);
  return all;
}

void TuningFile::append(const TunedKernel &kernel) { lines_.push_back({line_of(kernel), kernel}); }

void TuningFile::put(const TunedKernel &kernel) {
  const auto place =
      std::ranges::find_if(
          lines_,
          [&](const Line &line) { return line.kernel && line.kernel->has_subject_of(kernel); }) -
      lines_.begin();
  remove(kernel);
  lines_.insert(lines_.begin() + place, {line_of(kernel), kernel});
}

void TuningFile::remove(const TunedKernel &subject) {
  std::erase_if(lines_, [&](const Line &line) {
    return line.kernel && line.kernel->has_subject_of(subject);
  });
}

std::string TuningFile::text() const {
  std::string all;
  for (const Line &line : lines_)
    all += line.text + line_end_;
  return all;
}

} // namespace clinker::format
