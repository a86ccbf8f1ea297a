#include "runtime/format/hash.h"

#define XXH_INLINE_ALL
#include <fmt/core.h>
#include <xxhash.h>

#include <bit>

namespace clinker::format {

Hash hash_of(std::span<const Bytes> pieces) {
  XXH3_state_t state{};
  XXH3_128bits_reset(&state);
  for (const Bytes &piece : pieces)
    if (!piece.view.empty())
      XXH3_128bits_update(&state, piece.view.data(), piece.view.size());
  return std::bit_cast<Hash>(XXH3_128bits_digest(&state));
}

std::string to_hex(const Hash &hash) {
  std::string text;
  for (const std::byte byte : hash)
    text += fmt::format("{:02x}", static_cast<unsigned>(byte));
  return text;
}

} // namespace clinker::format
