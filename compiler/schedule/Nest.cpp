#include "compiler/schedule/Nest.h"

#include "compiler/schedule/Cost.h"

namespace clinker {

Shape extentsOf(llvm::ArrayRef<Expr> Axes) {
  return llvm::to_vector<4>(llvm::map_range(Axes, extentOf));
}

Expr flatIndexOf(llvm::ArrayRef<Expr> Axes) { return flatten(Axes, extentsOf(Axes)); }
Expr Nest::rowCount() const { return product(extentsOf(Rows)); }
Expr Nest::rowLength() const { return product(extentsOf(Along)); }

bool Nest::hasSweep() const {
  return llvm::any_of(Stores, [&](const Store &S) { return sweeps(S); });
}

llvm::SmallVector<const Nest *, 2> Group::nests() const {
  if (Across)
    return {&Main, &*Across};
  if (Scatter)
    return {&Main, &Scatter->Updates};
  if (Sort)
    return {&Main, &Sort->Keys};
  return {&Main};
}

const Term *Sorting::found() {
  return make({.K = Term::Named, .Type = DType::u32, .Text = "found", .Number = 1});
}

Terms Rounds::firstValues() const {
  Terms Found{Count};
  for (const Value &Each : Values)
    if (Each.First)
      Found.push_back(Each.First);
  return Found;
}

Terms reductionsIn(llvm::ArrayRef<const Term *> Roots) {
  Terms Found;
  forEachTerm(Roots, [&](const Term *T) {
    if (T->isReduction())
      Found.push_back(T);
  });
  return Found;
}

Terms loadsOf(llvm::ArrayRef<const Term *> Roots) {
  return outermost(Roots, [](const Term *T) { return T->K == Term::Load; });
}

Terms accessesOf(llvm::ArrayRef<Store> Stores) {
  Terms Found;
  forEachTerm(valuesOf(Stores), [&](const Term *T) {
    if (T->K == Term::Load)
      Found.push_back(T);
  });
  for (const Store &S : Stores)
    if (S.To)
      Found.push_back(load(S.To, S.At));
  return Found;
}

Index reachOf(llvm::ArrayRef<Store> Stores) {
  Index Counts;
  for (const Term *Access : accessesOf(Stores))
    Counts.push_back(Access->From->Count);
  return Counts;
}

/// The smallest factor of the axis's extent that some index divides the axis by.
static std::optional<Expr> divisorOf(Expr Axis, llvm::ArrayRef<Store> Stores) {
  std::optional<Expr> Best;
  Expr Extent = extentOf(Axis);
  auto Search = [&](auto &Self, Expr E) -> void {
    if (!E.uses(Axis))
      return;
    for (const Monomial &M : E.terms())
      for (const Atom *A : M.Factors) {
        if (A->K == Atom::Quotient && A->A == Axis && divideTerms(Extent, A->B).second == 0) {
          if (!Best || estimated(A->B) < estimated(*Best))
            Best = A->B;
        } else if (A->K != Atom::Variable) {
          Self(Self, A->A);
        }
      }
  };
  for (const Store &S : Stores)
    Search(Search, S.At);
  forEachTerm(valuesOf(Stores), [&](const Term *T) {
    // A reduction's number is only for telling rows apart, and is never computed.
    if (!T->isReduction())
      Search(Search, T->At);
    for (Expr Guard : T->Guards)
      Search(Search, Guard);
  });
  return Best;
}

void splitAxes(Index &Axes, std::vector<Store> &Stores) {
  for (size_t I = 0; I < Axes.size();) {
    Expr Axis = Axes[I];
    std::optional<Expr> Divisor = divisorOf(Axis, Stores);
    Expr Count = Divisor ? divideTerms(extentOf(Axis), *Divisor).first : 1;
    if (Count == 1 || Count == 0) {
      ++I;
      continue;
    }
    Expr High = Expr::variable(Axis.atom()->Name + "h", Count);
    Expr Low = Expr::variable(Axis.atom()->Name + "l", *Divisor);
    Stores = Rewriter(Substitution(Axis, High * *Divisor + Low))(Stores);
    Axes[I] = Low;
    Axes.insert(Axes.begin() + I, High);
  }
}

} // namespace clinker
