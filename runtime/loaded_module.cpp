#include "runtime/loaded_module.h"

#include "runtime/errors.h"
#include "runtime/format/module_file.h"
#include "runtime/format/program_text.h"
#include "runtime/program.h"

namespace clinker::detail {

constexpr std::string_view upload_action = "upload a model's constant";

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

  return (constants_[index] = hardware_.is_cpu ? share_with_cpu(data) : upload(data.view))();
}

/// A CPU reads the module's own bytes, so that weights are not in host memory twice.
cl::Buffer LoadedModule::share_with_cpu(const format::Bytes &data) const {
  void *host = const_cast<std::byte *>(data.view.data());
  const bool is_shared = reinterpret_cast<std::uintptr_t>(host) % format::buffer_alignment == 0;
  cl_int status = CL_SUCCESS;
  cl::Buffer buffer(context_,
                    CL_MEM_READ_ONLY | (is_shared ? CL_MEM_USE_HOST_PTR : CL_MEM_COPY_HOST_PTR),
                    data.view.size(), host, &status);
  check(status, upload_action);
  if (is_shared && data.owner)
    hold_until_released(buffer, data.owner);
  return buffer;
}

/// On NVIDIA's driver, a write is six times as fast as CL_MEM_COPY_HOST_PTR.
cl::Buffer LoadedModule::upload(std::span<const std::byte> data) {
  cl_int status = CL_SUCCESS;
  if (!uploads_) {
    const cl::CommandQueue queue(context_, hardware_.device, 0, &status);
    check(status, upload_action);
    uploads_.emplace(queue, true);
  }
  cl::Buffer buffer(context_, CL_MEM_READ_ONLY, data.size(), nullptr, &status);
  check(status, upload_action);
  uploads_->run(upload_action, clEnqueueWriteBuffer, buffer(), CL_FALSE, 0, data.size(),
                data.data());
  return buffer;
}

} // namespace clinker::detail
