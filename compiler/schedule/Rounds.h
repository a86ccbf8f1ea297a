// Loops inside a kernel. One whose elements need only their own earlier values is a term, which
// any schedule evaluates. One that also reduces rows, or records each round, is a kernel of its
// own.
#pragma once

#include "compiler/schedule/Nest.h"

namespace clinker {

/// Whether the result is one that its loop's own kernel gives, and not a term.
bool needsOwnKernel(const Node &Result);

/// Whether the body only writes a part of that carried value, which it never reads.
bool isRecord(const Node &Loop, unsigned Carried);

/// The results of one loop, in the sets that are computed together.
std::vector<llvm::SmallVector<const Node *, 4>> resultGroups(llvm::ArrayRef<const Node *> Results);

/// Why the host must repeat the loop's launches; nothing if kernels can run it themselves.
std::optional<std::string> whyOnHost(const Node &Loop, llvm::ArrayRef<const Node *> Results);

/// The kernel whose roots are results for which `needsOwnKernel` holds.
llvm::Expected<Group> lowerRounds(llvm::ArrayRef<Root> Roots,
                                  llvm::function_ref<const Buffer *(const Node *)> Stored);

} // namespace clinker
