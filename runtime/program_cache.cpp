// A cache file holds the hash of its key and its binary, then that binary.
#include "runtime/program_cache.h"

#include "runtime/format/files.h"

#include <algorithm>
#include <cstdlib>
#include <fcntl.h>
#include <filesystem>
#include <map>
#include <sys/stat.h>
#include <unistd.h>

namespace clinker::detail {
namespace {

namespace fs = std::filesystem;

/// Marks our files, temporary ones too. No others in the folder are ever removed.
constexpr std::string_view file_suffix = ".clinker-program";
/// Room for some hundred models; the programs that were used longest ago go first.
constexpr std::uintmax_t most_bytes = 256 << 20;
/// What a file counts for at least, which also bounds their number.
constexpr std::uintmax_t least_file_bytes = 64 << 10;

std::string wanted_folder() {
  if (const char *chosen = std::getenv("CLINKER_CACHE_DIR"))
    return chosen;
  if (const char *caches = std::getenv("XDG_CACHE_HOME"); caches && *caches == '/')
    return std::string(caches) + "/clinker";
  if (const char *home = std::getenv("HOME"); home && *home == '/')
    return std::string(home) + "/.cache/clinker";
  return {};
}

/// A binary is code that this process runs, so nobody else may be able to plant one.
bool make_private_folder(const std::string &folder) {
  std::error_code ignored;
  fs::create_directories(fs::path(folder).parent_path(), ignored);
  ::mkdir(folder.c_str(), 0700);
  struct stat status{};
  return ::stat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
         status.st_uid == ::geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

format::Hash checksum(const format::Hash &key, std::span<const std::byte> binary) {
  return format::hash_of(std::array{format::Bytes{key, {}}, format::Bytes{binary, {}}});
}

} // namespace

ProgramCache::ProgramCache() : folder_(wanted_folder()) {
  while (folder_.size() > 1 && folder_.ends_with('/'))
    folder_.pop_back();
  if (is_enabled() && !make_private_folder(folder_))
    folder_.clear();
}

std::string ProgramCache::path_of(const format::Hash &key) const {
  return folder_ + '/' + format::to_hex(key) + std::string(file_suffix);
}

std::optional<format::Bytes> ProgramCache::load(const format::Hash &key) const {
  if (!is_enabled())
    return std::nullopt;
  const std::string path = path_of(key);
  format::Bytes file;
  try {
    file = format::map_file(path);
  } catch (const format::Error &) {
    return std::nullopt;
  }
  if (file.view.size() < key.size())
    return std::nullopt;
  const std::span<const std::byte> binary = file.view.subspan(key.size());
  if (!std::ranges::equal(file.view.first(key.size()), checksum(key, binary)))
    return std::nullopt;
  ::utimensat(AT_FDCWD, path.c_str(), nullptr, 0); // marks it as used
  return format::Bytes{binary, file.owner};
}

void ProgramCache::store(const format::Hash &key, std::span<const std::byte> binary) const {
  if (!is_enabled())
    return;
  const format::Hash hash = checksum(key, binary);
  try {
    format::write_file(path_of(key), std::array{format::Bytes{hash, {}}, format::Bytes{binary, {}}},
                       {.is_private = true});
    evict();
  } catch (const std::runtime_error &) {
    // The folder is read-only or full, or another process has just removed a file.
  }
}

void ProgramCache::evict() const {
  std::multimap<fs::file_time_type, fs::path, std::greater<>> newest_first;
  for (const fs::directory_entry &file : fs::directory_iterator(folder_))
    if (file.is_regular_file() &&
        file.path().filename().native().find(file_suffix) != std::string::npos)
      newest_first.emplace(file.last_write_time(), file.path());

  std::uintmax_t total = 0;
  for (const auto &[time, path] : newest_first) {
    total += std::max(fs::file_size(path), least_file_bytes);
    if (total > most_bytes)
      fs::remove(path);
  }
}

} // namespace clinker::detail
