// `clinker run`, `bench`, `tune` and `devices`. Clang's libraries and an OpenCL driver cannot share
// a process, so these hand a temporary module to clinker-run.

#include "tools/clinker/Commands.h"

#include "runtime/format/module_file.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/Signals.h"

#include <csignal>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

namespace clinker {

namespace sys = llvm::sys;

char RunnerFailed::ID;

static llvm::Expected<sys::ProcessInfo> start(llvm::ArrayRef<std::string> Arguments) {
  llvm::SmallString<128> Runner(sys::fs::getMainExecutable("clinker", nullptr));
  sys::path::remove_filename(Runner);
  sys::path::append(Runner, "clinker-run");
  if (!sys::fs::can_execute(Runner))
    return errorAt({}, "cannot start " + Runner.str().str() + ": it must be beside clinker");
  llvm::SmallVector<llvm::StringRef> Words{Runner};
  Words.append(Arguments.begin(), Arguments.end());
  std::string Problem;
  sys::ProcessInfo Process = sys::ExecuteNoWait(Runner, Words, std::nullopt, {}, 0, &Problem);
  if (Process.Pid == sys::ProcessInfo::InvalidPid)
    return errorAt({}, "cannot start " + Runner.str().str() + ": " + Problem);
  return Process;
}

static llvm::Error await(const sys::ProcessInfo &Process) {
  std::string Problem;
  int Status = sys::Wait(Process, std::nullopt, &Problem).ReturnCode;
  if (Status < 0)
    return errorAt({}, "clinker-run, or the OpenCL driver in it, stopped: " + Problem);
  return Status == 0 ? llvm::Error::success() : llvm::make_error<RunnerFailed>();
}

static llvm::Error execute(llvm::ArrayRef<std::string> Arguments) {
  CLINKER_TRY(sys::ProcessInfo Process, start(Arguments));
  return await(Process);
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

namespace {

/// clinker-run, started before there is a module, so that it opens the device meanwhile. Through a
/// socket it names the device's target, and then gets one byte when the module is written.
class EarlyRunner {
public:
  ~EarlyRunner() {
    if (Socket >= 0)
      ::close(Socket);
    if (Process)
      llvm::consumeError(await(*Process));
  }

  llvm::Error begin(llvm::StringRef Command, const Request &R) {
    CLINKER_TRY(ModulePath, temporaryFile("module", Remover));
    std::array<int, 2> Ends{};
    if (::socketpair(AF_UNIX, SOCK_STREAM, 0, Ends.data()) != 0)
      return errorAt({}, "cannot start clinker-run: " + llvm::errnoAsErrorCode().message());
    Socket = Ends[0];
    ::fcntl(Socket, F_SETFD, FD_CLOEXEC);
    auto CloseOtherEnd = llvm::make_scope_exit([&] { ::close(Ends[1]); });
    std::vector<std::string> Words = runnerOptions(R);
    Words.insert(Words.begin(),
                 {Command.str(), ModulePath, "--compiler-socket", std::to_string(Ends[1])});
    CLINKER_TRY(Process, start(Words));
    return llvm::Error::success();
  }

  /// Empty if the device could not be opened.
  llvm::Expected<std::string> target() const {
    llvm::SmallString<16> Name;
    CLINKER_CHECK(sys::fs::readNativeFileToEOF(Socket, Name));
    return Name.str().str();
  }

  llvm::Error finish(const format::Module &Module) {
    format::save_module(ModulePath, Module);
    ::send(Socket, "!", 1, MSG_NOSIGNAL);
    return await(*std::exchange(Process, std::nullopt));
  }

private:
  llvm::FileRemover Remover;
  std::string ModulePath;
  int Socket = -1;
  std::optional<sys::ProcessInfo> Process;
};

} // namespace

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
  EarlyRunner Runner;
  CLINKER_CHECK(Runner.begin("run", {.Device = R.Device}));
  return Runner.target();
}

llvm::Error startRunner(llvm::StringRef Command, Request R) {
  if (Command == "devices")
    return execute(Command.str());
  if (R.Check)
    CLINKER_CHECK(compareWithUnfused(R));
  EarlyRunner Runner;
  CLINKER_CHECK(Runner.begin(Command, R));
  CLINKER_TRY(FrontendResult Source, readModel(R, R.Traced.has_value()));
  if (R.Targets.empty()) {
    CLINKER_TRY(std::string Best, Runner.target());
    if (!Best.empty())
      R.Targets.push_back(Best);
    if (Best == "generic") // for kernels that the device grants too little
      R.Targets.emplace_back("cpu");
  }
  // The driver is about to compile this code, and Clang's check would take half of a small run.
  CLINKER_TRY(CompiledModel Model, lowerModel(R, std::move(Source)));
  for (const std::string &Written : {R.Output, R.ChromeTrace})
    CLINKER_CHECK(requireNoSource(Written, Model.FilesRead));
  return Runner.finish(Model.Module);
}

} // namespace clinker
