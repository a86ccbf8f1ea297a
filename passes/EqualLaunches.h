// Finds launches that differ only in their buffers, as those of a network's equal layers do, so
// that their code is written once.
#pragma once

#include "passes/ShareLaunches.h"

#include <map>
#include <unordered_map>

namespace clinker {

class EqualLaunches {
public:
  /// The code of an equal launch, on this one's buffers, or else what `Emit` gives.
  EmittedKernel emitted(const SharedLaunch &L, llvm::ArrayRef<const Buffer *> OnChip,
                        llvm::function_ref<EmittedKernel()> Emit);

private:
  struct Written {
    EmittedKernel Code;
    std::vector<const Buffer *> Buffers;
  };

  /// The first kernel that computes the same from buffers of the same kinds.
  const PlannedKernel *firstLike(const PlannedKernel &K);

  std::unordered_multimap<size_t, const PlannedKernel *> Distinct;
  llvm::DenseMap<const PlannedKernel *, const PlannedKernel *> Firsts;
  std::map<std::vector<uintptr_t>, Written> Known;
};

} // namespace clinker
