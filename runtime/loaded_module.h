// What the instances of a model on one device share: its module, its constants and its programs.
// A constant is uploaded, and a kernel built, when a call first needs it.
#pragma once

#include "runtime/hardware.h"
#include "runtime/queue.h"

#include <mutex>

namespace clinker::detail {

class LoadedModule {
public:
  LoadedModule(const cl::Context &context, const Hardware &hardware, const format::Bytes &data);

  /// Builds, as one program, those of some kernels of Module::code[code] that are not built yet.
  void build(std::size_t code, std::vector<std::uint32_t> kernels);
  /// A new object for a built kernel, with arguments of its own.
  cl::Kernel make_kernel(std::size_t code, std::uint32_t kernel);
  cl_mem constant(std::uint32_t index);

  const format::Module module;

private:
  cl::Buffer share_with_cpu(const format::Bytes &data) const;
  cl::Buffer upload(std::span<const std::byte> data);

  const cl::Context &context_;
  const Hardware &hardware_;
  std::shared_ptr<const void> owner_; ///< keeps the address by which the device knows this module
  std::mutex mutex_;
  std::vector<std::vector<cl::Program>> programs_; ///< by code and kernel
  std::vector<cl::Buffer> constants_;
  std::optional<Queue> uploads_; ///< apart from the device's queue, for which a call does not wait
};

} // namespace clinker::detail
