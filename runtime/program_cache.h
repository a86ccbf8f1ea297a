// Keeps built programs on disk. No state of the cache is an error: a program is then built anew.
#pragma once

#include "runtime/format/hash.h"

namespace clinker::detail {

class ProgramCache {
public:
  /// Opens $CLINKER_CACHE_DIR, else "clinker" in the user's cache folder. There is no cache if that
  /// variable is empty, or if another user could write to the folder.
  ProgramCache();

  bool is_enabled() const { return !folder_.empty(); }
  /// What was stored under a key, if it is whole.
  std::optional<format::Bytes> load(const format::Hash &key) const;
  void store(const format::Hash &key, std::span<const std::byte> binary) const;

private:
  std::string path_of(const format::Hash &key) const;
  void evict() const;

  std::string folder_;
};

} // namespace clinker::detail
