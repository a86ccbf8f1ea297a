// What the command line asks for, and the commands that carry it out.
#pragma once

#include "passes/Lowering.h"

namespace clinker {

struct Request {
  std::string Model;
  std::string GraphName;
  std::vector<std::string> Definitions; ///< each NAME=VALUE
  std::vector<std::string> IncludeFolders;
  std::vector<std::string> Targets; ///< valid names; none means all
  std::string Output;
  bool Json = false;
  std::vector<std::string> Constants; ///< each NAME=VALUE, for an ONNX model's inputs
  std::string Precision;

  // compile
  std::string ModuleFile;
  std::string Depfile;
  std::string Namespace;

  // run and bench
  std::string Device;
  std::vector<std::string> Inputs;
  std::string StateFile, Seed, Steps;
  bool Profile = false;
};

struct CompiledModel : Lowered {
  std::vector<std::string> FilesRead;
};

/// Takes the model from its source to a module whose code Clang has checked.
llvm::Expected<CompiledModel> compileModel(const Request &R);

llvm::Error compile(const Request &R);
/// `clinker import`
llvm::Error importModel(const Request &R);
llvm::Error explain(Request R);
/// Has clinker-run carry out `run`, `bench` or `devices`, and gives its exit status.
llvm::Expected<int> startRunner(llvm::StringRef Command, const Request &R);

} // namespace clinker
