// Builds OpenCL C, or takes the result from the program cache.
#pragma once

#include "runtime/hardware.h"

namespace clinker::detail {

cl::Program build_program(const cl::Context &context, const Hardware &hardware,
                          const std::string &source);

} // namespace clinker::detail
