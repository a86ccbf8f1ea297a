#include "runtime/device_state.h"
#include "runtime/errors.h"
#include "runtime/process_exit.h"

namespace clinker {

using namespace detail;

namespace {

Storage &require_storage(const AnyTensor &tensor) {
  if (!tensor)
    reject("the tensor is null; get one from a Device or from a call");
  return *TensorAccess::storage_of(tensor);
}

/// Checks a copy of all of a tensor to or from the host, and says whether there is any.
bool needs_transfer(const AnyTensor &tensor, std::span<const std::byte> host) {
  const Storage &storage = require_storage(tensor);
  if (host.size() != storage.region.bytes())
    reject("{}{} has {} elements, but the host memory holds {} ({} bytes)", name_of(tensor.dtype()),
           format::shape_text(tensor.shape()), tensor.size(), host.size() / size_of(tensor.dtype()),
           host.size());
  if (storage.mappings > 0)
    reject("the tensor is mapped; let its Mapping end first");
  if (!host.empty() && !host.data())
    reject("the pointer to host memory is null");
  return !host.empty();
}

} // namespace

void Shape::append(std::int64_t dimension) {
  if (rank_ == max_rank)
    reject("a tensor can have at most {} dimensions", max_rank);
  dimensions_[rank_++] = dimension;
}

AnyTensor TensorAccess::make(Storage *storage, DType dtype, const Shape &shape) {
  ++storage->references;
  AnyTensor tensor;
  tensor.storage_ = storage;
  tensor.dtype_ = dtype;
  tensor.shape_ = shape;
  return tensor;
}

AnyTensor::AnyTensor(const AnyTensor &other) noexcept
    : storage_(other.storage_), dtype_(other.dtype_), shape_(other.shape_) {
  if (storage_)
    ++storage_->references;
}

AnyTensor::AnyTensor(AnyTensor &&other) noexcept
    : storage_(std::exchange(other.storage_, nullptr)), dtype_(other.dtype_), shape_(other.shape_) {
}

AnyTensor &AnyTensor::operator=(AnyTensor other) noexcept {
  std::swap(storage_, other.storage_);
  dtype_ = other.dtype_;
  shape_ = other.shape_;
  return *this;
}

AnyTensor::~AnyTensor() {
  if (!storage_ || --storage_->references > 0 || is_exiting())
    return;
  const std::shared_ptr<DeviceState> device = std::move(storage_->device);
  // C can release a tensor that it has not unmapped, and the pool must not pass that on.
  for (; storage_->mappings > 0; --storage_->mappings)
    device->queue.enqueue(nullptr, clEnqueueUnmapMemObject, storage_->region.buffer,
                          storage_->last_mapping.load());
  if (storage_->wrapped())
    delete storage_;
  else
    device->pool.put_back(storage_);
}

std::size_t AnyTensor::bytes() const { return storage_ ? storage_->region.bytes() : 0; }

cl_mem AnyTensor::buffer() const {
  const detail::Storage &storage = require_storage(*this);
  storage.device->transfers.share_with_application();
  return storage.region.buffer;
}

Layout AnyTensor::layout() const {
  const Region &region = require_storage(*this).region;
  return {region.offset, region.pitch};
}

AnyTensor AnyTensor::reshape(const Shape &shape) const {
  Storage &storage = require_storage(*this);
  if (checked_bytes(dtype_, shape) != bytes())
    reject("cannot reshape {} to {}", format::shape_text(shape_), format::shape_text(shape));
  if (storage.region.rows > 1 && (shape.size() == 0 || shape[0] != shape_[0]))
    reject("cannot change the first axis of a tensor with a row pitch");
  return TensorAccess::make(&storage, dtype_, shape);
}

void AnyTensor::read_bytes(std::span<std::byte> destination) const {
  if (needs_transfer(*this, destination))
    storage_->device->transfers.download(*storage_, destination);
  else
    storage_->device->queue.finish();
  storage_->device->faults.report(storage_->device->queue);
}

void AnyTensor::write_bytes(std::span<const std::byte> source) {
  if (needs_transfer(*this, source))
    storage_->device->transfers.upload(*storage_, source);
}

void *AnyTensor::map_bytes() const {
  Storage &storage = require_storage(*this);
  const Region &region = storage.region;
  if (region.rows > 1)
    reject("cannot map a tensor with a row pitch; use download and upload");
  DeviceState &device = *storage.device;
  device.finish();
  if (region.bytes() == 0)
    return nullptr;

  void *mapped = device.queue.map("map a tensor", region.buffer, CL_MAP_READ | CL_MAP_WRITE,
                                  region.offset, region.bytes());
  storage.last_mapping = mapped;
  ++storage.mappings;
  return mapped;
}

void AnyTensor::unmap_bytes(void *mapped) const noexcept {
  if (!mapped || !storage_ || is_exiting())
    return;
  if (storage_->device->queue.enqueue(nullptr, clEnqueueUnmapMemObject, storage_->region.buffer,
                                      mapped) == CL_SUCCESS)
    --storage_->mappings;
}

void AnyTensor::prepare_host_memory(void *start) const {
  require_storage(*this).device->transfers.prepare({static_cast<std::byte *>(start), bytes()});
}

void AnyTensor::require_dtype(DType wanted) const {
  if (storage_ && dtype_ != wanted)
    reject("the tensor holds {}, not {}", name_of(dtype_), name_of(wanted));
}

} // namespace clinker
