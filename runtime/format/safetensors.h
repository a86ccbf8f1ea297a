// The .safetensors format. It is apart from the other tensor files because a model's checkpoints
// use it, and it needs no library that an application would have to link.
#pragma once

#include "runtime/format/files.h"
#include "runtime/format/tensor_file.h"

#include <map>

namespace clinker::format {

/// A file that a user keeps must survive a power cut, as either its old or its new self.
inline constexpr WriteOptions tensor_file_options{.is_durable = true};

using Metadata = std::map<std::string, std::string>;

/// Fills `metadata`, unless it is null. The tensors' data is as the file has it.
std::vector<HostTensor> parse_safetensors(const Bytes &file, const TensorFilter &is_wanted,
                                          Metadata *metadata = nullptr);
std::vector<Bytes> serialize_safetensors(std::span<const HostTensor> tensors,
                                         const Metadata &metadata = {});

/// Aligns the elements of a file's tensor, and makes each bool 0 or 1.
void normalize(HostTensor &tensor);

} // namespace clinker::format
