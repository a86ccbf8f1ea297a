#include "runtime/storage.h"

#include "runtime/device_state.h"
#include "runtime/errors.h"

namespace clinker::detail {
namespace {

/// Where a tensor lies in a buffer of `capacity` bytes.
Region place(DType dtype, const Shape &shape, Layout layout, std::size_t capacity) {
  Region region{.offset = layout.offset, .row_bytes = checked_bytes(dtype, shape)};
  if (region.row_bytes > 0 && layout.row_pitch != 0) {
    const std::size_t rows = shape.size() > 0 ? shape[0] : 1;
    const std::size_t row_bytes = region.row_bytes / rows;
    if (layout.row_pitch < row_bytes)
      reject("the row pitch is {} bytes, but a row of {}{} takes {}", layout.row_pitch,
             name_of(dtype), format::shape_text(shape), row_bytes);
    if (rows > 1 && layout.row_pitch > row_bytes)
      region = {nullptr, layout.offset, row_bytes, rows, layout.row_pitch};
  }
  const bool cannot_overflow = region.offset <= capacity && region.row_bytes <= capacity &&
                               region.pitch <= capacity / std::max<std::size_t>(region.rows - 1, 1);
  if (!cannot_overflow || region.end() > capacity)
    reject("{}{} at offset {} with row pitch {} does not fit a buffer of {} bytes", name_of(dtype),
           format::shape_text(shape), layout.offset, layout.row_pitch, capacity);
  return region;
}

} // namespace

bool Region::overlaps(const Region &other) const {
  if (buffer != other.buffer || bytes() == 0 || other.bytes() == 0 || end() <= other.offset ||
      other.end() <= offset)
    return false;
  // Rows may interleave without touching, as those of two halves of an image do.
  for (std::size_t row = 0; row < rows; ++row) {
    const std::size_t first = offset + row * pitch;
    const std::size_t last = first + row_bytes - 1;
    if (last < other.offset)
      continue;
    const std::size_t nearest =
        other.rows == 1 ? 0 : std::min((last - other.offset) / other.pitch, other.rows - 1);
    if (other.offset + nearest * other.pitch + other.row_bytes > first)
      return true;
  }
  return false;
}

std::uint64_t Storage::new_id() {
  static std::atomic<std::uint64_t> last;
  return ++last;
}

std::unique_ptr<Storage> wrap_buffer(DeviceState &device, cl_mem buffer, DType dtype,
                                     const Shape &shape, Layout layout) {
  if (!buffer)
    reject("the cl_mem to wrap is null");
  auto storage = std::make_unique<Storage>();
  storage->wrapped = cl::Buffer(buffer, true);
  const cl::Buffer &given = storage->wrapped;
  if (query<CL_MEM_TYPE>(given) != CL_MEM_OBJECT_BUFFER)
    reject("the cl_mem to wrap is an image; copy it to a buffer first");
  if (query<CL_MEM_CONTEXT>(given)() != device.context())
    reject("the cl_mem to wrap belongs to another OpenCL context; construct the Device from a "
           "queue of that context");

  Region &region = storage->region;
  region = place(dtype, shape, layout, query<CL_MEM_SIZE>(given));
  if (region.bytes() == 0)
    return storage;
  cl_mem parent = query<CL_MEM_ASSOCIATED_MEMOBJECT>(given)();
  cl::Buffer whole(parent ? parent : buffer, true);
  region.buffer = whole();
  region.offset += query<CL_MEM_OFFSET>(given);

  const cl_mem_flags flags = query<CL_MEM_FLAGS>(given);
  const auto host_address = reinterpret_cast<std::uintptr_t>(query<CL_MEM_HOST_PTR>(whole));
  const bool is_aligned =
      region.offset % device.hardware.sub_buffer_alignment == 0 &&
      ((flags & CL_MEM_USE_HOST_PTR) == 0 || host_address % format::buffer_alignment == 0);
  storage->is_read_only = (flags & CL_MEM_READ_ONLY) != 0;
  // A later kernel may read what an earlier one wrote, which a write-only buffer forbids.
  storage->is_staged = region.rows > 1 || !is_aligned || (flags & CL_MEM_WRITE_ONLY) != 0;
  if (storage->is_staged)
    return storage;

  const cl_buffer_region part{region.offset, region.row_bytes};
  cl_int status = CL_SUCCESS;
  storage->kernel_buffer =
      layout.offset == 0 ? given
                         : whole.createSubBuffer(0, CL_BUFFER_CREATE_TYPE_REGION, &part, &status);
  check(status, "make a sub-buffer");
  return storage;
}

void copy_region(DeviceState &device, const Region &from, const Region &to) {
  constexpr std::string_view action = "copy a tensor";
  const Region &pitched = from.rows > 1 ? from : to;
  if (pitched.rows == 1)
    return check(device.queue.enqueue(nullptr, clEnqueueCopyBuffer, from.buffer, to.buffer,
                                      from.offset, to.offset, from.bytes()),
                 action);
  const std::array<std::size_t, 3> source{from.offset, 0, 0};
  const std::array<std::size_t, 3> target{to.offset, 0, 0};
  const std::array<std::size_t, 3> extent{pitched.row_bytes, pitched.rows, 1};
  check(device.queue.enqueue(nullptr, clEnqueueCopyBufferRect, from.buffer, to.buffer,
                             source.data(), target.data(), extent.data(), from.pitch, 0, to.pitch,
                             0),
        action);
}

} // namespace clinker::detail
