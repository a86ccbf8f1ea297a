// From the command line to an entry point and a value for each of its inputs.
#pragma once

#include "runtime/format/tensor_file.h"
#include "tools/runner/options.h"

namespace clinker::runner {

struct Arguments {
  std::size_t entry = 0;
  /// One for each input, in its dtype. A host value has rank 0, and a size is an i64.
  std::vector<format::HostTensor> values;
};

enum class MissingInputs { refuse, make_random };

Arguments gather_arguments(const format::Module &module, const Options &options,
                           MissingInputs missing);

} // namespace clinker::runner
