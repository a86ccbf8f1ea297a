#include "runtime/format/tensors/codecs.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

namespace clinker::format {
namespace {

enum class FileKind { npy, npz, safetensors };
constexpr std::array<std::string_view, 3> extensions{".npy", ".npz", ".safetensors"};

constexpr std::size_t most_names_listed = 20; // a checkpoint holds hundreds

std::optional<FileKind> find_kind(const std::string &path) {
  std::string extension = std::filesystem::path(path).extension();
  for (char &letter : extension)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  const auto *found = std::find(extensions.begin(), extensions.end(), extension);
  if (found == extensions.end())
    return std::nullopt;
  return static_cast<FileKind>(found - extensions.begin());
}

FileKind kind_of(const std::string &path) {
  if (const std::optional<FileKind> kind = find_kind(path))
    return *kind;
  throw Error(fmt::format("'{}' must end in .npy, .npz or .safetensors", path));
}

std::string list_names(std::span<const std::string> names) {
  std::string text = names.empty() ? "none" : "";
  for (std::size_t i = 0; i < std::min(names.size(), most_names_listed); ++i)
    text += fmt::format("{}'{}'", i == 0 ? "" : ", ", names[i]);
  if (names.size() > most_names_listed)
    text += fmt::format(" and {} more", names.size() - most_names_listed);
  return text;
}

} // namespace

bool is_tensor_file_name(const std::string &path) { return find_kind(path).has_value(); }

std::vector<HostTensor> read_tensors(const std::string &path, const TensorFilter &is_wanted) {
  const FileKind kind = kind_of(path);
  const Bytes file = map_file(path);
  try {
    std::vector<HostTensor> tensors = kind == FileKind::npy   ? std::vector{parse_npy(file)}
                                      : kind == FileKind::npz ? parse_npz(file, is_wanted)
                                                              : parse_safetensors(file, is_wanted);
    std::ranges::for_each(tensors, normalize);
    return tensors;
  } catch (const Error &error) {
    throw Error(fmt::format("cannot read '{}': {}", path, error.what()));
  }
}

HostTensor read_tensor(const std::string &path, const std::string &name) {
  std::vector<std::string> names;
  std::vector<HostTensor> found = read_tensors(path, [&](const std::string &candidate) {
    names.push_back(candidate);
    return name.empty() ? names.size() == 1 : candidate == name;
  });
  if (name.empty() && (found.empty() || names.size() > 1))
    throw Error(
        fmt::format("name the tensor to read from '{}'; it has {}", path, list_names(names)));
  if (found.empty())
    throw Error(fmt::format("'{}' has no tensor '{}'; it has {}", path, name, list_names(names)));
  return found.back();
}

void check_tensor_count(const std::string &path, std::size_t count) {
  if (kind_of(path) == FileKind::npy && count != 1)
    throw Error(fmt::format("'{}' can hold one tensor, but there are {}; name a .npz or "
                            ".safetensors file",
                            path, count));
}

void write_tensors(const std::string &path, std::span<const HostTensor> tensors) {
  check_tensor_count(path, tensors.size());
  switch (kind_of(path)) {
  case FileKind::npy:
    return write_file(path, serialize_npy(tensors[0]), tensor_file_options);
  case FileKind::npz:
    return write_file(path, serialize_npz(tensors), tensor_file_options);
  case FileKind::safetensors:
    return write_file(path, serialize_safetensors(tensors), tensor_file_options);
  }
}

} // namespace clinker::format
