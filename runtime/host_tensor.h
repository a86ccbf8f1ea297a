// A device's tensor in the form that tensor files are written from.
#pragma once

#include "runtime/format/memory.h"
#include "runtime/format/tensor_file.h"
#include "runtime/include/clinker/tensor.h"

namespace clinker::detail {

inline format::HostTensor on_host(const std::string &name, const AnyTensor &tensor,
                                  format::Bytes data) {
  return {name, tensor.dtype(), {tensor.shape().begin(), tensor.shape().end()}, std::move(data)};
}

/// Waits like AnyTensor::read_bytes.
inline format::HostTensor host_copy(const std::string &name, const AnyTensor &tensor) {
  const auto read = [&](std::span<std::byte> data) { tensor.read_bytes(data); };
  return on_host(name, tensor, format::make_bytes(tensor.bytes(), read));
}

} // namespace clinker::detail
