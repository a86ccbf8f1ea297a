#include "runtime/format/tensors/zip.h"

#include "runtime/format/memory.h"

#include <libdeflate.h>

#include <cstring>
#include <limits>

namespace clinker::format {
namespace {

constexpr std::uint64_t see_zip64 = 0xffffffff; // in place of a value that needs 64 bits
constexpr std::uint64_t zip64_field = 1;
constexpr std::size_t zip64_locator_bytes = 20;
constexpr std::uint64_t best_deflate_ratio = 1032; // so a larger claim is a corrupt one
constexpr std::uint64_t stored_method = 0, deflate_method = 8;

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

Bytes inflated(std::string_view stored, std::uint64_t bytes) {
  require(bytes / best_deflate_ratio <= stored.size());
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor *)> decompressor(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!decompressor)
    throw std::bad_alloc();
  return make_bytes(bytes, [&](std::span<std::byte> data) {
    require(libdeflate_deflate_decompress(decompressor.get(), stored.data(), stored.size(),
                                          data.data(), data.size(), nullptr) == LIBDEFLATE_SUCCESS);
  });
}

std::uint32_t crc_of(std::span<const Bytes> pieces) {
  std::uint32_t crc = 0;
  for (const Bytes &piece : pieces)
    if (!piece.view.empty())
      crc = libdeflate_crc32(crc, piece.view.data(), piece.view.size());
  return crc;
}

/// Fields of a record that have one width.
std::string numbers(std::size_t bytes, std::initializer_list<std::uint64_t> values) {
  std::string text;
  for (const std::uint64_t &value : values)
    text.append(reinterpret_cast<const char *>(&value), bytes);
  return text;
}

/// That of zip64, which every member uses, as NumPy's do.
constexpr std::uint64_t needed_version = 45;

/// What a member's two headers have in common.
std::string shared_fields(const ZipMember &member, std::size_t extra_bytes) {
  constexpr std::uint64_t utf8_name_flag = 1 << 11, midnight = 0, first_day_of_1980 = 0x21;
  return numbers(2, {needed_version, utf8_name_flag, stored_method, midnight, first_day_of_1980}) +
         numbers(4, {member.crc, see_zip64, see_zip64}) +
         numbers(2, {member.name.size(), extra_bytes});
}

/// A field of padding aligns the data, so that a reader can use it where it lies.
std::string local_header(const ZipMember &member) {
  constexpr std::uint64_t fixed_bytes = 30, padding_field = 0xd935;
  std::string extra = numbers(2, {zip64_field, 16}) + numbers(8, {member.bytes, member.bytes});
  const std::uint64_t end = member.header_offset + fixed_bytes + member.name.size() + extra.size();
  const std::uint64_t padding = -(end + 6) % buffer_alignment;
  extra += numbers(2, {padding_field, 2 + padding, buffer_alignment}) + std::string(padding, '\0');
  return "PK\3\4" + shared_fields(member, extra.size()) + member.name + extra;
}

std::string directory_entry(const ZipMember &member) {
  const std::string extra = numbers(2, {zip64_field, 24}) +
                            numbers(8, {member.bytes, member.bytes, member.header_offset});
  return "PK\1\2" + numbers(2, {needed_version}) + shared_fields(member, extra.size()) +
         numbers(2, {0, 0, 0}) + numbers(4, {0, see_zip64}) + member.name + extra;
}

/// The zip64 record that finds the directory, its locator, and the plain record.
std::string end_records(std::uint64_t members, std::uint64_t bytes, std::uint64_t offset) {
  const std::string end = "PK\5\6";
  if (members == 0) // NumPy knows an empty archive by this start
    return end + std::string(18, '\0');
  const std::string body = numbers(2, {needed_version, needed_version}) + numbers(4, {0, 0}) +
                           numbers(8, {members, members, bytes, offset});
  const std::string locator =
      "PK\6\7" + numbers(4, {0}) + numbers(8, {offset + bytes}) + numbers(4, {1});
  return "PK\6\6" + numbers(8, {body.size()}) + body + locator + end +
         numbers(2, {0, 0, see_zip64, see_zip64}) + numbers(4, {see_zip64, see_zip64}) +
         numbers(2, {0});
}

} // namespace

std::vector<ZipMember> list_zip(std::string_view archive) {
  std::vector<ZipMember> members;
  for (Cursor directory = find_directory(archive); !directory.rest.empty();)
    members.push_back(read_entry(directory));
  return members;
}

Bytes read_zip_member(const Bytes &archive, const ZipMember &member) {
  if (member.method != stored_method && member.method != deflate_method)
    throw Error("it is compressed by another method than deflate; write it with numpy.savez or "
                "numpy.savez_compressed");
  Cursor local = Cursor{as_text(archive.view)}.skip(member.header_offset).expect("PK\3\4").skip(22);
  const std::uint64_t name_bytes = local.number(2);
  const std::uint64_t extra_bytes = local.number(2);
  const std::string_view stored = local.skip(name_bytes + extra_bytes).take(member.stored_bytes);
  Bytes data = member.method == deflate_method
                   ? inflated(stored, member.bytes)
                   : Bytes{std::as_bytes(std::span(stored)), archive.owner};
  require(crc_of({&data, 1}) == member.crc);
  return data;
}

std::vector<Bytes> serialize_zip(const ZipContents &contents) {
  std::vector<Bytes> archive;
  std::string directory;
  std::uint64_t offset = 0;
  for (const auto &[name, pieces] : contents) {
    if (name.size() > std::numeric_limits<std::uint16_t>::max())
      throw Error("a name in a .npz file can have 65,535 bytes; name a .safetensors file");
    ZipMember member{.name = name, .crc = crc_of(pieces), .header_offset = offset};
    for (const Bytes &piece : pieces)
      member.bytes += piece.view.size();
    offset += archive.emplace_back(own_bytes(local_header(member))).view.size() + member.bytes;
    archive.insert(archive.end(), pieces.begin(), pieces.end());
    directory += directory_entry(member);
  }
  archive.push_back(own_bytes(directory + end_records(contents.size(), directory.size(), offset)));
  return archive;
}

} // namespace clinker::format
