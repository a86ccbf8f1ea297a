// Large blocks of host memory. In small pages, touching one for the first time takes several times
// as long as copying it.
#pragma once

#include "runtime/format/module.h"

#include <functional>

namespace clinker::format {

inline constexpr std::size_t huge_page = 2 << 20;
/// A smaller block would waste too much of its last huge page.
inline constexpr std::size_t least_in_huge_pages = 2 * huge_page;

/// Advises the system on a block that is about to be filled, if it is large.
void prefer_huge_pages(std::span<std::byte> block);
/// Has the system give such a block its pages now, which threads can do for a part each.
void populate(std::span<std::byte> block);

/// Memory that is not cleared, aligned as a buffer is or to a huge page. Null if there is none.
std::shared_ptr<std::byte> allocate_block(std::size_t bytes);

/// Has `fill` write every byte of such a block.
Bytes make_bytes(std::size_t bytes, const std::function<void(std::span<std::byte>)> &fill);

} // namespace clinker::format
