// Turns an ONNX model into the text of a .clk file and its weights. Each node becomes a call of the
// function of its name in compiler/onnx/operators/, which holds all that the operator means.
#pragma once

#include "compiler/support/Diagnostic.h"
#include "runtime/format/tensor_file.h"

#include "llvm/ADT/StringMap.h"

#include <map>

namespace clinker {

/// A value for an input, at compile time.
struct BoundInput {
  format::HostTensor Value;
  bool StaysParameter = false; ///< the caller still passes it, and it is not read
};

struct OnnxOptions {
  bool HalfPrecision = false; ///< f16 in place of f32, but for the inputs and outputs
  std::map<std::string, BoundInput> Bound;
  /// The file that the text loads the weights from; by default the model's own.
  std::string WeightsFile;
  /// Text to write in place of these sizes and variables. The nodes of those are left out.
  llvm::StringMap<std::string> Folded;
};

struct ImportedModel {
  std::string Text;
  std::vector<format::HostTensor> Weights;
  std::vector<std::string> FilesRead; ///< those that hold external weights
};

/// The parameters of each operator's function. One named `opset` is given the model's version, and
/// one named `outputs` the number of the node's.
using OnnxOperators = llvm::StringMap<std::vector<llvm::StringRef>>;

bool isOnnxFile(llvm::StringRef Path);

/// Errors are at `From`, the import that asks for the model, if there is one.
llvm::Expected<ImportedModel> importOnnx(const std::string &Path, const OnnxOperators &Operators,
                                         const OnnxOptions &Options, Location From);

} // namespace clinker
