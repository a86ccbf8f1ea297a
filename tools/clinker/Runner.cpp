// `clinker run`, `bench`, `tune` and `devices`. Clang's libraries and an OpenCL driver cannot share
// a process, so these hand a temporary module to clinker-run.

#include "tools/clinker/Commands.h"

#include "runtime/format/files.h"
#include "runtime/format/module_file.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/Signals.h"

#include <csignal>

namespace clinker {

namespace sys = llvm::sys;

char RunnerFailed::ID;

static llvm::Error execute(llvm::ArrayRef<std::string> Arguments,
                           std::optional<llvm::StringRef> OutputFile = {}) {
  llvm::SmallString<128> Runner(sys::fs::getMainExecutable("clinker", nullptr));
  sys::path::remove_filename(Runner);
  sys::path::append(Runner, "clinker-run");
  if (!sys::fs::can_execute(Runner))
    return errorAt({}, "cannot start " + Runner.str().str() + ": it must be beside clinker");
  llvm::SmallVector<llvm::StringRef> Words{Runner};
  Words.append(Arguments.begin(), Arguments.end());
  std::string Problem;
  int Status = sys::ExecuteAndWait(Runner, Words, std::nullopt,
                                   {std::nullopt, OutputFile, std::nullopt}, 0, 0, &Problem);
  if (Status < 0)
    return errorAt({}, "clinker-run, or the OpenCL driver in it, stopped: " + Problem);
  return Status == 0 ? llvm::Error::success() : llvm::make_error<RunnerFailed>();
}

/// A size that -D gave is already in the module, while a dtype still names the entry.
static std::vector<std::string> runnerOptions(const Request &R) {
  std::vector<std::string> Words;
  auto Add = [&](const char *Option, const std::string &Value) {
    if (!Value.empty())
      Words.insert(Words.end(), {Option, Value});
  };
  Add("--graph", R.GraphName);
  for (const std::string &Definition : R.Definitions)
    if (dtype_named(llvm::StringRef(Definition).split('=').second))
      Add("-D", Definition);
  for (const std::string &Size : R.Sizes)
    Add("-D", Size);
  for (const std::string &Target : R.Targets)
    Add("--target", Target);
  Add("--device", R.Device);
  for (const std::string &Input : R.Inputs)
    Add("--input", Input);
  Add("-o", R.Output);
  Add("--state", R.StateFile);
  Add("--seed", R.Seed);
  Add("--steps", R.Steps);
  Add("--chrome-trace", R.ChromeTrace);
  Add("--seconds", R.Seconds);
  Add("--builders", R.Builders);
  if (R.Json)
    Words.emplace_back("--json");
  if (R.Profile)
    Words.emplace_back("--profile");
  return Words;
}

llvm::Expected<std::string> temporaryFile(llvm::StringRef Extension, llvm::FileRemover &Remover) {
  llvm::SmallString<128> Path;
  if (std::error_code Problem = sys::fs::createTemporaryFile("clinker", Extension, Path))
    return errorAt({}, "cannot make a temporary file: " + Problem.message() +
                           "; set TMPDIR to a folder that you can write");
  Remover.setFile(Path);
  sys::RemoveFileOnSignal(Path);
  return Path.str().str();
}

llvm::Error runModule(llvm::StringRef Command, const format::Module &Module, const Request &R) {
  llvm::FileRemover Remover;
  CLINKER_TRY(std::string Path, temporaryFile("module", Remover));
  format::save_module(Path, Module);
  std::vector<std::string> Words = runnerOptions(R);
  Words.insert(Words.begin(), {Command.str(), Path});
  // Ctrl-C tells a tuning run to finish, which this process waits for.
  if (Command == "tune")
    std::signal(SIGINT, [](int) {});
  return execute(Words);
}

llvm::Expected<std::string> targetOfDevice(const Request &R) {
  llvm::FileRemover Remover;
  CLINKER_TRY(std::string Path, temporaryFile("txt", Remover));
  CLINKER_CHECK(execute({"target", "--device", R.Device}, Path));
  // A driver may have printed lines of its own first.
  format::Bytes Printed = format::map_file(Path);
  llvm::StringRef Text = llvm::StringRef(format::as_text(Printed.view)).rtrim();
  return Text.substr(Text.rfind('\n') + 1).str();
}

llvm::Error startRunner(llvm::StringRef Command, const Request &R) {
  if (Command == "devices")
    return execute(Command.str());
  if (R.Check)
    CLINKER_CHECK(compareWithUnfused(R));
  CLINKER_TRY(CompiledModel Model, compileModel(R));
  return runModule(Command, Model.Module, R);
}

} // namespace clinker
