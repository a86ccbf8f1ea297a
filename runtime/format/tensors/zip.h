// The records of a zip archive in memory; libdeflate does the checksums and the inflating. Stored
// members are never copied. minizip 1.1, which Debian 12 has, misreads zip64 sizes, and copies what
// it writes byte by byte.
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

/// Each member's name, and its contents in pieces.
using ZipContents = std::vector<std::pair<std::string, std::vector<Bytes>>>;

/// The pieces of an archive without compression. Equal contents give equal archives.
std::vector<Bytes> serialize_zip(const ZipContents &contents);

} // namespace clinker::format
