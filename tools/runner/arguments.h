// From the command line to an entry point and a value for each of its inputs.
#pragma once

#include "runtime/format/tensor_file.h"
#include "tools/runner/options.h"

namespace clinker::runner {

struct Arguments {
  std::size_t entry = 0;
  /// One for each input that a caller gives, in its dtype. A host value has rank 0, and a size is
  /// an i64.
  std::vector<format::HostTensor> values;
  std::vector<std::int64_t> state_sizes; ///< of the model's variables
  std::vector<std::int64_t> sizes;       ///< the values of Entry::sizes, but for a device's facts
};

enum class MissingInputs { refuse, make_random };

Arguments gather_arguments(const format::Module &module, const Options &options,
                           MissingInputs missing);

} // namespace clinker::runner
