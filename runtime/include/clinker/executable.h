// A compiled model on a device, with calls that are checked at run time. A stub wraps one in a
// typed API.
#pragma once

#include "device.h"

#include <cstring>
#include <functional>

namespace clinker {

namespace detail {
class Instance;
class ModelState;
} // namespace detail

/// One argument of a call: a tensor, which it does not own, or a host value.
struct Input {
  const AnyTensor *tensor = nullptr;
  DType dtype = DType::f32; ///< of a host value; a `size` parameter takes an i64
  std::uint64_t bits = 0;   ///< a host value's bytes, then zeros

  static Input of(const AnyTensor &tensor) { return {&tensor, tensor.dtype(), 0}; }
  static Input of(DType dtype, const void *value) {
    Input input{nullptr, dtype, 0};
    std::memcpy(&input.bits, value, size_of(dtype));
    return input;
  }
  template <typename T> static Input scalar(T value) { return of(dtype_of<T>, &value); }
};

struct Profile {
  struct Launch {
    std::string kernel;
    double microseconds = 0; ///< on the device; 0 unless its queue has profiling enabled
    std::uint64_t start_nanoseconds = 0; ///< likewise, by the device's clock
    std::size_t position = 0;            ///< in the module's plan
  };
  std::string target;
  std::vector<Launch> launches;
};

/// How a model's state begins.
struct InitialState {
  std::span<const std::int64_t> sizes = {}; ///< those in the types of its variables
  std::uint64_t seed = 0;
};

/// Which tensors a checkpoint must have to be loaded.
enum class Match {
  all,  ///< one for each variable, and no other
  some, ///< at least one; the other variables and the random stream stay as they are
};

class Executable {
public:
  /// `module` must stay unchanged while `owner` lives or, with no owner, for good. Executables of
  /// the same bytes on one device share constants and programs.
  Executable(const Device &device, std::span<const std::byte> module,
             std::shared_ptr<const void> owner = nullptr, InitialState initial = {});
  Executable(Executable &&) noexcept = default;
  Executable &operator=(Executable &&) noexcept = default;

  /// Checks the arguments of an entry point, enqueues its kernels and returns. A null output gets
  /// pooled memory. Calls from several threads take turns.
  void call(std::size_t entry, std::span<const Input> inputs, std::span<AnyTensor *const> outputs);

  /// Makes a call, waits for it, and says what it launched.
  Profile profile(std::size_t entry, std::span<const Input> inputs,
                  std::span<AnyTensor *const> outputs);

  /// Gives the variables their initial values, and starts the random stream of a seed.
  void reset(std::uint64_t seed);
  /// These two enqueue a copy, so that no tensor of the caller's is ever a variable's memory.
  AnyTensor get(std::size_t variable) const;
  void set(std::size_t variable, const AnyTensor &value);
  /// Waits, reports the faults of earlier calls, and then replaces a .safetensors file atomically.
  void save(const std::string &path) const;
  /// Waits. A file that does not fit changes nothing.
  void load(const std::string &path, Match match = Match::all);

private:
  /// Takes its turn among the calls.
  void with_state(const std::function<void(detail::ModelState &)> &use) const;
  detail::Instance &instance() const;
  std::shared_ptr<detail::Instance> instance_;
};

} // namespace clinker
