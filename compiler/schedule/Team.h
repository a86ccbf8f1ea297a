// The work-items of a group that share a row, and how they combine what each has found.
#pragma once

#include "compiler/schedule/Accumulator.h"

namespace clinker {

struct Team {
  Expr Size;   ///< a power of two
  Expr Stride; ///< between the members' positions in the group
  Expr Member; ///< this work-item's number in its team
};

struct PartialResult {
  Accumulator Of;
  State Value;
};

/// Gives each member its team's combined states, with the same bits. Every work-item of the group
/// must come here. `Last` says that the kernel has no further use for local memory.
void combineAcross(Evaluator &E, const Team &T, llvm::MutableArrayRef<PartialResult> Parts,
                   bool Last);

/// The combination of the values of the members before this one, and that of all members.
struct Prefix {
  const Term *Before, *All;
};
/// For each of the values. Every work-item of the group must come here.
std::vector<Prefix> prefixesAcross(Evaluator &E, const Team &T, const Accumulator &Of,
                                   llvm::ArrayRef<const Term *> Values);

} // namespace clinker
