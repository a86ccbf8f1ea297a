#include "runtime/format/tensors/zip_reader.h"

#define ZLIB_CONST
#include <zlib.h>

#include <cstring>

namespace clinker::format {
namespace {

constexpr std::uint64_t see_zip64 = 0xffffffff; // in place of a value that needs 64 bits
constexpr std::uint64_t zip64_field = 1;
constexpr std::size_t zip64_locator_bytes = 20;
constexpr std::uint64_t best_deflate_ratio = 1032; // so a larger claim is a corrupt one
constexpr std::size_t chunk_bytes = 1 << 30;       // zlib counts in 32 bits

void require(bool holds) {
  if (!holds)
    throw Error("the archive is cut short or corrupt");
}

/// Reads the fields of a record in turn.
struct Cursor {
  std::string_view rest;

  std::string_view take(std::uint64_t count) {
    require(count <= rest.size());
    const std::string_view taken = rest.substr(0, count);
    rest.remove_prefix(count);
    return taken;
  }
  Cursor &skip(std::uint64_t count) {
    take(count);
    return *this;
  }
  Cursor &expect(std::string_view signature) {
    require(take(signature.size()) == signature);
    return *this;
  }
  std::uint64_t number(std::size_t bytes) {
    std::uint64_t value = 0;
    std::memcpy(&value, take(bytes).data(), bytes);
    return value;
  }
};

/// The central directory, which the records at the archive's end point to.
Cursor find_directory(std::string_view archive) {
  const std::size_t end = archive.rfind("PK\5\6");
  Cursor record = Cursor{archive}.skip(end).skip(12);
  std::uint64_t bytes = record.number(4);
  std::uint64_t offset = record.number(4);
  record.skip(record.number(2)); // the comment
  if (end >= zip64_locator_bytes) {
    if (Cursor locator{archive.substr(end - zip64_locator_bytes)}; locator.take(4) == "PK\6\7") {
      record = Cursor{archive}.skip(locator.skip(4).number(8)).expect("PK\6\6").skip(36);
      bytes = record.number(8);
      offset = record.number(8);
    }
  }
  return {Cursor{archive}.skip(offset).take(bytes)};
}

ZipMember read_entry(Cursor &directory) {
  ZipMember member;
  member.method = directory.expect("PK\1\2").skip(6).number(2);
  member.crc = directory.skip(4).number(4);
  member.stored_bytes = directory.number(4);
  member.bytes = directory.number(4);
  const std::uint64_t name_bytes = directory.number(2);
  const std::uint64_t extra_bytes = directory.number(2);
  const std::uint64_t comment_bytes = directory.number(2);
  member.header_offset = directory.skip(8).number(4);
  member.name = directory.take(name_bytes);

  for (Cursor extra{directory.take(extra_bytes)}; !extra.rest.empty();) {
    const std::uint64_t kind = extra.number(2);
    Cursor field{extra.take(extra.number(2))};
    for (std::uint64_t *value : {&member.bytes, &member.stored_bytes, &member.header_offset})
      if (kind == zip64_field && *value == see_zip64)
        *value = field.number(8);
  }
  directory.skip(comment_bytes);
  return member;
}

std::string inflated(std::string_view stored, std::uint64_t bytes) {
  require(bytes / best_deflate_ratio <= stored.size());
  std::string data(bytes, '\0');
  z_stream stream{};
  stream.next_in = reinterpret_cast<const Bytef *>(stored.data());
  stream.next_out = reinterpret_cast<Bytef *>(data.data());
  int status = inflateInit2(&stream, -MAX_WBITS);
  while (status == Z_OK) {
    stream.avail_in = std::min<std::size_t>(stored.size() - stream.total_in, chunk_bytes);
    stream.avail_out = std::min<std::size_t>(data.size() - stream.total_out, chunk_bytes);
    status = inflate(&stream, Z_NO_FLUSH);
  }
  inflateEnd(&stream);
  require(status == Z_STREAM_END);
  return data;
}

} // namespace

std::vector<ZipMember> list_zip(std::string_view archive) {
  std::vector<ZipMember> members;
  for (Cursor directory = find_directory(archive); !directory.rest.empty();)
    members.push_back(read_entry(directory));
  return members;
}

Bytes read_zip_member(const Bytes &archive, const ZipMember &member) {
  if (member.method != 0 && member.method != Z_DEFLATED)
    throw Error("it is compressed by another method than deflate; write it with numpy.savez or "
                "numpy.savez_compressed");
  Cursor local = Cursor{as_text(archive.view)}.skip(member.header_offset).expect("PK\3\4").skip(22);
  const std::uint64_t name_bytes = local.number(2);
  const std::uint64_t extra_bytes = local.number(2);
  const std::string_view stored = local.skip(name_bytes + extra_bytes).take(member.stored_bytes);
  Bytes data = member.method == Z_DEFLATED ? own_bytes(inflated(stored, member.bytes))
                                           : Bytes{std::as_bytes(std::span(stored)), archive.owner};
  const auto *start = reinterpret_cast<const Bytef *>(data.view.data());
  require(crc32_z(0, start, data.view.size()) == member.crc);
  return data;
}

} // namespace clinker::format
