// What the runtime throws.
#pragma once

#include <stdexcept>
#include <string>

namespace clinker {

/// The values are those of clinker_status in the C API.
enum class ErrorKind {
  invalid_argument = 1, ///< a wrong dtype, shape, size or tensor; nothing was enqueued
  no_device,            ///< no OpenCL driver, or no device that matches
  unsupported,          ///< the device cannot run this model
  out_of_memory,
  fault,      ///< an earlier call met a bad value, such as an index out of range
  bad_module, ///< the model's data is corrupt, or from another version of Clinker
  driver,     ///< an OpenCL call failed
};

class Error : public std::runtime_error {
public:
  Error(ErrorKind kind, const std::string &message) : std::runtime_error(message), kind_(kind) {}
  ErrorKind kind() const noexcept { return kind_; }

private:
  ErrorKind kind_;
};

} // namespace clinker
