// NumPy's .npz format: a zip archive of .npy files.
#include "runtime/format/tensors/codecs.h"
#include "runtime/format/tensors/zip_reader.h"

#include <fmt/core.h>
#include <minizip/zip.h>

#include <algorithm>

namespace clinker::format {
namespace {

constexpr std::string_view member_suffix = ".npy";
constexpr std::size_t chunk_bytes = 1 << 24;         // minizip counts in 32 bits
constexpr std::size_t zip64_from_bytes = 0x7fffffff; // where Python's zipfile starts to use it
constexpr unsigned utf8_name_flag = 1 << 11;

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

std::vector<HostTensor> parse_npz(const Bytes &file, const TensorFilter &is_wanted) {
  std::vector<HostTensor> tensors;
  for (const ZipMember &member : list_zip(as_text(file.view))) {
    std::string name = member.name;
    if (!name.ends_with(member_suffix))
      continue;
    name.resize(name.size() - member_suffix.size());
    if (!is_wanted(name))
      continue;
    try {
      tensors.push_back(parse_npy(read_zip_member(file, member)));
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
