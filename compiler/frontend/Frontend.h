// Turns a .clk or .onnx file into the graph IR: the one entry point of the front end.
#pragma once

#include "compiler/ir/Graph.h"
#include "compiler/onnx/Importer.h"

namespace clinker {

struct FrontendOptions {
  /// Searched for an import or a `load`, after the folder of the file that asks for it.
  std::vector<std::string> IncludeFolders;
  /// The NAME and VALUE of each `-D NAME=VALUE`: a size, or the choice of a dtype parameter.
  std::vector<std::pair<std::string, std::string>> Definitions;
  /// The one graph to build; all of the file's graphs where it is empty.
  std::string GraphName;
  /// The precision is for every ONNX model that is read, and the rest for the file itself.
  OnnxOptions Onnx;
  /// The value, if it is known already, of an ONNX input that turns out to decide a shape.
  std::function<std::optional<format::HostTensor>(const std::string &Name)> FindInput;
  /// Whether each tensor that the user's code names is an output too; see Graph::Traces.
  bool Traces = false;
};

struct FrontendResult {
  /// Named after the file's stem, with a graph for each choice of each graph's dtype parameters.
  Program Built;
  std::vector<std::string> FilesRead; ///< the file itself first; for depfiles
};

/// The error is one Diagnostic or a list of them. One that no line caused has no location.
llvm::Expected<FrontendResult> buildProgram(const std::string &Path,
                                            const FrontendOptions &Options = {});

/// An ONNX model that has been checked to build, with its shapes written as size expressions.
llvm::Expected<ImportedModel> importReadably(const std::string &Path, FrontendOptions Options,
                                             const std::string &WeightsFile);

} // namespace clinker
