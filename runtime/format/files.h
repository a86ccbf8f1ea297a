// Reading a file without copying it, and writing one so that a failure leaves the old one whole.
#pragma once

#include "runtime/format/error.h"
#include "runtime/format/module.h"

#include <functional>

namespace clinker::format {

Bytes own_bytes(std::string contents);

inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char *>(bytes.data()), bytes.size()};
}

/// The contents of a regular file, mapped into memory.
Bytes map_file(const std::string &path);

struct WriteOptions {
  bool is_private = false; ///< only its owner may read the file
  bool is_durable = false; ///< the data reaches the disk before it replaces the old
};

/// Replaces a file by the pieces, one after the other.
void write_file(const std::string &path, std::span<const Bytes> pieces, WriteOptions options = {},
                const std::function<void()> &before_replacing = {});

} // namespace clinker::format
