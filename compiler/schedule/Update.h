// An update is a store of the elements that are written, into the buffer that holds the others. So
// any schedule can make it, in the kernel that computes them.
#pragma once

#include "compiler/schedule/Nest.h"
#include "compiler/schedule/TermLowering.h"

namespace clinker {

/// The node whose elements the root stores.
inline const Node *storedPart(const Root &R) {
  return R.Value->Kind == Op::Update ? R.Value->Operands[1] : R.Value;
}

/// `S` stores an element of that part at its row-major offset. This moves it to its place.
Store placedInBase(TermLowering &Values, const Root &R, Store S);

/// Whether it is an update whose elements may meet, so that they are written in their order.
bool isOrderedUpdate(const Node &N);
llvm::Expected<Scattering> lowerOrderedUpdate(TermLowering &Values, llvm::ArrayRef<Root> Roots);

/// Refuses a kernel whose updates would disturb each other, or what it reads.
llvm::Error checkUpdates(const Group &G, llvm::ArrayRef<Root> Roots,
                         llvm::function_ref<const Buffer *(const Node *)> Stored);

} // namespace clinker
