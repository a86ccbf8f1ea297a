#include "compiler/frontend/Counters.h"

#include "llvm/ADT/STLExtras.h"

namespace clinker::frontend {

bool mentions(Expr E, Expr Symbol) { return llvm::is_contained(E.symbols(), Symbol.atom()); }

bool Counters::occurIn(Expr E) const {
  return llvm::any_of(Open, [&](const OpenLoop &L) { return mentions(E, L.Round); });
}

bool Counters::carries(const Node *N) const {
  return llvm::any_of(Open, [&](const OpenLoop &L) { return L.Carried.contains(N); });
}

std::optional<Expr> Counters::forAllRounds(Expr Holds, Substitution &Worst) const {
  Substitution Bounded;
  for (const OpenLoop &L : Open) {
    Worst.set(L.Round, 0);
    if (L.Count)
      Bounded.set(L.Round, Expr::variable(L.Round.str(), Bounded(*L.Count)));
  }
  if (!occurIn(Holds))
    return Holds;
  if (knownNonNegative(Bounded(Holds)))
    return 0;
  Index Idle; // each holds where a loop has no round
  for (const OpenLoop &L : Open) {
    if (!mentions(Holds, L.Round))
      continue;
    auto [Slope, Rest] = divideTerms(Holds, L.Round);
    bool Rises = knownNonNegative(Slope);
    if (!L.Count || L.MayEndEarly || occurIn(*L.Count) || occurIn(Slope) ||
        mentions(Rest, L.Round) || !(Rises || knownNonNegative(-Slope)))
      return std::nullopt;
    Expr Round = Rises ? 0 : *L.Count - 1;
    Worst.set(L.Round, Round);
    Holds = Rest + Slope * Round;
    Idle.push_back(-*L.Count);
  }
  for (Expr Empty : Idle)
    Holds = max(Holds, Empty);
  return Holds;
}

bool Counters::canSettle(llvm::ArrayRef<Expr> Conditions) const {
  Substitution Worst;
  return llvm::all_of(Conditions,
                      [&](Expr Holds) { return forAllRounds(Holds, Worst).has_value(); });
}

} // namespace clinker::frontend
