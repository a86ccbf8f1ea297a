// Builds OpenCL C, or takes the result from the program cache.
#pragma once

#include "runtime/hardware.h"

namespace clinker::detail {

/// The driver does not take wgmma, so the launches must be planned without it.
struct WarpgroupsRefused : std::exception {};

cl::Program build_program(const cl::Context &context, const Hardware &hardware,
                          const std::string &source);

} // namespace clinker::detail
