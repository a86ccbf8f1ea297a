#include "compiler/schedule/Cost.h"

#include "compiler/codegen/Evaluator.h"

#include "llvm/ADT/MapVector.h"

#include <cmath>

namespace clinker {

double estimated(Expr E) {
  return estimate(E, [](const Atom &) { return static_cast<double>(AssumedSize); });
}

unsigned operationsOf(const Term *T) {
  /// A load that hits the cache issues at about a quarter of the rate of arithmetic.
  constexpr unsigned LoadOperations = 4;
  switch (T->K) {
  case Term::Literal:
  case Term::Named:
  case Term::Field:
    return 0;
  case Term::Load:
    return T->From->Where == Space::Argument ? 0 : LoadOperations;
  case Term::Apply:
    return infoOf(T->F).Cost;
  default:
    return 1 + T->Guards.size();
  }
}

unsigned operationsIn(llvm::ArrayRef<const Term *> Roots,
                      llvm::function_ref<bool(const Term *)> Counts) {
  unsigned Sum = 0;
  forEachTerm(Roots, [&](const Term *T) { Sum += !Counts || Counts(T) ? operationsOf(T) : 0; });
  return Sum;
}

static double bytesOf(const Buffer *B) { return estimated(B->Count) * double(size_of(B->Type)); }

double bytesOf(const Term *Access) {
  auto Bytes = static_cast<double>(size_of(Access->Type));
  for (const Atom *Variable : Access->Free)
    Bytes *= estimated(Variable->A);
  return std::min(Bytes, bytesOf(Access->From));
}

double scatteredBytes(llvm::ArrayRef<const Term *> Accesses, Expr Axis) {
  double Sum = 0;
  for (const Term *Access : Accesses)
    if (std::optional<Expr> Stride = strideOf(Access, Axis);
        Stride != Expr(0) && Stride != Expr(1) && Stride != Expr(-1))
      Sum += bytesOf(Access);
  return Sum;
}

static llvm::SmallVector<const Nest *, 2> nestsOf(const Group &G) {
  if (G.Across)
    return {&G.Main, &*G.Across};
  return {&G.Main};
}

/// Adds up a measure of each term, times how often the nest evaluates it.
static double total(const Nest &N, llvm::function_ref<double(const Term *)> Measure) {
  double Sum = 0, Rows = estimated(N.rowCount()), Length = estimated(N.rowLength());
  forEachTerm(valuesOf(N.Stores), [&](const Term *T) {
    Sum += Measure(T) * Rows * (T->isReduction() || T->usesAny(N.Along) ? Length : 1);
  });
  return Sum;
}

Work workOf(const Group &G) {
  Work Result;
  llvm::MapVector<const Buffer *, double> Touched;
  for (const Nest *N : nestsOf(G)) {
    for (const Term *Access : accessesOf(N->Stores))
      Touched[Access->From] += bytesOf(Access);
    Result.Flops += total(*N, [](const Term *T) {
      return T->is(Fn::Fma) ? 2 : (T->K == Term::Apply && !T->is(Fn::Cast)) || T->isReduction();
    });
  }
  for (auto [Of, Bytes] : Touched)
    Result.Bytes += Of->Where == Space::Global ? std::min(Bytes, bytesOf(Of)) : 0;
  return Result;
}

/// The extra traffic of accesses that cut across whichever axis the work-items walk.
static double wastedBytes(const Nest &N) {
  /// Of each cache line that a scattered access touches, it uses about this part.
  constexpr double UsedShare = 0.25;
  if (N.Along.empty())
    return 0; // a tiled transpose turns them around
  Terms Accesses = accessesOf(N.Stores);
  double Least = HUGE_VAL;
  for (Expr Axis : llvm::concat<const Expr>(N.Rows, N.Along))
    Least = std::min(Least, scatteredBytes(Accesses, Axis));
  return Least * (1 / UsedShare - 1);
}

double timeOf(const Group &G, const TargetInfo &Target) {
  double Bytes = workOf(G).Bytes, Operations = 0;
  for (const Nest *N : nestsOf(G)) {
    Bytes += wastedBytes(*N);
    Operations += total(*N, operationsOf);
  }
  return Target.LaunchTime + Bytes / Target.BytesPerMicrosecond +
         Operations / Target.OperationsPerMicrosecond;
}

} // namespace clinker
