#include "runtime/format/files.h"

#include <fmt/core.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <system_error>
#include <unistd.h>

namespace clinker::format {
namespace {

[[noreturn]] void fail(std::string_view action, const std::string &path) {
  const std::string reason = std::generic_category().message(errno);
  throw Error(fmt::format("cannot {} '{}': {}", action, path, reason));
}

struct Descriptor {
  const int number;

  explicit Descriptor(int opened) : number(opened) {}
  Descriptor(const Descriptor &) = delete;
  ~Descriptor() {
    if (number >= 0)
      ::close(number);
  }
};

/// The file that a symbolic link stands for, so that replacing it keeps the link.
std::string resolve_links(const std::string &path) {
  const std::unique_ptr<char, void (*)(void *)> resolved(::realpath(path.c_str(), nullptr),
                                                         std::free);
  return resolved ? resolved.get() : path;
}

/// Whether the path still names the open file.
bool is_named(int descriptor, const std::string &path) {
  struct stat opened{}, named{};
  return ::fstat(descriptor, &opened) == 0 && ::lstat(path.c_str(), &named) == 0 &&
         opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

/// A writer holds a lock on its temporary file, so one with no lock is a killed writer's.
void remove_if_abandoned(const std::string &temporary) {
  const Descriptor file(::open(temporary.c_str(), O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (file.number >= 0 && ::flock(file.number, LOCK_EX | LOCK_NB) == 0 &&
      is_named(file.number, temporary))
    ::unlink(temporary.c_str());
}

/// Makes a new file beside `path`, names it in `temporary` and returns its descriptor.
int create_beside(const std::string &path, mode_t mode, std::string &temporary) {
  for (unsigned attempt = 0;; ++attempt) {
    temporary = fmt::format("{}.clinker-{}.tmp", path, attempt);
    remove_if_abandoned(temporary);
    const int number = ::open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (number < 0 && errno == EEXIST)
      continue;
    if (number < 0)
      return number;
    // Until it is locked, another writer may take it for abandoned.
    const bool is_taken = ::flock(number, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (!is_taken && is_named(number, temporary))
      return number;
    ::close(number);
  }
}

bool write_pieces(int descriptor, std::span<const Bytes> pieces, WriteOptions options) {
  // The disk takes each part while the next is copied, which leaves little for fsync to wait for.
  constexpr std::size_t part_bytes = 8 << 20;
  std::size_t unsent = 0;
  for (const Bytes &piece : pieces) {
    for (std::span<const std::byte> rest = piece.view; !rest.empty();) {
      const ssize_t written =
          ::write(descriptor, rest.data(), std::min(rest.size(), part_bytes - unsent));
      if (written < 0 && errno != EINTR)
        return false;
      const std::size_t count = std::max<ssize_t>(written, 0);
      rest = rest.subspan(count);
      unsent = (unsent + count) % part_bytes;
      if (options.is_durable && unsent == 0)
        ::sync_file_range(descriptor, 0, 0, SYNC_FILE_RANGE_WRITE);
    }
  }
  return true;
}

} // namespace

Bytes own_bytes(std::string contents) {
  auto owner = std::make_shared<const std::string>(std::move(contents));
  return {std::as_bytes(std::span(*owner)), owner};
}

Bytes map_file(const std::string &path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (file.number < 0 || ::fstat(file.number, &status) != 0)
    fail("read", path);
  if (!S_ISREG(status.st_mode))
    throw Error(fmt::format("cannot read '{}': it is not a regular file", path));
  const auto size = static_cast<std::size_t>(status.st_size);
  if (size == 0)
    return {};
  void *start = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number, 0);
  if (start == MAP_FAILED)
    fail("read", path);
  return {{static_cast<const std::byte *>(start), size},
          std::shared_ptr<void>(start, [size](void *mapped) { ::munmap(mapped, size); })};
}

void write_file(const std::string &path, std::span<const Bytes> pieces, WriteOptions options,
                const std::function<void()> &before_replacing) {
  const std::string target = resolve_links(path);
  struct stat old{};
  const bool exists = ::stat(target.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode))
    throw Error(fmt::format("cannot write '{}': it is not a regular file", path));

  std::string temporary;
  const Descriptor file(create_beside(target, options.is_private ? 0600 : 0666, temporary));
  if (file.number < 0)
    fail("write", path);
  try {
    if (!write_pieces(file.number, pieces, options))
      fail("write", path);
    if (before_replacing)
      before_replacing();
    if (exists && !options.is_private)
      ::fchmod(file.number, old.st_mode & 0777); // some file systems have no modes
    if (options.is_durable && ::fsync(file.number) != 0)
      fail("write", path);
    if (std::rename(temporary.c_str(), target.c_str()) != 0)
      fail("write", path);
  } catch (...) {
    ::unlink(temporary.c_str());
    throw;
  }
}

} // namespace clinker::format
