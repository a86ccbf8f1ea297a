// Reads a zip archive in memory. minizip 1.1, which Debian 12 has, misreads zip64 sizes.
#pragma once

#include "runtime/format/files.h"

namespace clinker::format {

struct ZipMember {
  std::string name;
  std::uint64_t method = 0;
  std::uint64_t crc = 0;
  std::uint64_t bytes = 0;
  std::uint64_t stored_bytes = 0;
  std::uint64_t header_offset = 0;
};

std::vector<ZipMember> list_zip(std::string_view archive);

/// Checks the member's CRC. One that is not compressed is not copied.
Bytes read_zip_member(const Bytes &archive, const ZipMember &member);

} // namespace clinker::format
