// How the runtime's own checks fail.
#pragma once

#include "runtime/format/error.h"
#include "runtime/include/clinker/error.h"

#include <fmt/core.h>

namespace clinker::detail {

template <typename... Values>
[[noreturn]] void reject(fmt::format_string<Values...> message, const Values &...values) {
  throw Error(ErrorKind::invalid_argument, fmt::vformat(message, fmt::make_format_args(values...)));
}

/// Calls a function of runtime/format, whose errors become the runtime's.
template <typename Function> auto failing_as(ErrorKind kind, Function function) {
  try {
    return function();
  } catch (const format::Error &error) {
    throw Error(kind, error.what());
  }
}

} // namespace clinker::detail
