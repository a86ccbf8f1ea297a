// `clinker compile`, and the stages from source to module that the other commands share.

#include "tools/clinker/Commands.h"

#include "compiler/check/Check.h"
#include "compiler/frontend/Frontend.h"
#include "compiler/stub/Stub.h"
#include "runtime/format/files.h"
#include "runtime/format/module_file.h"
#include "runtime/format/program_text.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace clinker {

static std::vector<format::Target> targetsOf(const Request &R) {
  std::vector<format::Target> Targets;
  for (auto [Target, Name] : llvm::enumerate(format::target_names))
    if (R.Targets.empty() || llvm::is_contained(R.Targets, Name))
      Targets.push_back(static_cast<format::Target>(Target));
  return Targets;
}

llvm::Expected<CompiledModel> compileModel(const Request &R) {
  FrontendOptions Options{.IncludeFolders = R.IncludeFolders, .GraphName = R.GraphName};
  for (llvm::StringRef Definition : R.Definitions) {
    auto [Name, Value] = Definition.split('=');
    if (Name.empty() || Value.empty())
      return errorAt({}, "-D takes NAME=VALUE, as in -D N=128, but got '" + Definition.str() + "'");
    Options.Definitions.emplace_back(Name, Value);
  }
  CLINKER_TRY(FrontendResult Source, buildProgram(R.Model, Options));
  CLINKER_TRY(Lowered Result, lowerProgram(std::move(Source.Built), targetsOf(R)));
  CLINKER_CHECK(checkEmittedCode(Result.Module));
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

/// The stub and each target's OpenCL C, named by their paths.
static llvm::Expected<std::vector<StubFile>> sourceFiles(const format::Module &Module,
                                                         const Request &R) {
  CLINKER_TRY(std::vector<StubFile> Files, emitStub(Module, {R.Namespace}));
  for (const format::Code &Code : Module.code) {
    std::string Target(format::target_names[static_cast<size_t>(Code.target)]);
    Files.push_back(
        {Module.name + "." + Target + ".cl", {format::own_bytes(format::program_text(Code))}});
  }
  for (StubFile &File : Files) {
    llvm::SmallString<128> Path(R.Output);
    llvm::sys::path::append(Path, File.Name);
    File.Name = Path.str();
  }
  return Files;
}

/// Each call holds one finished temporary file, so none takes its place until all are written.
static void writeAllOrNone(llvm::ArrayRef<StubFile> Files) {
  if (!Files.empty())
    format::replace_file(Files.back().Name, [&](const std::string &Temporary) {
      format::write_file(Temporary, Files.back().Pieces);
      writeAllOrNone(Files.drop_back());
    });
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
  for (const StubFile &File : Files)
    for (const std::string &Source : Model.FilesRead)
      if (llvm::sys::fs::equivalent(File.Name, Source))
        return errorAt({}, "'" + File.Name + "' is one of the model's own files: write elsewhere");
  if (!R.Output.empty())
    if (std::error_code Problem = llvm::sys::fs::create_directories(R.Output))
      return errorAt({}, "cannot make the folder '" + R.Output + "': " + Problem.message());
  writeAllOrNone(Files);
  return llvm::Error::success();
}

} // namespace clinker
