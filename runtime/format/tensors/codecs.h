// The tensor file formats. Their errors do not name the file: tensor_file.cpp adds that.
#pragma once

#include "runtime/format/safetensors.h"

namespace clinker::format {

HostTensor parse_npy(const Bytes &file);
std::vector<Bytes> serialize_npy(const HostTensor &tensor);

std::vector<HostTensor> parse_npz(const Bytes &file, const TensorFilter &is_wanted);
std::vector<Bytes> serialize_npz(std::span<const HostTensor> tensors);

} // namespace clinker::format
