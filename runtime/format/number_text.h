// Numbers as users type them and files hold them, whatever the locale.
#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace clinker::format {

/// Empty unless all of the text is one number that a T holds.
template <typename T> std::optional<T> parse_number(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-"))
    text.remove_prefix(1);
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value)
                                                                  : std::nullopt;
}

} // namespace clinker::format
