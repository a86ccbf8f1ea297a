// Values as a command line gives them: a number, or the name of a tensor file.
#pragma once

#include "runtime/format/files.h"
#include "runtime/format/tensor_file.h"
#include "runtime/include/clinker/element.h"

namespace clinker::format {

template <typename T> HostTensor scalar(T value) {
  const std::string bytes(reinterpret_cast<const char *>(&value), sizeof value);
  return {.dtype = dtype_of<T>, .data = own_bytes(bytes)};
}

/// The VALUE of an option's NAME=VALUE. From a file it is the tensor of that name, or else the only
/// one.
HostTensor read_value(std::string_view option, const std::string &name, const std::string &value);

} // namespace clinker::format
