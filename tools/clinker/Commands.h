// What the command line asks for, and the commands that carry it out.
#pragma once

#include "compiler/frontend/Frontend.h"
#include "passes/Lowering.h"

#include "llvm/Support/FileUtilities.h"

namespace clinker {

struct Request {
  std::string Model;
  std::string GraphName;
  std::vector<std::string> Definitions; ///< each NAME=VALUE
  std::vector<std::string> IncludeFolders;
  std::vector<std::string> Targets; ///< valid names; none means all
  std::string Output;
  bool Replaces = false; ///< import may write over files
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
  std::string ChromeTrace;
  bool Check = false;
  std::optional<double> Tolerance;

  // compile, run and bench
  std::optional<std::vector<std::string>> Traced; ///< no names means all
  bool Profile = false;

  // all but tune
  std::string TuningFile;

  // tune
  std::vector<std::string> Sizes; ///< each NAME=VALUE, of a run-time size
  std::string Seconds, Builders;

  // explain
  bool Dot = false, GraphML = false;
};

struct CompiledModel : Lowered {
  std::vector<std::string> FilesRead;
};

/// A failure that clinker-run has reported itself.
class RunnerFailed : public llvm::ErrorInfo<RunnerFailed> {
public:
  void log(llvm::raw_ostream &OS) const override { OS << "clinker-run failed"; }
  std::error_code convertToErrorCode() const override { return llvm::inconvertibleErrorCode(); }
  static char ID;
};

std::vector<format::Target> targetsOf(const Request &R);
llvm::Expected<FrontendResult> readModel(const Request &R, bool Traces);
/// Lowers with the tuning file, if there is one. `Notes` prints which of its lines are ignored.
llvm::Expected<Lowered> lowerTuned(Program P, const Request &R, LoweringOptions Options,
                                   bool Notes);
/// Takes the model from its source to a module whose code Clang has checked.
llvm::Expected<CompiledModel> compileModel(const Request &R);
/// The same from what readModel gave, and without Clang.
llvm::Expected<CompiledModel> lowerModel(const Request &R, FrontendResult Source);

llvm::Error compile(const Request &R);
/// `clinker import`
llvm::Error importModel(const Request &R);
llvm::Error explain(Request R);
llvm::Error tune(Request R);
/// Fails if a file that is to be written is one that the model was built from.
llvm::Error requireNoSource(const std::string &Path, llvm::ArrayRef<std::string> Sources);
/// Refuses to replace one of `Sources`.
llvm::Error writeModule(const format::Module &Module, const std::string &Path,
                        llvm::ArrayRef<std::string> Sources);
/// Asks clinker-run which target suits the device. Empty if that cannot be opened.
llvm::Expected<std::string> targetOfDevice(const Request &R);
/// Has clinker-run carry out `run`, `bench` or `devices`.
llvm::Error startRunner(llvm::StringRef Command, Request R);
llvm::Error runModule(llvm::StringRef Command, const format::Module &Module, const Request &R);
/// `run --check`. The error names the first value that differs.
llvm::Error compareWithUnfused(const Request &R);

/// The path of a new empty file, which lasts as long as `Remover`.
llvm::Expected<std::string> temporaryFile(llvm::StringRef Extension, llvm::FileRemover &Remover);

} // namespace clinker
