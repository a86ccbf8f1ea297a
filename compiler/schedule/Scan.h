// Scans. A row that a team holds in registers is scanned among the row kernel's other passes, and
// any other by a kernel of its own.
#pragma once

#include "compiler/schedule/Accumulator.h"
#include "compiler/schedule/Nest.h"

namespace clinker {

/// The running values of `X` along a row. `At` is the element's row-major place among the rows.
const Term *scanOf(Combiner How, const Term *X, Expr At);
/// Every scan in the terms, inner ones first.
Terms scansIn(llvm::ArrayRef<const Term *> Roots);

/// Scans vectors that follow each other within one work-item, and gives their total.
const Term *scanInOrder(Evaluator &E, const Accumulator &Of,
                        llvm::MutableArrayRef<const Term *> Vectors, unsigned Lanes);
/// Combines two values, of which the first may be the identity.
const Term *after(const Accumulator &Of, const Term *Before, const Term *X);

} // namespace clinker
