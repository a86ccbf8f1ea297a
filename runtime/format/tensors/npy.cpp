// NumPy's .npy format, versions 1 to 3: a Python dictionary that describes an array, then its data.
#include "runtime/format/memory.h"
#include "runtime/format/sizes.h"
#include "runtime/format/tensors/codecs.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cstring>

namespace clinker::format {
namespace {

constexpr std::string_view npy_magic = "\x93NUMPY";
constexpr std::size_t header_alignment = 64; // NumPy's own

/// NumPy's name for a dtype, without the byte order: "f4".
std::string type_code(DType dtype) {
  return fmt::format("{}{}", "biuf"[static_cast<int>(info_of(dtype).kind)], size_of(dtype));
}

[[noreturn]] void fail_header() { throw Error("the .npy header is corrupt"); }

std::string_view skip(std::string_view text, std::string_view characters) {
  return text.substr(std::min(text.find_first_not_of(characters), text.size()));
}

/// The header's text from the value of a key on.
std::string_view value_of(std::string_view header, std::string_view key) {
  const std::size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos)
    fail_header();
  return skip(header.substr(colon + 1), " ");
}

struct ElementFormat {
  DType dtype;
  bool is_big_endian;
};

ElementFormat parse_descr(std::string_view text) {
  if (text.starts_with('['))
    throw Error("the array is structured; save each field as an array of its own");
  const std::size_t end = text.find_first_of("'\"", 1);
  if (end == std::string_view::npos)
    fail_header();
  const std::string_view descr = text.substr(1, end - 1);
  for (std::size_t i = 0; i < dtype_table.size(); ++i) {
    const auto dtype = static_cast<DType>(i);
    if (dtype != DType::bf16 && skip(descr, "<>|=") == type_code(dtype))
      return {dtype, descr.starts_with('>')};
  }
  throw Error(fmt::format("the array has the NumPy dtype '{}'; save it as bool, an integer, "
                          "float16, float32 or float64",
                          descr));
}

std::vector<std::int64_t> parse_shape(std::string_view text) {
  if (!text.starts_with('('))
    fail_header();
  std::vector<std::int64_t> shape;
  for (text = skip(text.substr(1), " "); !text.starts_with(')');) {
    const auto [end, error] =
        std::from_chars(text.data(), text.data() + text.size(), shape.emplace_back());
    if (error != std::errc())
      fail_header();
    text = skip(text.substr(end - text.data()), "L, "); // Python 2 wrote 3L
  }
  return shape;
}

bool parse_bool(std::string_view text) {
  if (!text.starts_with("True") && !text.starts_with("False"))
    fail_header();
  return text.starts_with("True");
}

Bytes swap_bytes(const HostTensor &tensor) {
  const std::size_t width = size_of(tensor.dtype);
  return make_bytes(tensor.data.view.size(), [&](std::span<std::byte> data) {
    for (std::size_t offset = 0; offset < data.size(); offset += width)
      std::ranges::reverse_copy(tensor.data.view.subspan(offset, width), &data[offset]);
  });
}

Bytes from_fortran_order(const HostTensor &tensor) {
  const std::size_t width = size_of(tensor.dtype);
  const std::size_t rank = tensor.shape.size();
  std::vector<std::size_t> strides(rank);
  for (std::size_t axis = 0, stride = width; axis < rank; stride *= tensor.shape[axis++])
    strides[axis] = stride;

  std::vector<std::int64_t> index(rank);
  return make_bytes(tensor.data.view.size(), [&](std::span<std::byte> data) {
    for (std::size_t target = 0, source = 0; target < data.size(); target += width) {
      std::memcpy(&data[target], &tensor.data.view[source], width);
      for (std::size_t axis = rank; axis-- > 0;) {
        source += strides[axis];
        if (++index[axis] < tensor.shape[axis])
          break;
        source -= strides[axis] * index[axis];
        index[axis] = 0;
      }
    }
  });
}

/// Removes the magic, the version and the header from the front of a file, and returns the header.
std::string_view take_header(std::string_view &file) {
  if (!file.starts_with(npy_magic))
    throw Error("this is not .npy data; write it with numpy.save");
  const auto take = [&](std::size_t count) {
    if (count > file.size())
      throw Error("the .npy header is cut short");
    const std::string_view taken = file.substr(0, count);
    file.remove_prefix(count);
    return taken;
  };
  take(npy_magic.size());
  const int version = static_cast<unsigned char>(take(2)[0]);
  if (version < 1 || version > 3)
    throw Error(fmt::format("the .npy format has version {}; only 1 to 3 can be read", version));
  const std::string_view length_bytes = take(version == 1 ? 2 : 4);
  std::uint32_t length = 0;
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  return take(length);
}

} // namespace

HostTensor parse_npy(const Bytes &file) {
  std::string_view rest = as_text(file.view);
  const std::string_view header = take_header(rest);
  const ElementFormat element = parse_descr(value_of(header, "descr"));
  HostTensor tensor{.dtype = element.dtype, .shape = parse_shape(value_of(header, "shape"))};

  const std::size_t bytes = byte_count(tensor.dtype, tensor.shape);
  if (rest.size() != bytes)
    throw Error(fmt::format("the array {}: {}{} takes {} bytes, but {} follow the header",
                            rest.size() < bytes ? "is cut short" : "has more data after it",
                            name_of(tensor.dtype), shape_text(tensor.shape), bytes, rest.size()));
  tensor.data = {file.view.last(bytes), file.owner};
  if (element.is_big_endian)
    tensor.data = swap_bytes(tensor);
  if (parse_bool(value_of(header, "fortran_order")))
    tensor.data = from_fortran_order(tensor);
  return tensor;
}

std::vector<Bytes> serialize_npy(const HostTensor &tensor) {
  if (tensor.dtype == DType::bf16)
    return serialize_npy(convert(tensor, DType::f32));
  std::string dimensions;
  for (const std::int64_t dimension : tensor.shape)
    dimensions += fmt::format("{},", dimension);
  std::string header = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({})}}",
                                   type_code(tensor.dtype), dimensions);
  std::string start = std::string(npy_magic) + '\1' + '\0';
  header.append(-(start.size() + 2 + header.size() + 1) % header_alignment, ' ');
  header += '\n';
  start += {static_cast<char>(header.size()), static_cast<char>(header.size() >> 8)};
  return {own_bytes(start + header), tensor.data};
}

} // namespace clinker::format
