#include "compiler/onnx/ModelFile.h"

#include "runtime/format/safetensors.h"
#include "runtime/format/sizes.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringMap.h"

#include <fmt/core.h>
#include <onnx/onnx_pb.h>

#include <filesystem>
#include <fstream>

namespace clinker {

namespace fs = std::filesystem;
using format::Error;

DType onnxDType(int64_t Code, const std::string &Subject) {
  // In the order of TensorProto::DataType, which has grown since the library was made.
  static constexpr std::array<std::string_view, 27> Names{"undefined",
                                                          "f32",
                                                          "u8",
                                                          "i8",
                                                          "u16",
                                                          "i16",
                                                          "i32",
                                                          "i64",
                                                          "string",
                                                          "bool",
                                                          "f16",
                                                          "f64",
                                                          "u32",
                                                          "u64",
                                                          "complex64",
                                                          "complex128",
                                                          "bf16",
                                                          "float8e4m3fn",
                                                          "float8e4m3fnuz",
                                                          "float8e5m2",
                                                          "float8e5m2fnuz",
                                                          "uint4",
                                                          "int4",
                                                          "float4e2m1",
                                                          "float8e8m0",
                                                          "uint2",
                                                          "int2"};
  std::string_view Name = uint64_t(Code) < Names.size() ? Names[Code] : Names[0];
  if (std::optional<DType> Type = dtype_named(Name))
    return *Type;
  throw Error(
      fmt::format("{} has the type {}, which is not supported; the types are bool, integers "
                  "of 8 to 64 bits, f16, bf16, f32 and f64",
                  Subject, Name));
}

ModelFile::ModelFile(const std::string &Path)
    : Path(Path), Model(std::make_shared<onnx::ModelProto>()) {
  // A stream, since a mapped file would be in memory beside the parser's copy of it.
  format::Bytes Whole = format::map_file(Path);
  if (format::as_text(Whole.view).starts_with("version https://git-lfs"))
    throw Error("this is a Git LFS pointer, not the model; fetch that with 'git lfs pull'");
  std::ifstream Stream(Path, std::ios::binary);
  if (!Model->ParseFromIstream(&Stream) || !Model->has_graph() || Model->opset_import().empty())
    throw Error("this is not an ONNX model, or it is cut short or corrupt");
}

std::vector<std::string> ModelFile::externalFiles() const {
  auto Paths = llvm::make_first_range(Mapped);
  return {Paths.begin(), Paths.end()};
}

format::Bytes ModelFile::externalData(const onnx::TensorProto &Stored, const std::string &Name,
                                      size_t Length) {
  llvm::StringMap<llvm::StringRef> Fields{{"offset", "0"}};
  for (const auto &Entry : Stored.external_data())
    Fields[Entry.key()] = Entry.value();
  fs::path Relative = fs::path(Fields["location"].str()).lexically_normal();
  fs::path File = fs::path(Path).parent_path() / Relative;
  // A link may lead only where the model's own file really is, as in a hub's cache.
  auto IsWithin = [&](const fs::path &Folder) {
    fs::path Way = fs::weakly_canonical(File).lexically_relative(fs::weakly_canonical(Folder));
    return !Way.empty() && *Way.begin() != "..";
  };
  if (Relative.empty() || Relative.is_absolute() || *Relative.begin() == ".." ||
      !(IsWithin(fs::absolute(Path).parent_path()) || IsWithin(fs::canonical(Path).parent_path())))
    throw Error(fmt::format("the weight '{}' is in '{}', which lies outside the model's folder; "
                            "save the model with its weights beside it",
                            Name, Fields["location"].str()));
  if (!fs::exists(File))
    throw Error(fmt::format("the weight '{}' is in '{}', which is missing; put that file beside "
                            "the model",
                            Name, File.string()));
  auto [Entry, IsNew] = Mapped.try_emplace(File.string());
  if (IsNew)
    Entry->second = format::map_file(File.string());
  const auto &[All, Owner] = Entry->second;
  size_t Offset = 0, Stated = Length;
  if (Fields["offset"].getAsInteger(10, Offset) ||
      (Fields.contains("length") && Fields["length"].getAsInteger(10, Stated)) ||
      Offset > All.size() || Stated > All.size() - Offset)
    throw Error(
        fmt::format("'{}' is cut short: the weight '{}' lies past its end", File.string(), Name));
  return {All.subspan(Offset, Stated), Owner};
}

/// The low `Width` bytes of each number, which is how all types are kept in a few wide fields.
template <typename Field> static format::Bytes packed(const Field &Numbers, size_t Width) {
  std::string Data;
  for (auto Number : Numbers)
    Data.append(reinterpret_cast<const char *>(&Number), Width);
  return format::own_bytes(std::move(Data));
}

static format::Bytes typedData(const onnx::TensorProto &Stored, DType Type) {
  switch (Type) {
  case DType::f32:
    return packed(Stored.float_data(), size_of(Type));
  case DType::f64:
    return packed(Stored.double_data(), size_of(Type));
  case DType::i64:
    return packed(Stored.int64_data(), size_of(Type));
  case DType::u32:
  case DType::u64:
    return packed(Stored.uint64_data(), size_of(Type));
  default:
    return packed(Stored.int32_data(), size_of(Type));
  }
}

format::HostTensor ModelFile::tensor(const onnx::TensorProto &Stored, const std::string &Name) {
  format::HostTensor Read{Name,
                          onnxDType(Stored.data_type(), "the constant '" + Name + "'"),
                          {Stored.dims().begin(), Stored.dims().end()}};
  size_t Length = format::byte_count(Read.dtype, Read.shape);
  // With an owner of its own, a weight is freed as soon as a pass has replaced it.
  if (Stored.has_raw_data()) {
    std::shared_ptr<std::string> Raw(const_cast<onnx::TensorProto &>(Stored).release_raw_data());
    Taken[&Stored] = {std::as_bytes(std::span(*Raw)), Raw};
  }
  if (Stored.data_location() == onnx::TensorProto::EXTERNAL)
    Read.data = externalData(Stored, Name, Length);
  else
    Read.data = Taken.contains(&Stored) ? Taken[&Stored] : typedData(Stored, Read.dtype);
  if (Read.data.view.size() != Length)
    throw Error(fmt::format("the model is corrupt: the constant '{}' is {}{} but has {} bytes",
                            Name, name_of(Read.dtype), format::shape_text(Read.shape),
                            Read.data.view.size()));
  format::normalize(Read);
  return Read;
}

format::HostTensor ModelFile::tensor(const onnx::AttributeProto &Stored, const std::string &Name) {
  auto Of = [&](DType Type, std::vector<int64_t> Sizes, const auto &Numbers) {
    return format::HostTensor{Name, Type, std::move(Sizes), packed(Numbers, size_of(Type))};
  };
  if (Stored.has_t())
    return tensor(Stored.t(), Name);
  if (Stored.name() == "value_float")
    return Of(DType::f32, {}, std::array{Stored.f()});
  if (Stored.name() == "value_int")
    return Of(DType::i64, {}, std::array{Stored.i()});
  if (Stored.name() == "value_floats")
    return Of(DType::f32, {Stored.floats_size()}, Stored.floats());
  if (Stored.name() == "value_ints")
    return Of(DType::i64, {Stored.ints_size()}, Stored.ints());
  throw Error(fmt::format("the constant '{}' is not a dense tensor of numbers", Name));
}

} // namespace clinker
