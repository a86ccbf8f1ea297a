// The .safetensors format: the length of a JSON header, that header, then the tensors' data.
#include "runtime/format/safetensors.h"

#include "runtime/format/memory.h"
#include "runtime/format/sizes.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstring>

namespace clinker::format {
namespace {

using nlohmann::json;

constexpr const char *metadata_key = "__metadata__";

/// In the order of DType.
constexpr std::array<std::string_view, dtype_table.size()> type_names{
    "BOOL", "I8", "I16", "I32", "I64", "U8", "U16", "U32", "U64", "F16", "BF16", "F32", "F64"};

std::vector<std::int64_t> whole_numbers(const json &list, const std::string &name) {
  if (!list.is_array() || !std::all_of(list.begin(), list.end(), [](const json &element) {
        return element.is_number_unsigned();
      }))
    throw Error(fmt::format("the shape or offsets of '{}' are not whole numbers", name));
  return list;
}

HostTensor parse_tensor(const std::string &name, const json &description, const Bytes &data) {
  const std::string type_name = description.at("dtype");
  const auto *found = std::find(type_names.begin(), type_names.end(), type_name);
  if (found == type_names.end())
    throw Error(fmt::format("'{}' has the dtype {}; save it as bool, an integer, F16, BF16, F32 "
                            "or F64",
                            name, type_name));
  HostTensor tensor{.name = name,
                    .dtype = static_cast<DType>(found - type_names.begin()),
                    .shape = whole_numbers(description.at("shape"), name)};

  const std::vector<std::int64_t> offsets = whole_numbers(description.at("data_offsets"), name);
  const std::size_t bytes = byte_count(tensor.dtype, tensor.shape);
  if (offsets.size() != 2 || offsets[0] < 0 || offsets[1] < offsets[0] ||
      static_cast<std::uint64_t>(offsets[1] - offsets[0]) != bytes)
    throw Error(fmt::format("the offsets of '{}' do not fit its shape", name));
  if (offsets[1] > std::ssize(data.view))
    throw Error(fmt::format("the file is cut short: '{}' lies past its end", name));
  tensor.data = {data.view.subspan(offsets[0], bytes), data.owner};
  return tensor;
}

} // namespace

void normalize(HostTensor &tensor) {
  const std::string_view data = as_text(tensor.data.view);
  const auto is_odd_bool = [](char byte) { return byte != 0 && byte != 1; };
  if (tensor.dtype == DType::boolean && std::ranges::any_of(data, is_odd_bool)) {
    std::string copy(data);
    std::ranges::replace_if(copy, is_odd_bool, 1);
    tensor.data = own_bytes(std::move(copy));
  } else if (reinterpret_cast<std::uintptr_t>(data.data()) % size_of(tensor.dtype) != 0) {
    tensor.data = make_bytes(data.size(), [&](std::span<std::byte> aligned) {
      std::ranges::copy(tensor.data.view, aligned.data());
    });
  }
}

std::vector<HostTensor> parse_safetensors(const Bytes &file, const TensorFilter &is_wanted,
                                          Metadata *metadata) {
  std::uint64_t length = 0;
  if (file.view.size() >= sizeof length)
    std::memcpy(&length, file.view.data(), sizeof length);
  if (length == 0 || length > file.view.size() - sizeof length)
    throw Error("this is not .safetensors data, or it is cut short");
  const Bytes data{file.view.subspan(sizeof length + length), file.owner};

  try {
    const json header = json::parse(as_text(file.view.subspan(sizeof length, length)));
    std::vector<HostTensor> tensors;
    for (const auto &[name, description] : header.get_ref<const json::object_t &>())
      if (name != metadata_key && is_wanted(name))
        tensors.push_back(parse_tensor(name, description, data));
    if (metadata && header.contains(metadata_key) && !header[metadata_key].is_null())
      header[metadata_key].get_to(*metadata);
    return tensors;
  } catch (const json::exception &error) {
    throw Error(fmt::format("the .safetensors header is corrupt: {}", error.what()));
  }
}

std::vector<Bytes> serialize_safetensors(std::span<const HostTensor> tensors,
                                         const Metadata &metadata) {
  // The widest elements go first, which aligns every tensor: the format allows no gaps.
  std::vector<HostTensor> ordered(tensors.begin(), tensors.end());
  std::sort(ordered.begin(), ordered.end(), [](const HostTensor &a, const HostTensor &b) {
    return std::pair(size_of(b.dtype), a.name) < std::pair(size_of(a.dtype), b.name);
  });

  json header = json::object();
  if (!metadata.empty())
    header[metadata_key] = metadata;
  std::vector<Bytes> pieces(1);
  std::size_t offset = 0;
  for (const HostTensor &tensor : ordered) {
    if (tensor.name == metadata_key)
      throw Error("a .safetensors file keeps the name __metadata__ for itself");
    const std::size_t end = offset + tensor.data.view.size();
    header[tensor.name] = {{"dtype", type_names[static_cast<std::size_t>(tensor.dtype)]},
                           {"shape", tensor.shape},
                           {"data_offsets", {offset, end}}};
    pieces.push_back(tensor.data);
    offset = end;
  }
  std::string text = header.dump(-1, ' ', false, json::error_handler_t::replace);
  text.append(-text.size() % sizeof(std::uint64_t), ' ');
  const std::uint64_t length = text.size();
  pieces[0] = own_bytes(text.insert(0, as_text(std::as_bytes(std::span(&length, 1)))));
  return pieces;
}

} // namespace clinker::format
