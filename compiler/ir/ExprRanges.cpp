// Reasoning about the ranges of expressions, and the operators that simplify by it. A remainder is
// a - d * (a // d) and a maximum is b + max(a - b, 0), so that reshapes and slices cancel by plain
// polynomial arithmetic.

#include "compiler/ir/Polynomial.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <numeric>

namespace clinker {
namespace {

/// Proves E >= 0 by replacing one atom at a time with a bound on it.
class Prover {
public:
  bool prove(Expr E) {
    if (E.overflowed() || Steps++ > MostSteps)
      return false;
    if (llvm::all_of(E.terms(), plainlyNonNegative))
      return true;
    const Atom *A = newestBoundedAtom(E);
    if (!A)
      return false;
    auto [Factor, Rest] = divideTerms(E, Expr::of(A));
    if (divideTerms(Factor, Expr::of(A)).first != 0)
      return false;
    // E is linear in the atom, so it is least at one end of the atom's range.
    bool Rises = knownNonNegative(Factor), Falls = !Rises && knownNonNegative(-Factor);
    if (A->K == Atom::Variable)
      return (Falls || prove(Rest)) && (Rises || prove(Rest + Factor * (A->A - 1)));
    if (A->K == Atom::Positive)
      return Rises ? prove(Rest + Factor * A->A) || prove(Rest)
                   : prove(Rest + Factor * A->A) && prove(Rest);
    if (!Rises && !Falls)
      return false;
    // A run-time divisor of 0 gives a quotient of 0, which the bounds below do not cover. Within an
    // index the divisor is the extent of something that exists, so it is positive.
    if (A->Variables.empty() && !knownAtLeast(A->B, 1) && !prove(Rest))
      return false;
    // d * (a // d) lies in [a - d + 1, a]. Scaling by d keeps integers: E >= 0 iff d * E + d > 0.
    Expr Bound = Rises ? A->A - A->B + 1 : A->A;
    auto [Times, Left] = divideTerms(Factor, A->B);
    if (Left == 0 ? prove(Rest + Times * Bound) : prove((Rest + 1) * A->B - 1 + Factor * Bound))
      return true;
    if (Rises)
      return knownNonNegative(A->A) && prove(Rest);
    return proveByLargestQuotient(*A, Factor, Rest);
  }

private:
  /// Enough for views of views at rank 8; it bounds the time that a hopeless proof takes.
  static constexpr unsigned MostSteps = 200;

  static bool plainlyNonNegative(const Monomial &M) {
    return M.Coefficient > 0 && llvm::all_of(M.Factors, [](const Atom *A) {
             return A->K != Atom::Quotient || knownNonNegative(A->A);
           });
  }

  /// An atom is newer than all that it is made of, so this order never brings one back.
  static const Atom *newestBoundedAtom(Expr E) {
    const Atom *Newest = nullptr;
    auto Rank = [](const Atom *A) { return std::pair(!A->Variables.empty(), A->Id); };
    for (const Monomial &M : E.terms())
      for (const Atom *A : M.Factors)
        if (A->K != Atom::Symbol && A->K != Atom::Alias && (!Newest || Rank(A) > Rank(Newest)))
          Newest = A;
    return Newest;
  }

  /// For a quotient of a sum of variables, tries its value with each of them at its last.
  bool proveByLargestQuotient(const Atom &Quotient, Expr Factor, Expr Rest) {
    if (Quotient.Variables.empty())
      return false;
    Substitution Last;
    for (const Atom *V : Quotient.Variables)
      Last.set(Expr::of(V), V->A - 1);
    Expr Largest = Last(Quotient.A);
    return knownAtLeast(Largest, Quotient.A) &&
           prove(Rest + Factor * floorDiv(Largest, Quotient.B));
  }

  unsigned Steps = 0;
};

bool within(Expr E, Expr Extent) { return knownNonNegative(E) && knownAtLeast(Extent - 1, E); }

/// The largest monomial that divides this one and each term of the other.
Expr commonFactor(Monomial Common, Expr Other) {
  for (const Monomial &M : Other.terms()) {
    Monomial Both{std::gcd(Common.Coefficient, M.Coefficient), {}};
    std::ranges::set_intersection(Common.Factors, M.Factors, std::back_inserter(Both.Factors),
                                  [](const Atom *X, const Atom *Y) { return X->Id < Y->Id; });
    Common = Both;
  }
  return Expr::of(Common);
}

/// Factors of the divisor that some terms have too: monomials, and strides such as a padded width.
llvm::SmallVector<Expr, 8> commonFactors(Expr Sum, Expr Divisor) {
  llvm::SmallVector<Expr, 8> Found;
  for (const Monomial &M : Sum.terms())
    Found.push_back(commonFactor(M, Divisor));
  if (Divisor.terms().size() > 1)
    for (const Atom *Variable : Sum.variables())
      if (Expr Stride = divideTerms(Sum, Expr::of(Variable)).first;
          Stride.terms().size() > 1 && Stride.variables().empty() &&
          divideTerms(Divisor, Stride).second == 0)
        Found.push_back(Stride);
  return Found;
}

/// Divides what is left once whole multiples of the divisor are out.
Expr divideRest(Expr Rest, Expr Divisor) {
  if (within(Rest, Divisor))
    return 0;
  if (within(Rest + Divisor, Divisor))
    return -1;
  // (g * q + r) // (g * d) is q // d where r is in [0, g).
  for (Expr Common : commonFactors(Rest, Divisor)) {
    if (Common == 1)
      continue;
    auto [Whole, Small] = divideTerms(Rest, Common);
    if (int64_t Step = Common.constant().value_or(0)) {
      int64_t Carry = llvm::divideFloorSigned(Small.constantTerm(), Step);
      Whole = Whole + Carry;
      Small = Small - Carry * Step;
    }
    if (within(Small, Common))
      return floorDiv(Whole, divideTerms(Divisor, Common).first);
  }
  // (a // b + r) // d is (a + r * b) // (b * d).
  for (const Monomial &M : Rest.terms())
    if (const Atom *Inner = Expr::of(M).atom(); Inner && Inner->K == Atom::Quotient)
      if (Expr Others = Rest - Expr::of(M);
          Others.constant() && (!Inner->Variables.empty() || Inner->B.constant()))
        return floorDiv(Inner->A + Others * Inner->B, Inner->B * Divisor);
  return internAtom(Atom::Quotient, "", Rest, Divisor);
}

} // namespace

bool knownNonNegative(Expr E) {
  std::optional<bool> &Known = E.pointer()->NonNegative;
  if (!Known) {
    Known = false; // a proof that comes back to its own claim fails
    Known = Prover().prove(E);
  }
  return *Known;
}

Expr floorDiv(Expr A, Expr Divisor) {
  if (A == 0 || Divisor == 1)
    return A;
  if (Divisor.terms().empty())
    return Divisor;
  std::optional<int64_t> Fixed = Divisor.constant();
  if (Fixed == INT64_MIN)
    return -Divisor; // which overflows
  if (Fixed && *Fixed < 0)
    return floorDiv(-A, -Divisor);
  auto [Whole, Rest] = divideTerms(A, Divisor);
  if (Fixed) {
    int64_t Carry = llvm::divideFloorSigned(Rest.constantTerm(), *Fixed);
    Whole = Whole + Carry;
    Rest = Rest - Carry * Divisor;
  } else if (Rest != 0 && A.variables().empty()) {
    return internAtom(Atom::Quotient, "", A, Divisor);
  }
  static Memo<Expr> Rests;
  return Rest == 0 ? Whole : Whole + Rests.of(Rest, Divisor, [&, Rest = Rest] {
    return divideRest(Rest, Divisor);
  });
}

Expr ceilDiv(Expr A, Expr Divisor) { return floorDiv(A + Divisor - 1, Divisor); }
Expr mod(Expr A, Expr Divisor) { return A - Divisor * floorDiv(A, Divisor); }

Expr max(Expr A, Expr B) {
  Expr Excess = A - B;
  if (knownNonNegative(Excess))
    return A;
  if (knownNonNegative(-Excess))
    return B;
  // Of the two ways to write it, take the one whose first term is positive.
  if (Excess.terms().empty() || Excess.terms()[0].Coefficient < 0) {
    Excess = -Excess;
    B = A;
  }
  // max(max(a, 0) - c, 0) is max(a - c, 0) for c >= 0.
  int64_t Constant = Excess.constantTerm();
  if (const Atom *Inner = (Excess - Constant).atom(); Inner && Inner->K == Atom::Positive)
    Excess = Inner->A + Constant;
  return B + internAtom(Atom::Positive, "", Excess, 0);
}

Expr min(Expr A, Expr B) { return A + B - max(A, B); }
Expr atLeast(Expr A, Expr B) { return max(A - B + 1, 0) - max(A - B, 0); }

} // namespace clinker
