// Whether two runs of a model agree, where they may round differently.
#pragma once

#include "runtime/format/tensor_file.h"

namespace clinker::format {

/// Far above what another order of a sum changes, and far below a wrong element.
double tolerance_of(DType dtype);

struct Difference {
  std::size_t count = 0; ///< of elements
  std::size_t first = 0; ///< a flat position
};

/// The tensors have one dtype and shape. The tolerance is relative, and only for finite floats.
Difference difference_of(const HostTensor &got, const HostTensor &wanted, double tolerance);

/// Whether it has floats, and not one that is finite.
bool has_nothing_finite(const HostTensor &tensor);

} // namespace clinker::format
