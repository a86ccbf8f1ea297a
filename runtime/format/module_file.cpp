// A module file is a header, a description, and the constants. The description lists the fields of
// module.h in order: numbers in LEB128, and strings and vectors with their length first.
#include "runtime/format/module_file.h"

#include "runtime/format/files.h"
#include "runtime/format/hash.h"

#include <fmt/core.h>

#include <bit>
#include <cstring>
#include <tuple>

namespace clinker::format {
namespace {

static_assert(std::endian::native == std::endian::little, "constants are stored little-endian");

constexpr std::array<char, 8> module_magic{'C', 'L', 'I', 'N', 'K', 'E', 'R', '\0'};
/// Rises with each change to the fields of module.h, or to their meaning.
constexpr std::uint64_t module_version = 4;

struct Header {
  std::array<char, 8> magic = module_magic;
  std::uint64_t version = module_version;
  std::uint64_t body_bytes = 0;
  Hash body_hash{};
};

/// The fields of a struct. A structured binding stops compiling when the struct gains one.
template <typename T> auto fields_of(T &value) {
  using Plain = std::remove_const_t<T>;
  constexpr auto is_one_of = []<typename... Types>(std::tuple<Types...> *) {
    return (std::is_same_v<Plain, Types> || ...);
  };
  using Two = std::tuple<Argument, InPlace, StatePart, Span, CountTerm, Count,
                         std::pair<std::string, DType>>;
  using Three = std::tuple<SizeNode, Requirement, State>;
  using Four = std::tuple<Kernel, Code, Work>;
  using Five = std::tuple<Parameter, Launch, Carried, Loop, Module>;
  if constexpr (is_one_of(static_cast<Two *>(nullptr))) {
    auto &[a, b] = value;
    return std::tie(a, b);
  } else if constexpr (is_one_of(static_cast<Three *>(nullptr))) {
    auto &[a, b, c] = value;
    return std::tie(a, b, c);
  } else if constexpr (is_one_of(static_cast<Four *>(nullptr))) {
    auto &[a, b, c, d] = value;
    return std::tie(a, b, c, d);
  } else if constexpr (is_one_of(static_cast<Five *>(nullptr))) {
    auto &[a, b, c, d, e] = value;
    return std::tie(a, b, c, d, e);
  } else if constexpr (std::is_same_v<Plain, Plan>) {
    auto &[a, b, c, d, e, f] = value;
    return std::tie(a, b, c, d, e, f);
  } else {
    static_assert(std::is_same_v<Plain, Entry>);
    auto &[a, b, c, d, e, f, g, h, i, j, k, l] = value;
    return std::tie(a, b, c, d, e, f, g, h, i, j, k, l);
  }
}

template <typename T>
concept Number = std::is_integral_v<T> || std::is_enum_v<T>;
template <typename T>
concept Resizable = requires(T list) { list.resize(0); };

template <typename T>
concept Optional = std::is_same_v<T, std::optional<typename T::value_type>>;

std::size_t padding_after(std::size_t offset) { return -offset % buffer_alignment; }

template <typename T> void write(std::string &out, const T &value) {
  if constexpr (Number<T>) {
    auto rest = static_cast<std::uint64_t>(value);
    for (; rest >= 0x80; rest >>= 7)
      out += static_cast<char>(rest | 0x80);
    out += static_cast<char>(rest);
  } else if constexpr (std::is_same_v<T, Bytes>) {
    write(out, value.view.size());
  } else if constexpr (std::is_same_v<T, std::string>) {
    write(out, value.size());
    out += value;
  } else if constexpr (Optional<T>) {
    write(out, value.has_value());
    if (value)
      write(out, *value);
  } else if constexpr (std::ranges::range<T>) {
    if constexpr (Resizable<T>)
      write(out, value.size());
    for (const auto &element : value)
      write(out, element);
  } else {
    std::apply([&](const auto &...field) { (write(out, field), ...); }, fields_of(value));
  }
}

class Reader {
public:
  explicit Reader(const Bytes &data) : data_(data) {}

  Module read_module() {
    Module module;
    read(module);
    for (std::size_t i = 0; i < module.constants.size(); ++i) {
      take(padding_after(offset_));
      module.constants[i] = {take(constant_sizes_[i]), data_.owner};
    }
    require(offset_ == data_.view.size());
    return module;
  }

private:
  static void require(bool holds) {
    if (!holds)
      throw Error("the module is corrupt: its description cannot be read");
  }

  std::span<const std::byte> take(std::uint64_t count) {
    require(count <= data_.view.size() - offset_);
    offset_ += count;
    return data_.view.subspan(offset_ - count, count);
  }

  std::uint64_t read_number() {
    std::uint64_t value = 0;
    for (int shift = 0;; shift += 7) {
      require(shift < 64);
      const auto byte = static_cast<std::uint64_t>(take(1)[0]);
      value |= (byte & 0x7f) << shift;
      if (byte < 0x80)
        return value;
    }
  }

  template <typename T> void read(T &value) {
    if constexpr (Number<T>) {
      const std::uint64_t number = read_number();
      value = static_cast<T>(number);
      require(static_cast<std::uint64_t>(value) == number);
    } else if constexpr (std::is_same_v<T, Bytes>) {
      constant_sizes_.push_back(read_number());
    } else if constexpr (std::is_same_v<T, std::string>) {
      value = as_text(take(read_number()));
    } else if constexpr (Optional<T>) {
      if (read_number() != 0)
        read(value.emplace());
    } else if constexpr (Resizable<T>) {
      for (std::uint64_t count = read_number(); count > 0; --count)
        read(value.emplace_back());
    } else if constexpr (std::ranges::range<T>) {
      for (auto &element : value)
        read(element);
    } else {
      std::apply([&](auto &...field) { (this->read(field), ...); }, fields_of(value));
    }
  }

  const Bytes &data_;
  std::size_t offset_ = sizeof(Header);
  std::vector<std::uint64_t> constant_sizes_;
};

void check_header(std::span<const std::byte> data) {
  if (!as_text(data).starts_with({module_magic.data(), module_magic.size()}))
    throw Error("this is not a Clinker module");
  Header header;
  if (data.size() < sizeof header)
    throw Error("the module is cut short");
  std::memcpy(&header, data.data(), sizeof header);
  if (header.version != module_version)
    throw Error(fmt::format("the module has format version {}, but this runtime reads version {}; "
                            "compile the model again with the matching clinker",
                            header.version, module_version));
  const std::span<const std::byte> body = data.subspan(sizeof header);
  if (body.size() < header.body_bytes)
    throw Error("the module is cut short");
  if (body.size() != header.body_bytes || hash_of(body) != header.body_hash)
    throw Error("the module is corrupt: its checksum does not match");
}

} // namespace

std::vector<Bytes> serialize_module(const Module &module) {
  static constexpr std::array<std::byte, buffer_alignment> zeros{};
  validate_module(module);
  std::string description;
  write(description, module);

  std::size_t offset = sizeof(Header) + description.size();
  std::vector<Bytes> pieces{own_bytes(std::move(description))};
  for (const Bytes &constant : module.constants) {
    const std::size_t padding = padding_after(offset);
    pieces.push_back({std::span(zeros).first(padding), nullptr});
    pieces.push_back(constant);
    offset += padding + constant.view.size();
  }
  const Header header{.body_bytes = offset - sizeof(Header), .body_hash = hash_of(pieces)};
  pieces.insert(pieces.begin(),
                own_bytes(std::string(as_text(std::as_bytes(std::span(&header, 1))))));
  return pieces;
}

Module parse_module(const Bytes &data) {
  check_header(data.view);
  Module module = Reader(data).read_module();
  validate_module(module);
  return module;
}

void save_module(const std::string &path, const Module &module) {
  write_file(path, serialize_module(module));
}

} // namespace clinker::format
