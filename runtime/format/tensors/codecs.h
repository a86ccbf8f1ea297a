// The three tensor file formats. Their errors do not name the file: tensor_file.cpp adds that.
#pragma once

#include "runtime/format/files.h"
#include "runtime/format/tensor_file.h"

namespace clinker::format {

/// A file that a user keeps must survive a power cut, as either its old or its new self.
inline constexpr WriteOptions tensor_file_options{.is_durable = true};

HostTensor parse_npy(const Bytes &file);
std::vector<Bytes> serialize_npy(const HostTensor &tensor);

std::vector<HostTensor> parse_npz(const Bytes &file, const TensorFilter &is_wanted);
void write_npz(const std::string &path, std::span<const HostTensor> tensors);

std::vector<HostTensor> parse_safetensors(const Bytes &file, const TensorFilter &is_wanted);
std::vector<Bytes> serialize_safetensors(std::span<const HostTensor> tensors);

} // namespace clinker::format
