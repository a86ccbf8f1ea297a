#include "compiler/ir/MapInverse.h"

#include "llvm/ADT/STLExtras.h"

#include <numeric>

namespace clinker {
namespace {

Expr extentOf(Expr Variable) { return Variable.atom()->A; }

double likelyExtent(Expr Variable) {
  /// A size that is left to run time is a batch's or an image's, and longer than a window.
  constexpr double RunTimeSize = 1024;
  return estimate(extentOf(Variable), [](const Atom &) { return RunTimeSize; });
}

Expr partsOf(Expr Count, Expr Length) {
  auto [Whole, Left] = divideTerms(Count, Length);
  return Left == 0 ? Whole : ceilDiv(Count, Length);
}

/// The expression takes only every so-manyth value.
int64_t commonStep(Expr E) {
  int64_t Step = 0;
  for (const Monomial &M : (E - E.constantTerm()).terms())
    Step = std::gcd(Step, M.Coefficient);
  return Step;
}

/// An expression as Sign * Stride * Variable + Rest.
struct Linear {
  Expr Variable, Sign, Stride, Rest;
};

/// Eliminates one variable for each axis of the source. Those that are left over are summed.
class Solver {
public:
  Solver(const IndexMap &Map, const Shape &Sizes) : Results(Map.Results), Axes(axesOf(Sizes)) {
    Found.At = Axes;
    Found.Conditions = Map.Guards;
    llvm::copy_if(Axes, std::back_inserter(Found.Summed), std::mem_fn(&Expr::atom));
  }

  MapInverse run(const Shape &Source) {
    for (auto [Result, Position, Size] : llvm::zip_equal(Results, axesOf(Source), Source))
      solveAxis(Result, Position, Size);
    return std::move(Found);
  }

private:
  /// `Result` is one of `Results`, and so follows each replacement.
  void solveAxis(Expr &Result, Expr Position, Expr Size) {
    int64_t Offset = Result.constantTerm();
    if (const Atom *A = (Result - Offset).atom(); A && isExactQuotient(*A))
      return solve(A->A, (keep(Position, Size) - Offset) * A->B);
    for (const Monomial &M : Result.terms())
      for (const Atom *A : M.Factors)
        removeQuotient(*A, Result);
    if (int64_t Step = commonStep(Result); Step > 1) {
      Expr Phase = mod(Result.constantTerm(), Step);
      Found.Reached.push_back(-mod(Position - Phase, Step));
      Result = floorDiv(Result, Step);
      Position = floorDiv(Position, Step);
      Size = partsOf(Size, Step);
    }
    if (!solveByPhase(Result, Position, Size))
      solve(Result, keep(Position, Size));
  }

  /// A strided update reads its source only where the division leaves nothing over.
  bool isExactQuotient(const Atom &A) const {
    return A.K == Atom::Quotient && llvm::is_contained(Found.Conditions, -mod(A.A, A.B));
  }

  Expr fresh(Expr Extent) { return Expr::variable("u" + std::to_string(Made++), Extent); }

  Expr summed(Expr Extent) {
    Expr Variable = fresh(Extent);
    return Variable.atom() ? Found.Summed.emplace_back(Variable) : Variable;
  }

  Expr keep(Expr Value, Expr Extent) {
    if (Extent == 1)
      return 0;
    Found.KeptValues.push_back(Value);
    return Found.Kept.emplace_back(fresh(Extent));
  }

  void replace(Expr Variable, Expr Value) {
    if (!llvm::is_contained(Axes, Variable))
      Found.Conditions.append({Value, extentOf(Variable) - 1 - Value});
    llvm::erase(Found.Summed, Variable);
    Substitution Replaced(Variable, Value);
    for (Expr &E : llvm::concat<Expr>(Results, Found.At, Found.Conditions))
      E = Replaced(E);
  }

  /// The ways to read E as linear in a variable that is still free, the shortest variable first.
  llvm::SmallVector<Linear, 2> linearForms(Expr E) const {
    llvm::SmallVector<Linear, 2> Forms;
    for (Expr Variable : Found.Summed) {
      auto [Factor, Rest] = divideTerms(E, Variable);
      Expr Sign = knownNonNegative(Factor) ? 1 : -1;
      if (Factor != 0 && Factor.variables().empty() && !Rest.uses(Variable) &&
          knownNonNegative(Sign * Factor))
        Forms.push_back({Variable, Sign, Sign * Factor, Rest});
    }
    llvm::sort(Forms, [](const Linear &A, const Linear &B) {
      return std::pair(likelyExtent(A.Variable), B.Variable.str()) <
             std::pair(likelyExtent(B.Variable), A.Variable.str());
    });
    return Forms;
  }

  /// Replaces the variable of a form of stride 1, so that the form modulo `Period` is `Phase`.
  void split(const Linear &Form, Expr Period, Expr Phase) {
    Expr Extent = extentOf(Form.Variable), First = Form.Sign == 1 ? 0 : Extent - 1;
    Expr Shift = mod(Form.Rest - First, Period);
    Expr Turn = summed(knownAtLeast(Period, Extent + Shift) ? 1 : partsOf(Extent + Shift, Period));
    replace(Form.Variable, First + Form.Sign * (Turn * Period + Phase - Shift));
  }

  /// A repeat, a tile and a strided update divide a variable. Its two digits are linear.
  void removeQuotient(const Atom &A, Expr Result) {
    if (A.K != Atom::Quotient || A.Variables.size() != 1 || !Result.uses(Expr::of(A.Variables[0])))
      return;
    auto Forms = linearForms(A.A);
    if (Forms.empty() || Forms[0].Stride != 1)
      return;
    split(Forms[0], A.B, isExactQuotient(A) ? 0 : summed(A.B));
  }

  /// For stride * place + offset, a position modulo the stride says which offsets can reach it. So
  /// a strided window sums over only those, and a group of channels over nothing.
  bool solveByPhase(const Expr &Result, Expr Position, Expr Size) {
    auto Forms = linearForms(Result);
    if (Forms.size() != 2 || Result.variables().size() != 2)
      return false;
    Linear Offset = Forms[0], Place = Forms[1];
    if (Place.Stride == 1 && knownAtLeast(Offset.Stride, extentOf(Place.Variable)))
      std::swap(Offset, Place);
    Offset.Rest = Substitution(Place.Variable, Expr(0))(Offset.Rest);
    Expr Stride = Place.Stride;
    if (Offset.Stride != 1 || Stride == 1 || !Offset.Rest.variables().empty())
      return false;
    Expr Turn = keep(floorDiv(Position, Stride), partsOf(Size, Stride));
    Expr Phase = keep(mod(Position, Stride), Stride);
    split(Offset, Stride, Phase);
    solve(floorDiv(Result - Phase, Stride), Turn);
    return true;
  }

  void solve(Expr E, Expr Value) {
    auto Forms = linearForms(E);
    if (Forms.empty()) {
      Found.Solved &= llvm::none_of(Found.Summed, [&](Expr Free) { return E.uses(Free); });
      Found.Conditions.append({E - Value, Value - E});
      return;
    }
    const Linear &Longest = Forms.back();
    Expr Distance = (Value - Longest.Rest) * Longest.Sign;
    Found.Conditions.push_back(-mod(Distance, Longest.Stride));
    replace(Longest.Variable, floorDiv(Distance, Longest.Stride));
  }

  Index Results, Axes;
  MapInverse Found;
  unsigned Made = 0;
};

} // namespace

MapInverse invert(const IndexMap &Map, const Shape &Sizes, const Shape &Source) {
  return Solver(Map, Sizes).run(Source);
}

} // namespace clinker
