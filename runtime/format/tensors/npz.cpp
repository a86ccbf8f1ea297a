// NumPy's .npz format: a zip archive of .npy files.
#include "runtime/format/tensors/codecs.h"

#include <fmt/core.h>
#include <minizip/unzip.h>
#include <minizip/zip.h>

#include <algorithm>

namespace clinker::format {
namespace {

constexpr std::string_view member_suffix = ".npy";
constexpr std::size_t chunk_bytes = 1 << 24;       // minizip counts in 32 bits
constexpr std::uint64_t best_deflate_ratio = 1032; // so a larger claim is a corrupt one
constexpr std::size_t longest_member_name = 0xffff;
constexpr std::size_t zip64_from_bytes = 0x7fffffff; // where Python's zipfile starts to use it
constexpr unsigned utf8_name_flag = 1 << 11;

void require_readable(bool holds) {
  if (!holds)
    throw Error("the .npz archive is cut short or corrupt");
}

Bytes read_member(unzFile archive, const unz_file_info64 &member, std::size_t archive_bytes) {
  if (member.compression_method != 0 && member.compression_method != Z_DEFLATED)
    throw Error("the archive is compressed by another method than deflate; write it with "
                "numpy.savez or numpy.savez_compressed");
  require_readable(member.uncompressed_size / best_deflate_ratio <= archive_bytes);
  require_readable(unzOpenCurrentFile(archive) == UNZ_OK);
  std::string data(member.uncompressed_size, '\0');
  for (std::size_t done = 0; done < data.size();) {
    const int count =
        unzReadCurrentFile(archive, &data[done], std::min(chunk_bytes, data.size() - done));
    require_readable(count > 0);
    done += count;
  }
  require_readable(unzCloseCurrentFile(archive) == UNZ_OK); // checks the CRC
  return own_bytes(std::move(data));
}

bool write_member(zipFile archive, const HostTensor &tensor) {
  const std::vector<Bytes> pieces = serialize_npy(tensor);
  const std::string name = tensor.name + std::string(member_suffix);
  zip_fileinfo info{};
  info.tmz_date.tm_mday = 1; // a fixed date, 1 January 1980, so that equal data gives equal files
  const bool is_zip64 = pieces.back().view.size() >= zip64_from_bytes;
  if (zipOpenNewFileInZip4_64(archive, name.c_str(), &info, nullptr, 0, nullptr, 0, nullptr,
                              /*method=*/0, /*level=*/0, /*raw=*/0, 0, 0, 0, nullptr, 0, 0,
                              utf8_name_flag, is_zip64) != ZIP_OK)
    return false;
  for (const Bytes &piece : pieces)
    for (std::size_t done = 0; done < piece.view.size(); done += chunk_bytes)
      if (zipWriteInFileInZip(archive, &piece.view[done],
                              std::min(chunk_bytes, piece.view.size() - done)) != ZIP_OK)
        return false;
  return zipCloseFileInZip(archive) == ZIP_OK;
}

} // namespace

std::vector<HostTensor> read_npz(const std::string &path, const TensorFilter &is_wanted) {
  const Bytes file = map_file(path);
  if (as_text(file.view).starts_with("PK\5\6")) // an archive with no members
    return {};
  const std::unique_ptr<void, int (*)(unzFile)> archive(unzOpen64(path.c_str()), unzClose);
  require_readable(archive != nullptr);

  std::vector<HostTensor> tensors;
  std::vector<char> name_buffer(longest_member_name + 1);
  for (int status = unzGoToFirstFile(archive.get()); status != UNZ_END_OF_LIST_OF_FILE;
       status = unzGoToNextFile(archive.get())) {
    unz_file_info64 member{};
    require_readable(status == UNZ_OK &&
                     unzGetCurrentFileInfo64(archive.get(), &member, name_buffer.data(),
                                             name_buffer.size(), nullptr, 0, nullptr, 0) == UNZ_OK);
    std::string name = name_buffer.data();
    if (!name.ends_with(member_suffix))
      continue;
    name.resize(name.size() - member_suffix.size());
    if (!is_wanted(name))
      continue;
    try {
      tensors.push_back(parse_npy(read_member(archive.get(), member, file.view.size())));
    } catch (const Error &error) {
      throw Error(fmt::format("'{}': {}", name, error.what()));
    }
    tensors.back().name = name;
  }
  return tensors;
}

void write_npz(const std::string &path, std::span<const HostTensor> tensors) {
  const auto fill = [&](const std::string &temporary) {
    const auto close = [](zipFile archive) { return zipClose(archive, nullptr); };
    std::unique_ptr<void, decltype(close)> archive(
        zipOpen64(temporary.c_str(), APPEND_STATUS_CREATE));
    const auto add = [&](const HostTensor &tensor) { return write_member(archive.get(), tensor); };
    if (!archive || !std::ranges::all_of(tensors, add) || close(archive.release()) != ZIP_OK)
      throw Error(fmt::format("cannot write '{}'; is the disk full?", path));
  };
  replace_file(path, fill, tensor_file_options);
}

} // namespace clinker::format
