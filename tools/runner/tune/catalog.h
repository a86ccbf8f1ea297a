// Which launches each candidate makes, for one entry, target, device and set of sizes.
#pragma once

#include "tools/runner/tune/board.h"

namespace clinker::runner {

class Catalog {
public:
  /// Equal layers are one kernel.
  struct Kernel {
    std::size_t input = 0;  ///< its selector, among the entry's inputs
    std::size_t symbol = 0; ///< and among its symbols
    std::vector<std::size_t> candidates = {};
    std::vector<std::size_t> launches = {}; ///< of all its plans, rising
  };

  Catalog(const Tuning &tuning, const format::DeviceFacts &facts);

  const Kernel &kernel_of(std::size_t candidate) const;
  /// The selector's value for a candidate, or for Board::none.
  std::int64_t selection(std::size_t candidate) const;
  /// The candidates whose launches differ here from the default's and from each other's.
  std::vector<std::size_t> distinct(const Kernel &kernel) const;
  /// Those of Code::kernels that the candidate launches and the default model does not.
  std::vector<std::uint32_t> new_code(std::size_t candidate) const;
  std::vector<std::size_t> scratch_bytes() const;
  /// The candidate as a line of the tuning file, but for the device.
  format::TunedKernel entry_for(std::size_t candidate) const;

  const std::size_t code; ///< in Module::code
  std::vector<Kernel> kernels;

private:
  void find_launches();
  std::vector<std::int64_t> sizes_with(std::size_t candidate) const;
  std::vector<std::int64_t> fingerprint(const Kernel &kernel, std::size_t candidate) const;

  const std::vector<format::TunedKernel> &list_;
  const format::Entry &entry_;
  const format::Plan &plan_;
  format::DeviceFacts facts_;
  std::vector<std::int64_t> symbols_;
};

} // namespace clinker::runner
