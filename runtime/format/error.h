// What the functions of this folder throw.
#pragma once

#include <stdexcept>

namespace clinker::format {

/// Bad data, a bad size or a failed file operation. The message is fit to show to a user.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

} // namespace clinker::format
