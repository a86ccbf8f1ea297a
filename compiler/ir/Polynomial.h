// What an Expr points at. Only the files that implement Expr.h include this.
#pragma once

#include "compiler/ir/Expr.h"

namespace clinker {

struct Polynomial {
  llvm::SmallVector<Monomial, 1> Terms = {};
  llvm::SmallVector<const Atom *, 2> Variables = {};
  bool Overflowed = false;
  mutable std::optional<bool> NonNegative = {}; ///< what knownNonNegative found
};

/// The sum of the terms, which may be in any order and repeat.
Expr intern(llvm::SmallVector<Monomial, 8> Terms, bool Overflowed = false);
/// The atom as it is given, with no simplification.
Expr internAtom(Atom::Kind K, llvm::StringRef Name, Expr A, Expr B);

} // namespace clinker
