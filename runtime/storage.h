// The memory behind a tensor: a buffer of the device's pool, or part of the application's own.
#pragma once

#include "runtime/include/clinker/tensor.h"
#include "runtime/opencl.h"

#include <atomic>
#include <memory>

namespace clinker::detail {

class DeviceState;

/// Rows of equal length in a buffer. Data without gaps is a single row.
struct Region {
  cl_mem buffer = nullptr; ///< never a sub-buffer, so that overlaps can be seen
  std::size_t offset = 0;
  std::size_t row_bytes = 0;
  std::size_t rows = 1;
  std::size_t pitch = 0; ///< 0 for a single row

  std::size_t bytes() const { return rows * row_bytes; }
  std::size_t end() const { return offset + (rows - 1) * pitch + row_bytes; }
  bool overlaps(const Region &other) const;
  bool operator==(const Region &) const = default;
};

struct Storage {
  /// Names a buffer for good, which a cl_mem does not: a driver reuses the handle of a released
  /// one.
  static std::uint64_t new_id();

  const std::uint64_t id = new_id();
  std::atomic<int> references = 0;
  std::atomic<int> mappings = 0;
  std::atomic<void *> last_mapping = nullptr;
  std::shared_ptr<DeviceState> device; ///< null while idle in the pool
  Region region;
  cl::Buffer kernel_buffer; ///< what a kernel gets; null where empty or staged
  cl::Buffer wrapped;       ///< the application's
  std::size_t capacity = 0; ///< of a pooled buffer
  bool is_staged = false;   ///< kernels cannot use it in place, and work on a copy
  bool is_read_only = false;
  Storage *next_idle = nullptr;
};

/// The runtime's way into an AnyTensor.
struct TensorAccess {
  static Storage *storage_of(const AnyTensor &tensor) { return tensor.storage_; }
  static AnyTensor make(Storage *storage, DType dtype, const Shape &shape);
};

/// Views an application's buffer.
std::unique_ptr<Storage> wrap_buffer(DeviceState &device, cl_mem buffer, DType dtype,
                                     const Shape &shape, Layout layout);

/// Enqueues a copy between regions of equal size, of which at most one has gaps.
void copy_region(DeviceState &device, const Region &from, const Region &to);

} // namespace clinker::detail
