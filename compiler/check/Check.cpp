#include "compiler/check/Check.h"

#include "compiler/support/Diagnostic.h"
#include "compiler/support/Embedded.h"
#include "runtime/format/program_text.h"

#include "clang/Frontend/FrontendActions.h"
#include "clang/Frontend/TextDiagnosticPrinter.h"
#include "clang/Tooling/Tooling.h"

#include <future>

namespace clinker {

/// Clang's header of OpenCL's types. It is embedded, so that an install can be moved.
std::span<const EmbeddedFile> clangHeaders();

static std::vector<std::string> commandLine(const format::Code &Code, const std::string &Path) {
  std::vector<std::string> Words{"clang", "-cc1", "-fsyntax-only", "-w", "-ferror-limit", "3"};
  // Declaring built-ins on demand is ten times as fast as parsing the header that has them all.
  Words.insert(Words.end(), {"-x", "cl", "-cl-std=CL1.2", "-finclude-default-header",
                             "-fdeclare-opencl-builtins", "-isystem", "/include"});
  if (Code.target == format::Target::nvidia)
    Words.insert(Words.end(), {"-triple", "nvptx64-nvidia-nvcl", "-fgnu-keywords"});
  else
    Words.insert(Words.end(), {"-triple", "spir64"});
  bool NeedsF64 = llvm::any_of(Code.kernels, std::mem_fn(&format::Kernel::needs_f64));
  Words.insert(Words.end(), {NeedsF64 ? "-cl-ext=-all,+cl_khr_fp64" : "-cl-ext=-all", Path});
  return Words;
}

/// Clang's messages, or nothing if it accepts the program.
static std::optional<std::string> complaintsAbout(const format::Code &Code) {
  auto Files = llvm::makeIntrusiveRefCnt<llvm::vfs::InMemoryFileSystem>();
  Files->setCurrentWorkingDirectory("/");
  for (const EmbeddedFile &Header : clangHeaders())
    Files->addFile("/include/" + llvm::Twine(Header.Name), 0,
                   llvm::MemoryBuffer::getMemBuffer(Header.Text));
  std::string Path = std::string(format::target_names[static_cast<size_t>(Code.target)]) + ".cl";
  std::string Text = format::program_text(Code);
  Files->addFile(Path, 0, llvm::MemoryBuffer::getMemBuffer(Text));

  std::string Messages;
  llvm::raw_string_ostream OS(Messages);
  clang::TextDiagnosticPrinter Printer(OS, new clang::DiagnosticOptions);
  auto Manager = llvm::makeIntrusiveRefCnt<clang::FileManager>(clang::FileSystemOptions(), Files);
  clang::tooling::ToolInvocation Invocation(
      commandLine(Code, Path), std::make_unique<clang::SyntaxOnlyAction>(), Manager.get());
  Invocation.setDiagnosticConsumer(&Printer);
  return Invocation.run() ? std::nullopt : std::optional(Messages);
}

llvm::Error checkEmittedCode(const format::Module &Module) {
  std::vector<std::future<std::optional<std::string>>> Checks;
  for (const format::Code &Code : Module.code)
    Checks.push_back(std::async(complaintsAbout, std::cref(Code)));
  for (auto &Check : Checks)
    if (std::optional<std::string> Messages = Check.get())
      return errorAt({}, "internal: Clang rejects the OpenCL that Clinker generated. Please report "
                         "this, with the model.\n" +
                             llvm::StringRef(*Messages).rtrim().str());
  return llvm::Error::success();
}

} // namespace clinker
