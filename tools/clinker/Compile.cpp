// `clinker compile` and `import`, and the stages from source to module that the other commands
// share.

#include "tools/clinker/Commands.h"

#include "compiler/check/Check.h"
#include "compiler/stub/Stub.h"
#include "runtime/format/module_file.h"
#include "runtime/format/program_text.h"
#include "runtime/format/safetensors.h"
#include "runtime/format/tensors/given.h"
#include "tools/clinker/Trace.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <filesystem>
#include <set>

namespace clinker {

std::vector<format::Target> targetsOf(const Request &R) {
  std::vector<format::Target> Targets;
  for (auto [Target, Name] : llvm::enumerate(format::target_names))
    if (R.Targets.empty() || llvm::is_contained(R.Targets, Name))
      Targets.push_back(static_cast<format::Target>(Target));
  return Targets;
}

/// What --input gives the input of that name. As in the runner, NAME=VALUE goes before a file.
static std::optional<format::HostTensor> givenInput(llvm::ArrayRef<std::string> Words,
                                                    const std::string &Name) {
  for (llvm::StringRef Word : Words)
    if (Word.consume_front(Name + "="))
      return format::read_value("--input", Name, Word.str());
  auto IsWanted = [&](const std::string &Found) { return Found == Name; };
  for (const std::string &Word : Words)
    if (format::is_tensor_file_name(Word) && llvm::sys::fs::exists(Word))
      for (format::HostTensor &Found : format::read_tensors(Word, IsWanted))
        if (Found.name == Name || llvm::sys::path::stem(Word) == Name)
          return Found;
  return std::nullopt;
}

static llvm::Expected<FrontendOptions> frontendOptions(const Request &R) {
  FrontendOptions Options{.IncludeFolders = R.IncludeFolders, .GraphName = R.GraphName};
  Options.Onnx.HalfPrecision = R.Precision == "f16";
  Options.FindInput = [&R](const std::string &Name) { return givenInput(R.Inputs, Name); };
  for (llvm::StringRef Constant : R.Constants) {
    auto [Name, Value] = Constant.split('=');
    if (!isOnnxFile(R.Model))
      return errorAt({}, "--const is for an .onnx model; a .clk file has 'const' and 'load'");
    if (Value.empty() || Options.Onnx.Bound.contains(Name.str()))
      return errorAt({}, "--const takes NAME=FILE or NAME=NUMBER, once for each input, but got '" +
                             Constant.str() + "'");
    Options.Onnx.Bound[Name.str()] = {format::read_value("--const", Name.str(), Value.str())};
  }
  for (llvm::StringRef Definition : R.Definitions) {
    auto [Name, Value] = Definition.split('=');
    if (Name.empty() || Value.empty())
      return errorAt({}, "-D takes NAME=VALUE, as in -D N=128, but got '" + Definition.str() + "'");
    Options.Definitions.emplace_back(Name, Value);
  }
  return Options;
}

static void addConstantFiles(const Request &R, std::vector<std::string> &FilesRead) {
  for (llvm::StringRef Constant : R.Constants)
    if (std::string File = Constant.split('=').second.str(); format::is_tensor_file_name(File))
      FilesRead.push_back(File);
}

llvm::Expected<FrontendResult> readModel(const Request &R, bool Traces) {
  CLINKER_TRY(FrontendOptions Options, frontendOptions(R));
  Options.Traces = Traces;
  CLINKER_TRY(FrontendResult Source, buildProgram(R.Model, Options));
  if (Options.Onnx.HalfPrecision && llvm::none_of(Source.FilesRead, isOnnxFile))
    return errorAt({}, "--precision is for ONNX models, and this one imports none");
  addConstantFiles(R, Source.FilesRead);
  return Source;
}

llvm::Expected<CompiledModel> compileModel(const Request &R) {
  CLINKER_TRY(FrontendResult Source, readModel(R, R.Traced.has_value()));
  CLINKER_TRY(CompiledModel Model, lowerModel(R, std::move(Source)));
  CLINKER_CHECK(checkEmittedCode(Model.Module));
  return Model;
}

llvm::Expected<CompiledModel> lowerModel(const Request &R, FrontendResult Source) {
  if (R.Traced)
    CLINKER_CHECK(chooseTraces(Source.Built, *R.Traced));
  CLINKER_TRY(Lowered Result,
              lowerTuned(std::move(Source.Built), R,
                         {.ForProfile = R.Profile || !R.ChromeTrace.empty()}, /*Notes=*/true));
  if (!R.TuningFile.empty())
    Source.FilesRead.push_back(R.TuningFile);
  return CompiledModel{std::move(Result), std::move(Source.FilesRead)};
}

/// An absolute path, as Make and Ninja read one.
static llvm::Expected<std::string> depfileWord(llvm::StringRef Path) {
  llvm::SmallString<128> Absolute = Path;
  CLINKER_CHECK(llvm::errorCodeToError(llvm::sys::fs::make_absolute(Absolute)));
  llvm::sys::path::remove_dots(Absolute);
  if (Absolute.find_first_of("\n\r\t\\") != llvm::StringRef::npos)
    return errorAt({}, "a depfile cannot name '" + Path.str() +
                           "': rename it without its line end, tab or backslash");
  std::string Word;
  for (char C : Absolute) {
    if (C == ' ' || C == '#' || C == '$')
      Word += C == '$' ? '$' : '\\';
    Word += C;
  }
  return Word;
}

/// The rule is for NAME.clk.cpp or else the module file: Ninja accepts no target that the build
/// does not declare.
static llvm::Expected<std::string> depfileText(llvm::ArrayRef<StubFile> Written,
                                               llvm::ArrayRef<std::string> Read) {
  const StubFile *Source =
      llvm::find_if(Written, [](const StubFile &File) { return File.Name.ends_with(".clk.cpp"); });
  CLINKER_TRY(std::string Text,
              depfileWord(Source == Written.end() ? Written.back().Name : Source->Name));
  Text += ":";
  for (const std::string &Path : Read) {
    CLINKER_TRY(std::string Word, depfileWord(Path));
    Text += " \\\n  " + Word;
  }
  return Text + "\n";
}

static std::string inFolder(llvm::StringRef Folder, llvm::StringRef Name) {
  llvm::SmallString<128> Path(Folder);
  llvm::sys::path::append(Path, Name);
  return Path.str().str();
}

/// The stub and each target's OpenCL C, named by their paths.
static llvm::Expected<std::vector<StubFile>> sourceFiles(const format::Module &Module,
                                                         const Request &R) {
  CLINKER_TRY(std::vector<StubFile> Files, emitStub(Module, {R.Namespace}));
  for (const format::Code &Code : Module.code) {
    std::string Target(format::target_name(Code.target));
    Files.push_back(
        {Module.name + "." + Target + ".cl", {format::own_bytes(format::program_text(Code))}});
  }
  for (StubFile &File : Files)
    File.Name = inFolder(R.Output, File.Name);
  return Files;
}

/// Each call holds one finished temporary file, so none takes its place until all are written.
static void writeAllOrNone(llvm::ArrayRef<StubFile> Files) {
  if (!Files.empty())
    format::write_file(Files.back().Name, Files.back().Pieces, {},
                       [&] { writeAllOrNone(Files.drop_back()); });
}

llvm::Error requireNoSource(const std::string &Path, llvm::ArrayRef<std::string> Sources) {
  for (const std::string &Source : Sources)
    if (llvm::sys::fs::equivalent(Path, Source))
      return errorAt({}, "'" + Path + "' is one of the model's own files: write elsewhere");
  return llvm::Error::success();
}

static llvm::Error writeResults(llvm::ArrayRef<StubFile> Files, const std::string &Folder,
                                llvm::ArrayRef<std::string> Sources) {
  std::set<std::filesystem::path> Written;
  for (const StubFile &File : Files) {
    CLINKER_CHECK(requireNoSource(File.Name, Sources));
    std::error_code Ignored; // writing the file reports it
    if (!Written.insert(std::filesystem::absolute(File.Name, Ignored).lexically_normal()).second)
      return errorAt({}, "two results would both be written to '" + File.Name + "'");
  }
  if (!Folder.empty())
    if (std::error_code Problem = llvm::sys::fs::create_directories(Folder))
      return errorAt({}, "cannot make the folder '" + Folder + "': " + Problem.message());
  writeAllOrNone(Files);
  return llvm::Error::success();
}

llvm::Error writeModule(const format::Module &Module, const std::string &Path,
                        llvm::ArrayRef<std::string> Sources) {
  return writeResults({{Path, format::serialize_module(Module)}}, "", Sources);
}

llvm::Error compile(const Request &R) {
  if (R.Output.empty() && R.ModuleFile.empty())
    return errorAt({}, "compile needs -o DIR for a stub, or --module FILE for the runner");
  CLINKER_TRY(CompiledModel Model, compileModel(R));
  std::vector<StubFile> Files;
  if (!R.Output.empty()) {
    CLINKER_TRY(Files, sourceFiles(Model.Module, R));
  }
  if (!R.ModuleFile.empty())
    Files.push_back({R.ModuleFile, format::serialize_module(Model.Module)});
  if (!R.Depfile.empty()) {
    CLINKER_TRY(std::string Text, depfileText(Files, Model.FilesRead));
    Files.push_back({R.Depfile, {format::own_bytes(std::move(Text))}});
  }
  return writeResults(Files, R.Output, Model.FilesRead);
}

llvm::Error importModel(const Request &R) {
  if (!isOnnxFile(R.Model))
    return errorAt({}, "import takes a file that ends in .onnx, not '" + R.Model + "'");
  CLINKER_TRY(FrontendOptions Options, frontendOptions(R));
  std::string Stem = llvm::sys::path::stem(R.Model).str(), WeightsFile = Stem + ".safetensors";
  CLINKER_TRY(ImportedModel Model, importReadably(R.Model, Options, WeightsFile));
  addConstantFiles(R, Model.FilesRead);
  const StubFile Files[] = {
      {inFolder(R.Output, Stem + ".clk"), {format::own_bytes(std::move(Model.Text))}},
      {inFolder(R.Output, WeightsFile), format::serialize_safetensors(Model.Weights)}};
  // The user names neither file, and may have edited the one or downloaded the other.
  for (const StubFile &File : Files)
    if (!R.Replaces && llvm::sys::fs::exists(File.Name))
      return errorAt({}, "'" + File.Name + "' exists already: write elsewhere, or give --replace");
  return writeResults(Files, R.Output, Model.FilesRead);
}

} // namespace clinker
