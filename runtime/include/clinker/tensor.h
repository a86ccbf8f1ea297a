// Tensors in device memory. A Device makes them.
#pragma once

#include "element.h"
#include "error.h"
#include "shape.h"

// cl_mem is a pointer to this. No header of the runtime includes OpenCL's own, so the application
// is free to choose its OpenCL version.
struct _cl_mem; // NOLINT(readability-identifier-naming)

namespace clinker {

namespace detail {
struct Storage;
struct TensorAccess;
} // namespace detail

/// Where a tensor lies in an OpenCL buffer, in bytes.
struct Layout {
  std::size_t offset = 0;
  /// From one index of the first axis to the next, or 0 for no gaps. The other axes are dense.
  std::size_t row_pitch = 0;
};

/// A handle to device memory with a dtype and a shape. Copies share the memory, which may be
/// dropped while calls that use it are still running. A default-constructed tensor is null.
class AnyTensor {
public:
  AnyTensor() = default;
  AnyTensor(const AnyTensor &other) noexcept;
  AnyTensor(AnyTensor &&other) noexcept;
  AnyTensor &operator=(AnyTensor other) noexcept;
  ~AnyTensor();

  explicit operator bool() const { return storage_ != nullptr; }
  DType dtype() const { return dtype_; }
  const Shape &shape() const { return shape_; }
  /// The number of elements.
  std::size_t size() const { return bytes() / size_of(dtype_); }
  std::size_t bytes() const;

  /// The cl_mem that holds the tensor, valid while the tensor is. It is null for an empty tensor.
  _cl_mem *buffer() const;
  Layout layout() const;

  /// The same memory under another shape.
  AnyTensor reshape(const Shape &shape) const;

  /// Waits for earlier calls, copies all elements to the host, and reports those calls' faults.
  void read_bytes(std::span<std::byte> destination) const;
  /// Copies all elements from the host, after earlier calls. It may wait for those, and is done
  /// with `source` when it returns.
  void write_bytes(std::span<const std::byte> source);

  /// Waits like read_bytes, and gives the host the elements until unmap_bytes.
  void *map_bytes() const;
  void unmap_bytes(void *mapped) const noexcept;

protected:
  void require_dtype(DType wanted) const;
  /// Makes new host memory of this tensor's size quicker to fill.
  void prepare_host_memory(void *start) const;

private:
  friend struct detail::TensorAccess;

  detail::Storage *storage_ = nullptr;
  DType dtype_ = DType::f32;
  Shape shape_;
};

/// A tensor's elements in host memory, to read and write; where host and device share memory, they
/// are not copied. No call may use the tensor while this lives.
template <typename T> class Mapping : public std::span<T> {
public:
  Mapping(const Mapping &) = delete;
  Mapping &operator=(const Mapping &) = delete;
  ~Mapping() { tensor_.unmap_bytes(this->data()); }

private:
  template <typename> friend class Tensor;
  explicit Mapping(const AnyTensor &tensor)
      : std::span<T>(static_cast<T *>(tensor.map_bytes()), tensor.size()), tensor_(tensor) {}

  AnyTensor tensor_;
};

template <typename T> class Tensor : public AnyTensor {
public:
  /// T, but a byte for bool, since a std::vector<bool> packs its bits.
  using Stored = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;

  Tensor() = default;
  /// Throws unless the tensor is null or has T's dtype.
  explicit Tensor(AnyTensor tensor) : AnyTensor(std::move(tensor)) { require_dtype(dtype_of<T>); }

  Tensor reshape(const Shape &shape) const { return Tensor(AnyTensor::reshape(shape)); }

  /// Waits like read_bytes.
  std::vector<Stored> download() const {
    std::vector<Stored> elements;
    elements.reserve(size());
    prepare_host_memory(elements.data());
    elements.resize(size());
    read_bytes(std::as_writable_bytes(std::span(elements)));
    return elements;
  }
  void download(std::span<T> destination) const { read_bytes(std::as_writable_bytes(destination)); }

  /// Copies like write_bytes.
  void upload(std::span<const T> source) { write_bytes(std::as_bytes(source)); }

  /// Waits like read_bytes.
  Mapping<T> map() { return Mapping<T>(*this); }
};

} // namespace clinker
