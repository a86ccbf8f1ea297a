#include "runtime/hardware.h"

#include "runtime/format/number_text.h"

#include <fmt/core.h>

#include <cstdlib>

namespace clinker::detail {
namespace {

// What the generic target's kernels assume.
constexpr std::size_t generic_group_size = 256;
constexpr std::uint64_t generic_local_bytes = 32 << 10;
/// Maxwell, the oldest that the nvidia target's PTX is written for.
constexpr std::int64_t least_compute_capability = 50;
/// Hopper, the only one that has wgmma.
constexpr std::int64_t warpgroup_compute_capability = 90;

bool contains(std::string_view text, std::string_view part) {
  const auto same = [](unsigned char a, unsigned char b) {
    return std::tolower(a) == std::tolower(b);
  };
  return std::search(text.begin(), text.end(), part.begin(), part.end(), same) != text.end();
}

std::int64_t compute_capability(const cl::Device &device, std::string_view platform) {
  cl_uint major = 0;
  cl_uint minor = 0;
  if (!contains(platform, "NVIDIA") ||
      device.getInfo(CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, &major) != CL_SUCCESS ||
      device.getInfo(CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV, &minor) != CL_SUCCESS)
    return 0;
  return 10 * major + minor;
}

bool is_usable(const cl::Device &device) {
  const std::string version = query<CL_DEVICE_VERSION>(device);
  return query<CL_DEVICE_AVAILABLE>(device) && query<CL_DEVICE_COMPILER_AVAILABLE>(device) &&
         !version.starts_with("OpenCL 1.0") && !version.starts_with("OpenCL 1.1");
}

/// A GPU before an accelerator before a CPU; then one with memory of its own; then the larger.
auto merit(const Hardware &hardware) {
  const DeviceInfo &info = hardware.info;
  return std::tuple(info.kind == "gpu", !hardware.is_cpu, !info.shares_host_memory,
                    info.compute_units, info.memory_bytes);
}

/// Adds a platform's devices to a list that has the best first.
void add_devices(const cl::Platform &platform, std::vector<Hardware> &found) {
  std::vector<cl::Device> devices;
  if (const cl_int status = platform.getDevices(CL_DEVICE_TYPE_ALL, &devices);
      status != CL_DEVICE_NOT_FOUND)
    check(status, "list a driver's devices");
  for (const cl::Device &device : devices) {
    if (!is_usable(device))
      continue;
    Hardware hardware(device);
    const auto is_worse = [&](const Hardware &other) { return merit(other) < merit(hardware); };
    const auto place = std::find_if(found.begin(), found.end(), is_worse);
    found.insert(place, std::move(hardware));
  }
}

} // namespace

Hardware::Hardware(cl::Device handle) : device(std::move(handle)) {
  const cl::Platform platform(query<CL_DEVICE_PLATFORM>(device), true);
  const cl_device_type type = query<CL_DEVICE_TYPE>(device);
  const bool is_gpu = (type & CL_DEVICE_TYPE_GPU) != 0;
  is_cpu = !is_gpu && (type & CL_DEVICE_TYPE_CPU) != 0;
  info = {.name = query<CL_DEVICE_NAME>(device),
          .platform = query<CL_PLATFORM_NAME>(platform),
          .driver_version = query<CL_DRIVER_VERSION>(device),
          .kind = is_gpu ? "gpu" : (is_cpu ? "cpu" : "accelerator"),
          .compute_units = query<CL_DEVICE_MAX_COMPUTE_UNITS>(device),
          .memory_bytes = query<CL_DEVICE_GLOBAL_MEM_SIZE>(device),
          .has_f64 = contains(query<CL_DEVICE_EXTENSIONS>(device), "cl_khr_fp64"),
          .shares_host_memory = query<CL_DEVICE_HOST_UNIFIED_MEMORY>(device) != 0};
  platform_version = query<CL_PLATFORM_VERSION>(platform);
  local_bytes = query<CL_DEVICE_LOCAL_MEM_SIZE>(device);
  largest_buffer = query<CL_DEVICE_MAX_MEM_ALLOC_SIZE>(device);
  sub_buffer_alignment = std::max<std::size_t>(query<CL_DEVICE_MEM_BASE_ADDR_ALIGN>(device) / 8,
                                               format::buffer_alignment);
  const bool has_gpu_resources =
      query<CL_DEVICE_MAX_WORK_GROUP_SIZE>(device) >= generic_group_size &&
      local_bytes >= generic_local_bytes;

  const std::int64_t capability = compute_capability(device, info.platform);
  facts = {capability, query<CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT>(device),
           capability == warpgroup_compute_capability &&
               std::getenv("CLINKER_NO_WGMMA") == nullptr};
  if (is_cpu || !has_gpu_resources)
    target = format::Target::cpu;
  else if (capability >= least_compute_capability)
    target = format::Target::nvidia;
  info.target = target_name(target);
}

std::vector<Hardware> find_hardware() {
  // Some loaders and drivers are not safe to start from two threads.
  static std::mutex mutex;
  const std::lock_guard lock(mutex);

  constexpr std::string_view cure = "Install your GPU vendor's OpenCL driver or, to run on the "
                                    "CPU, PoCL (on Debian: apt-get install pocl-opencl-icd)";
  std::vector<cl::Platform> platforms;
  const cl_int status = cl::Platform::get(&platforms);
  if (status == CL_OUT_OF_HOST_MEMORY)
    fail_opencl(status, "list the OpenCL drivers");
  if (status != CL_SUCCESS || platforms.empty())
    throw Error(ErrorKind::no_device, fmt::format("no OpenCL driver was found. {}", cure));

  std::vector<Hardware> found;
  std::exception_ptr failure;
  for (const cl::Platform &platform : platforms) {
    try {
      add_devices(platform, found);
    } catch (const Error &) { // a broken driver must not hide the others
      failure = std::current_exception();
    }
  }
  if (found.empty() && failure)
    std::rethrow_exception(failure);
  if (found.empty())
    throw Error(ErrorKind::no_device,
                fmt::format("no OpenCL driver offers a device with OpenCL 1.2. {}", cure));
  return found;
}

Hardware choose_hardware(std::string match) {
  const char *variable = std::getenv("CLINKER_DEVICE");
  const bool is_from_variable = match.empty() && variable != nullptr;
  if (is_from_variable)
    match = variable;
  const std::vector<Hardware> all = find_hardware();
  if (match.empty())
    return all.front();

  if (const auto position = format::parse_number<std::size_t>(match);
      position && *position < all.size())
    return all[*position];

  std::string choices;
  for (const Hardware &hardware : all) {
    const DeviceInfo &info = hardware.info;
    const std::string label = fmt::format("{} ({}, {})", info.name, info.kind, info.platform);
    if (contains(label, match))
      return hardware;
    choices += "\n  " + label;
  }
  throw Error(ErrorKind::no_device,
              fmt::format("no OpenCL device matches '{}'{}. Give part of one of these:{}", match,
                          is_from_variable ? ", the value of CLINKER_DEVICE" : "", choices));
}

} // namespace clinker::detail
