#include "runtime/format/memory.h"

#include <cstdlib>
#include <sys/mman.h>

namespace clinker::format {

/// On the huge pages that lie wholly in the block. Advice that is refused costs only time.
static void advise(std::span<std::byte> block, int advice) {
  if (block.size() < least_in_huge_pages)
    return;
  block = block.subspan(-reinterpret_cast<std::uintptr_t>(block.data()) % huge_page);
  ::madvise(block.data(), block.size() / huge_page * huge_page, advice);
}

void prefer_huge_pages(std::span<std::byte> block) { advise(block, MADV_HUGEPAGE); }

void populate(std::span<std::byte> block) { advise(block, MADV_POPULATE_WRITE); }

std::shared_ptr<std::byte> allocate_block(std::size_t bytes) {
  const std::size_t unit = bytes < least_in_huge_pages ? buffer_alignment : huge_page;
  const std::size_t size = std::max<std::size_t>((bytes + unit - 1) / unit, 1) * unit;
  auto *start = static_cast<std::byte *>(std::aligned_alloc(unit, size));
  if (start)
    prefer_huge_pages({start, size});
  return {start, std::free};
}

Bytes make_bytes(std::size_t bytes, const std::function<void(std::span<std::byte>)> &fill) {
  const std::shared_ptr<std::byte> block = allocate_block(bytes);
  if (!block)
    throw std::bad_alloc();
  fill({block.get(), bytes});
  return {{block.get(), bytes}, block};
}

} // namespace clinker::format
