// The one hash behind checksums and cache keys: XXH3, which is quick and not cryptographic.
#pragma once

#include "runtime/format/module.h"

namespace clinker::format {

using Hash = std::array<std::byte, 16>;

/// Of the pieces, one after the other.
Hash hash_of(std::span<const Bytes> pieces);

inline Hash hash_of(std::span<const std::byte> bytes) {
  return hash_of(std::array{Bytes{bytes, {}}});
}

std::string to_hex(const Hash &hash);

} // namespace clinker::format
