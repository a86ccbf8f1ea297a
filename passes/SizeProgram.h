// Writes size expressions into an entry's straight-line program, for the host to evaluate.
#pragma once

#include "compiler/ir/IndexMap.h"
#include "runtime/format/module.h"

#include <map>

namespace clinker {

class SizeProgram {
public:
  explicit SizeProgram(format::Entry &Into) : Into(Into) {}

  format::SizeId of(Expr E);
  format::SizeId largest(llvm::ArrayRef<Expr> Sizes);
  /// Positive where all guards hold.
  format::SizeId allHold(llvm::ArrayRef<Expr> Guards);
  format::SizeId step(format::SizeOp Op, int64_t A, int64_t B = 0);

private:
  format::SizeId of(const Atom &A);

  format::Entry &Into;
  std::map<std::tuple<format::SizeOp, int64_t, int64_t>, format::SizeId> Steps;
  llvm::DenseMap<const Polynomial *, format::SizeId> Known;
};

} // namespace clinker
