// Puts the pieces of a target's OpenCL C together.
#pragma once

#include "runtime/format/module.h"

namespace clinker::format {

/// A program of some kernels, given by their positions in Code::kernels.
std::string program_text(const Code &code, std::span<const std::uint32_t> kernels);

/// A program of all the kernels: the text of NAME.TARGET.cl.
std::string program_text(const Code &code);

} // namespace clinker::format
