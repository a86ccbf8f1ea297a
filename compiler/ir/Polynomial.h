// What an Expr points at. Only the files that implement or parse an Expr include this.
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
/// What an operator has given for each pair of operands. Schedules ask for the same few again and
/// again.
template <typename Result> class Memo {
public:
  template <typename Function> Result of(Expr A, Expr B, Function Compute) {
    if (auto Found = Known.find({A.pointer(), B.pointer()}); Found != Known.end())
      return Found->second;
    Result Value = Compute();
    Known.try_emplace({A.pointer(), B.pointer()}, Value);
    return Value;
  }

private:
  llvm::DenseMap<std::pair<const Polynomial *, const Polynomial *>, Result> Known;
};

/// The atom as it is given, with no simplification.
Expr internAtom(Atom::Kind K, llvm::StringRef Name, Expr A, Expr B);

} // namespace clinker
