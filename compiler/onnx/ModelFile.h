// Reads an ONNX file and the tensors in it or beside it. All functions throw format::Error.
#pragma once

#include "runtime/format/tensor_file.h"

#include <map>

namespace onnx {
class AttributeProto;
class ModelProto;
class TensorProto;
} // namespace onnx

namespace clinker {

/// The dtype of a TensorProto::DataType. `Subject` is what has it, for the error.
DType onnxDType(int64_t Code, const std::string &Subject);

class ModelFile {
public:
  explicit ModelFile(const std::string &Path);

  const onnx::ModelProto &model() const { return *Model; }
  /// One of the model's tensors. Its data is shared with the model or the mapped file.
  format::HostTensor tensor(const onnx::TensorProto &Stored, const std::string &Name);
  /// The value of a Constant node.
  format::HostTensor tensor(const onnx::AttributeProto &Stored, const std::string &Name);
  std::vector<std::string> externalFiles() const;

private:
  format::Bytes externalData(const onnx::TensorProto &Stored, const std::string &Name,
                             size_t Length);

  std::string Path;
  std::shared_ptr<onnx::ModelProto> Model;
  std::map<const onnx::TensorProto *, format::Bytes> Taken; ///< raw data, moved out of the model
  std::map<std::string, format::Bytes> Mapped;
};

} // namespace clinker
