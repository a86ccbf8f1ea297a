// Tensors in .npy, .npz and .safetensors files, told apart by the extension. All functions throw
// format::Error. They are in the library clinker_tensor_files, which needs libdeflate.
#pragma once

#include "runtime/format/error.h"
#include "runtime/format/module.h"

#include <functional>

namespace clinker::format {

struct HostTensor {
  std::string name; ///< empty for a .npy file's
  DType dtype = DType::f32;
  std::vector<std::int64_t> shape;
  /// Dense, row-major, in the host's byte order and aligned to an element. Where the file holds
  /// just that, this points into the mapped file.
  Bytes data;
};

bool is_tensor_file_name(const std::string &path);

/// Says by its name whether to read a tensor. One that is not read may be of any dtype.
using TensorFilter = std::function<bool(const std::string &)>;

/// A .npy file's only tensor is always read.
std::vector<HostTensor> read_tensors(const std::string &path, const TensorFilter &is_wanted);

/// The tensor of that name. A .npy file's only tensor has any name, and an empty name stands for
/// the only tensor of any file.
HostTensor read_tensor(const std::string &path, const std::string &name);

/// Refuses a name whose kind of file cannot hold this many tensors.
void check_tensor_count(const std::string &path, std::size_t count);

/// Writes atomically. NumPy has no bf16, so .npy and .npz files get it as f32, exactly.
void write_tensors(const std::string &path, std::span<const HostTensor> tensors);

/// Whether a file's dtype may stand for another: NumPy's defaults, f64 and i64, for any, and f32
/// for bf16.
bool is_convertible(DType from, DType to);

/// Rounds a float to the nearest narrower one. Any other change of a value, overflow included, is
/// an error that names the element.
HostTensor convert(const HostTensor &tensor, DType to);

} // namespace clinker::format
