#include "compiler/check/Check.h"

#include "compiler/check/Clang.h"
#include "runtime/format/program_text.h"

#include <future>

namespace clinker {

static std::optional<std::string> complaintsAboutCode(const format::Code &Code) {
  std::string Name = std::string(format::target_names[static_cast<size_t>(Code.target)]) + ".cl";
  return complaintsAbout(Name, format::program_text(Code), Code.target == format::Target::nvidia,
                         llvm::any_of(Code.kernels, std::mem_fn(&format::Kernel::needs_f64)));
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
