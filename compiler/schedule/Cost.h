// The cost model. It only compares plans, so it needs the right proportions and no more.
#pragma once

#include "compiler/codegen/Target.h"
#include "compiler/schedule/Nest.h"

namespace clinker {

/// What the cost model takes a run-time size to be.
inline constexpr int64_t AssumedSize = 1024;
double estimated(Expr E);

/// A symbol for a fact of the device. The cost model takes it to be a recent one's.
Expr deviceFact(format::DeviceFact Fact);
std::optional<format::DeviceFact> factOf(const Atom &Symbol);

/// A load that hits the cache issues at about a quarter of the rate of arithmetic.
inline constexpr unsigned LoadOperations = 4;
/// The most rows of a stencil that one work-item does.
inline constexpr int64_t StencilRows = 4;
/// What a loop is taken to cost for one element: enough that nothing repeats or unrolls it.
inline constexpr unsigned LoopOperations = 1 << 14;

/// About how many instructions one evaluation of the term takes, without its operands.
unsigned operationsOf(const Term *T);
/// Likewise for all the distinct terms that `Counts` accepts, at any depth.
unsigned operationsIn(llvm::ArrayRef<const Term *> Roots,
                      llvm::function_ref<bool(const Term *)> Counts = {});
/// What one step of a tiled product costs, in instructions; tensor cores do many in one.
double productOperations(const TargetInfo &Target);
/// The bytes that an access touches, each counted once.
double bytesOf(const Term *Access);
/// The bytes of the accesses that do not move by 0 or 1 along the axis.
double scatteredBytes(llvm::ArrayRef<const Term *> Accesses, Expr Axis);

template <typename Number> struct WorkIn {
  Number Bytes = 0; ///< to and from memory, if nothing is read twice
  Number Flops = 0;
};
using Work = WorkIn<double>;
Work workOf(const Group &G);
/// The same at any sizes.
WorkIn<Expr> exactWorkOf(const Group &G);
/// In microseconds.
double timeOf(const Group &G, const TargetInfo &Target);

} // namespace clinker
