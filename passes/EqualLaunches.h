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

  /// A kernel's nodes and buffers, in an order that does not depend on the source's.
  struct Form {
    explicit Form(const PlannedKernel &K);
    bool isLike(const Form &Other) const;

    const PlannedKernel *Of;
    std::vector<const Node *> Nodes;
    std::vector<size_t> Links; ///< the numbers of their operands
    std::vector<const Buffer *> Buffers;
    size_t Hash = 0, Class = 0;
  };

  const Form &formOf(const PlannedKernel &K);

  std::unordered_map<const PlannedKernel *, Form> Forms;
  std::unordered_multimap<size_t, const Form *> Distinct;
  std::map<std::vector<size_t>, Written> Known;
};

} // namespace clinker
