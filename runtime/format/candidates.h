// What the compiler hands the runner to tune: a module that holds each kernel's candidate plans
// beside its default. An entry has a `size` parameter for each such kernel, its selector, which is
// 0 for the default and otherwise counts that kernel's candidates for the target from 1.
#pragma once

#include "runtime/format/tuning_file.h"

namespace clinker::format {

/// A selector's name is this and the kernel's key. No size of a model's can be spelled so.
inline constexpr std::string_view selector_prefix = "tuned:";

/// The inputs that the graph declares. Any selectors follow them.
std::span<const Parameter> declared_inputs(const Entry &entry);
/// Adds a parameter for each selector among the entry's symbols.
void add_selectors(Entry &entry);

struct Candidates {
  std::vector<DType> coarsest; ///< by entry: the least precise float that it computes
  /// They have no device, and their sizes are only names.
  std::vector<TunedKernel> list;
};

/// The description is the module's last constant.
void attach_candidates(Module &module, const Candidates &candidates);
/// Throws format::Error for any other module.
Candidates candidates_of(const Module &module);

} // namespace clinker::format
