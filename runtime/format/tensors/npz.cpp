// NumPy's .npz format: a zip archive of .npy files.
#include "runtime/format/tensors/codecs.h"
#include "runtime/format/tensors/zip.h"

#include <fmt/core.h>

namespace clinker::format {

constexpr std::string_view member_suffix = ".npy";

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

std::vector<Bytes> serialize_npz(std::span<const HostTensor> tensors) {
  ZipContents contents;
  for (const HostTensor &tensor : tensors)
    contents.emplace_back(tensor.name + std::string(member_suffix), serialize_npy(tensor));
  return serialize_zip(contents);
}

} // namespace clinker::format
