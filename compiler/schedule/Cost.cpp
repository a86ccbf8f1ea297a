#include "compiler/schedule/Cost.h"

#include "compiler/schedule/Attention.h"
#include "compiler/schedule/Unroll.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SmallPtrSet.h"

#include <cmath>

namespace clinker {

namespace {
struct Fact {
  llvm::StringLiteral Name;
  double Assumed;
};
/// In the order of DeviceFact. No name of a user's has a dot.
constexpr Fact Facts[] = {
    {"device.compute_capability", 90}, {"device.float_lanes", 8}, {"device.warpgroup_products", 1}};
} // namespace

Expr deviceFact(format::DeviceFact Which) { return Expr::symbol(Facts[size_t(Which)].Name); }

std::optional<format::DeviceFact> factOf(const Atom &Symbol) {
  for (auto [Number, Each] : llvm::enumerate(Facts))
    if (Symbol.K == Atom::Symbol && Each.Name == Symbol.Name)
      return static_cast<format::DeviceFact>(Number);
  return std::nullopt;
}

double estimated(Expr E) {
  return estimate(E, [](const Atom &Symbol) {
    std::optional<format::DeviceFact> Which = factOf(Symbol);
    return Which ? Facts[size_t(*Which)].Assumed : AssumedSize;
  });
}

unsigned operationsOf(const Term *T) {
  switch (T->K) {
  case Term::Literal:
  case Term::Named:
  case Term::Carried:
  case Term::Field:
    return 0;
  case Term::Load:
    return T->From->Where == Space::Argument ? 0 : LoadOperations;
  case Term::Loop:
    return LoopOperations;
  case Term::Apply:
    return infoOf(T->F).Cost;
  case Term::Call:
    return T->Callee->Cost;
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

double productOperations(const TargetInfo &Target) {
  return Target.Id == format::Target::nvidia ? 0.125 : 1;
}

/// A size as it is, or as the cost model's double.
template <typename Number> static Number as(Expr Size) {
  if constexpr (std::is_same_v<Number, Expr>)
    return Size;
  else
    return estimated(Size);
}

/// How many different values the term has.
template <typename Number> static Number pointsOf(const Term *T) {
  auto Points = as<Number>(product(extentsOf(T->Over)));
  for (const Atom *Variable : T->Free)
    Points = Points * as<Number>(Variable->A);
  return Points;
}

template <typename Number> static Number bytesWithin(const Buffer *B, Number Elements) {
  using std::min;
  return min(Elements, as<Number>(B->Count)) * static_cast<int>(size_of(B->Type));
}

double bytesOf(const Term *Access) { return bytesWithin(Access->From, pointsOf<double>(Access)); }

double scatteredBytes(llvm::ArrayRef<const Term *> Accesses, Expr Axis) {

  double Sum = 0;
  for (const Term *Access : Accesses) {
    std::optional<Expr> Stride = strideOf(Access, Axis);
    // A weight's panels break a run only between vectors.
    if (!Stride && Access->Lookups.empty()) {
      Expr Lane = laneVariable(CpuLanes),
           Vector = Expr::variable("vector", ceilDiv(extentOf(Axis), CpuLanes));
      Stride = strideOf(Substitution(Axis, Vector * CpuLanes + Lane)(Access->At), Lane);
    }
    if (Stride != Expr(0) && Stride != Expr(1) && Stride != Expr(-1))
      Sum += bytesOf(Access);
  }
  return Sum;
}

static double operationsOf(const Nest &N, const TargetInfo &Target) {
  if (std::optional<Contraction> C = matchContraction(N))
    return operationsOf(*C, Target);
  double Sum = 0, Rows = estimated(N.rowCount()), Length = estimated(N.rowLength());
  if (std::optional<Attention> A = matchAttention(N)) {
    if (Target.serial() && A->hasFewQueries())
      return HUGE_VAL; // a CPU's lanes are queries
    double Scores = Rows * Length / estimated(A->Features.count());
    return Scores * estimated(A->Depth.count() + A->Features.count()) * productOperations(Target);
  }
  if (Nest Unrolled = withSiblingRows(N); Unrolled.Rows != N.Rows)
    return operationsOf(Unrolled, Target);
  llvm::SmallPtrSet<const Atom *, 2> Rounds;
  forEachTerm(valuesOf(N.Stores), [&](const Term *T) {
    if (T->K == Term::Loop)
      Rounds.insert(T->Over[0].atom());
  });
  forEachTerm(valuesOf(N.Stores), [&](const Term *T) {
    double Repeats = 1;
    for (const Atom *Variable : T->Free)
      Repeats *= Rounds.contains(Variable) ? estimated(Variable->A) : 1;
    bool Sweeps = T->isReduction() || T->usesAny(N.Along) || Repeats > 1;
    Sum += operationsOf(T) * Rows * Repeats * (Sweeps ? Length : 1);
  });
  return Sum;
}

template <typename Number> static WorkIn<Number> workIn(const Group &G) {
  WorkIn<Number> Result;
  llvm::MapVector<const Buffer *, Number> Touched;
  for (const Nest *N : G.nests()) {
    for (const Term *Access : accessesOf(N->Stores)) {
      Number &Elements = Touched.insert({Access->From, 0}).first->second;
      Elements = Elements + pointsOf<Number>(Access);
    }
    forEachTerm(valuesOf(N->Stores), [&](const Term *T) {
      if ((T->isFunction() && !T->is(Fn::Cast)) || T->isReduction())
        Result.Flops = Result.Flops + pointsOf<Number>(T) * (T->is(Fn::Fma) ? 2 : 1);
    });
  }
  for (auto [Of, Elements] : Touched)
    if (Of->Where == Space::Global)
      Result.Bytes = Result.Bytes + bytesWithin(Of, Elements);
  return Result;
}

Work workOf(const Group &G) { return workIn<double>(G); }
WorkIn<Expr> exactWorkOf(const Group &G) { return workIn<Expr>(G); }

/// The extra traffic of accesses that cut across whichever axis the work-items walk.
static double wastedBytes(const Nest &N) {
  /// Of each cache line that a scattered access touches, it uses about this part.
  constexpr double UsedShare = 0.25;
  if (N.Along.empty() || matchContraction(N) || matchAttention(N))
    return 0; // tiles turn them around
  Terms Accesses = accessesOf(N.Stores);
  double Least = HUGE_VAL;
  for (Expr Axis : llvm::concat<const Expr>(N.Rows, N.Along))
    Least = std::min(Least, scatteredBytes(Accesses, Axis));
  return Least * (1 / UsedShare - 1);
}

double timeOf(const Group &G, const TargetInfo &Target) {
  double Bytes = workOf(G).Bytes, Operations = 0;
  for (const Nest *N : G.nests()) {
    Bytes += wastedBytes(*N);
    Operations += operationsOf(*N, Target);
  }
  if (G.Repeats)
    Operations *= LoopOperations;
  return Target.LaunchTime + Bytes / Target.BytesPerMicrosecond +
         Operations / Target.OperationsPerMicrosecond;
}

} // namespace clinker
