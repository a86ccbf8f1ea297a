#include "compiler/check/Check.h"

#include "compiler/check/Clang.h"
#include "runtime/format/program_text.h"

#include <future>

namespace clinker {

/// Clang's tree takes about 40 times the memory of its text, so a network is checked in parts.
static constexpr size_t BytesAtOnce = 512 << 10;

static std::optional<std::string> complaintsAboutCode(const format::Code &Code) {
  std::string Name = std::string(format::target_name(Code.target)) + ".cl";
  bool NeedsF64 = llvm::any_of(Code.kernels, std::mem_fn(&format::Kernel::needs_f64));
  std::optional<std::string> Complaints;
  for (uint32_t Next = 0; Next < Code.kernels.size() && !Complaints;) {
    std::vector<uint32_t> Part;
    for (size_t Bytes = 0; Next < Code.kernels.size() && Bytes < BytesAtOnce; ++Next)
      Bytes += Code.kernels[Part.emplace_back(Next)].source.size();
    Complaints = complaintsAbout(Name, format::program_text(Code, Part),
                                 Code.target == format::Target::nvidia, NeedsF64);
  }
  return Complaints;
}

llvm::Error checkEmittedCode(const format::Module &Module) {
  std::vector<std::future<std::optional<std::string>>> Checks;
  for (const format::Code &Code : Module.code)
    Checks.push_back(std::async(complaintsAboutCode, std::cref(Code)));
  for (auto &Check : Checks)
    if (std::optional<std::string> Messages = Check.get())
      return errorAt({}, "internal: Clang rejects the OpenCL that Clinker generated. Please report "
                         "this, with the model.\n" +
                             llvm::StringRef(*Messages).rtrim().str());
  return llvm::Error::success();
}

} // namespace clinker
