// Rewrites a nest with a short axis written out, so that the copies share what they have in common.
#pragma once

#include "compiler/codegen/Target.h"
#include "compiler/schedule/Nest.h"

namespace clinker {

/// The longest axis that is interleaved in memory, such as a pixel's channels.
inline constexpr int64_t LongestInterleave = 4;

/// The stores at the first `Copies` points of an axis, after `First`.
std::vector<Store> copiesAlong(llvm::ArrayRef<Store> Stores, Expr Axis, int64_t Copies,
                               Expr First = 0);

/// Writes out the channels of a pointwise nest, where they are not all treated alike.
/// Says how many stores each has become.
int64_t unrollChannels(Nest &N, const TargetInfo &Target);

/// Writes out a short axis of the rows, whose reductions have much of their work in common.
Nest withSiblingRows(Nest N);

/// The pointwise nest that does the same, if the reductions run over small overlapping windows.
std::optional<Nest> withWindowsUnrolled(const Nest &N);
/// Whether neighbouring rows read some of the same elements, at other places along them.
bool slides(const Nest &N);

} // namespace clinker
