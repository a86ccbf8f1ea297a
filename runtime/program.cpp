#include "runtime/program.h"

#include "runtime/program_cache.h"

#include <fmt/core.h>

namespace clinker::detail {
namespace {

/// -w, since some drivers print their warnings on the application's standard error.
constexpr const char *build_options = "-cl-std=CL1.2 -w";

format::Hash cache_key(const Hardware &hardware, const std::string &source) {
  const DeviceInfo &info = hardware.info;
  const std::string text =
      fmt::format("{}\n{}\n{}\n{}\n{}\n{}", info.platform, hardware.platform_version, info.name,
                  info.driver_version, build_options, source);
  return format::hash_of(std::as_bytes(std::span(text)));
}

cl_int build(const cl::Program &program, const cl::Device &device) {
  return clBuildProgram(program(), 1, &device(), build_options, nullptr, nullptr);
}

/// Null if the driver refuses the binary.
cl::Program from_binary(const cl::Context &context, const cl::Device &device,
                        std::span<const std::byte> binary) {
  const std::size_t size = binary.size();
  const auto *data = reinterpret_cast<const unsigned char *>(binary.data());
  const cl::Program program(
      clCreateProgramWithBinary(context(), 1, &device(), &size, &data, nullptr, nullptr));
  return program() && build(program, device) == CL_SUCCESS ? program : cl::Program();
}

cl::Program from_source(const cl::Context &context, const Hardware &hardware,
                        const std::string &source) {
  constexpr std::string_view action = "build the model's kernels";
  cl_int status = CL_SUCCESS;
  const cl::Program program(context, source, false, &status);
  check(status, action);
  status = build(program, hardware.device);
  if (status == CL_BUILD_PROGRAM_FAILURE || status == CL_INVALID_BINARY)
    throw Error(ErrorKind::driver,
                fmt::format("the driver of {} cannot {}:\n{}", hardware.info.name, action,
                            program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(hardware.device)));
  check(status, action);
  return program;
}

/// Empty if the driver gives none. The application's context may have other devices too.
std::vector<unsigned char> binary_of(const cl::Program &program, const cl::Device &device) {
  const std::vector<cl::Device> devices = program.getInfo<CL_PROGRAM_DEVICES>();
  cl_int status = CL_SUCCESS;
  const cl::Program::Binaries binaries = program.getInfo<CL_PROGRAM_BINARIES>(&status);
  for (std::size_t i = 0; i < std::min(devices.size(), binaries.size()); ++i)
    if (status == CL_SUCCESS && devices[i]() == device())
      return binaries[i];
  return {};
}

/// Builds the program's PTX again with its wgmma instructions in force.
cl::Program with_warpgroups(const cl::Context &context, const cl::Device &device,
                            const cl::Program &program) {
  const std::vector<unsigned char> binary = binary_of(program, device);
  std::string text(binary.begin(), binary.end());
  constexpr std::string_view target = ".target sm_90", marker = format::warpgroup_marker;
  const std::size_t target_at = text.find(target);
  if (target_at == std::string::npos || text.find(marker) == std::string::npos)
    throw WarpgroupsRefused();
  text.insert(target_at + target.size(), "a");
  for (std::size_t at = text.find(marker); at != std::string::npos; at = text.find(marker, at))
    text.replace(at, marker.size(), marker.size(), ' ');
  cl::Program patched = from_binary(context, device, std::as_bytes(std::span(text)));
  if (!patched())
    throw WarpgroupsRefused();
  return patched;
}

/// PoCL compiles each kernel once more to make a binary, which would double a first build. There,
/// the first build leaves an empty entry, and only a program that comes again gets its binary.
bool has_costly_binaries(const Hardware &hardware) {
  return hardware.info.platform == "Portable Computing Language";
}

} // namespace

cl::Program build_program(const cl::Context &context, const Hardware &hardware,
                          const std::string &source) {
  const ProgramCache cache;
  const format::Hash key = cache_key(hardware, source);
  const std::optional<format::Bytes> cached = cache.load(key);
  if (cached && !cached->view.empty())
    if (cl::Program program = from_binary(context, hardware.device, cached->view); program())
      return program;

  cl::Program program = from_source(context, hardware, source);
  if (source.find(fmt::format("asm volatile(\"{}", format::warpgroup_marker)) != std::string::npos)
    program = with_warpgroups(context, hardware.device, program);
  std::vector<unsigned char> binary;
  if (cache.is_enabled() && (cached || !has_costly_binaries(hardware)))
    binary = binary_of(program, hardware.device);
  cache.store(key, std::as_bytes(std::span(binary)));
  return program;
}

} // namespace clinker::detail
