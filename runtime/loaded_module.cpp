#include "runtime/loaded_module.h"

#include "runtime/errors.h"
#include "runtime/format/module_file.h"
#include "runtime/format/program_text.h"
#include "runtime/program.h"

namespace clinker::detail {

LoadedModule::LoadedModule(const cl::Context &context, const Hardware &hardware,
                           const format::Bytes &data)
    : module(failing_as(ErrorKind::bad_module, [&] { return format::parse_module(data); })),
      context_(context), hardware_(hardware), owner_(data.owner),
      constants_(module.constants.size()) {
  for (const format::Code &code : module.code)
    programs_.emplace_back(code.kernels.size());
}

void LoadedModule::build(std::size_t code, std::vector<std::uint32_t> kernels) {
  const std::lock_guard lock(mutex_);
  std::vector<cl::Program> &programs = programs_[code];
  std::erase_if(kernels, [&](std::uint32_t kernel) { return programs[kernel]() != nullptr; });
  if (kernels.empty())
    return;
  std::sort(kernels.begin(), kernels.end());
  kernels.erase(std::unique(kernels.begin(), kernels.end()), kernels.end());

  for (const std::uint32_t kernel : kernels)
    if (module.code[code].kernels[kernel].needs_f64 && !hardware_.info.has_f64)
      throw Error(ErrorKind::unsupported,
                  fmt::format("the model computes in f64, which {} lacks (no cl_khr_fp64); use f32 "
                              "in the model, or choose another device with CLINKER_DEVICE",
                              hardware_.info.name));
  const cl::Program program = build_program(
      context_, hardware_,
      fmt::format("#define CLK_COMPUTE_CAPABILITY {}\n{}",
                  hardware_.facts[static_cast<std::size_t>(format::DeviceFact::compute_capability)],
                  format::program_text(module.code[code], kernels)));
  for (const std::uint32_t kernel : kernels)
    programs[kernel] = program;
}

cl::Kernel LoadedModule::make_kernel(std::size_t code, std::uint32_t kernel) {
  const std::lock_guard lock(mutex_);
  const std::string &name = module.code[code].kernels[kernel].name;
  cl_int status = CL_SUCCESS;
  cl::Kernel made(programs_[code][kernel], name.c_str(), &status);
  check(status, "create the kernel " + name);
  return made;
}

cl_mem LoadedModule::constant(std::uint32_t index) {
  const std::lock_guard lock(mutex_);
  const format::Bytes &data = module.constants[index];
  if (constants_[index]() || data.view.empty())
    return constants_[index]();

  // A CPU reads the module's own bytes, so that weights are not in host memory twice.
  void *host = const_cast<std::byte *>(data.view.data());
  const bool is_shared =
      hardware_.is_cpu && reinterpret_cast<std::uintptr_t>(host) % format::buffer_alignment == 0;
  cl_int status = CL_SUCCESS;
  cl::Buffer buffer(context_,
                    CL_MEM_READ_ONLY | (is_shared ? CL_MEM_USE_HOST_PTR : CL_MEM_COPY_HOST_PTR),
                    data.view.size(), host, &status);
  check(status, "upload a model's constant");
  if (is_shared && data.owner)
    hold_until_released(buffer, data.owner);
  constants_[index] = buffer;
  return buffer();
}

} // namespace clinker::detail
