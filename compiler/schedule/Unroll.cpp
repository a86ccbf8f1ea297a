#include "compiler/schedule/Unroll.h"

#include "compiler/schedule/Accumulator.h"
#include "compiler/schedule/Cost.h"

namespace clinker {
namespace {

/// Drivers still compile this many operations for one element quickly.
constexpr int64_t MostOperations = 800;
/// The most elements of a window: 7 x 7 pixels, or a short filter's taps.
constexpr int64_t LargestWindow = 64;

int64_t fixedExtent(Expr Axis) { return extentOf(Axis).constant().value_or(INT64_MAX); }

bool isShort(Expr Axis, llvm::ArrayRef<Store> Stores) {
  return fixedExtent(Axis) <= LongestInterleave &&
         fixedExtent(Axis) * operationsIn(valuesOf(Stores)) <= MostOperations;
}

void unroll(Nest &N, Expr Axis) {
  N.Stores = copiesAlong(N.Stores, Axis, fixedExtent(Axis));
  llvm::erase(N.Rows, Axis);
}

/// Whether lanes that ran on through the channels of several pixels would not all do the same.
bool differsByChannel(const Nest &N, Expr Pixel, Expr Channel) {
  bool Differs = false;
  forEachTerm(valuesOf(N.Stores), [&](const Term *T) {
    Differs |= llvm::any_of(T->Guards, [&](Expr Guard) { return Guard.uses(Channel); });
    if (T->K != Term::Load)
      return;
    int64_t Step = fixedStrideOf(T, Pixel);
    Differs |= Step > 0 && Step <= LongestInterleave &&
               (strideOf(T, Channel) != Expr(1) || Step != fixedExtent(Channel));
  });
  return Differs;
}

} // namespace

std::vector<Store> copiesAlong(llvm::ArrayRef<Store> Stores, Expr Axis, int64_t Copies,
                               Expr First) {
  std::vector<Store> All;
  for (int64_t Copy = 0; Copy < Copies; ++Copy)
    llvm::append_range(All, Rewriter(Substitution(Axis, First + Copy))(Stores));
  return All;
}

int64_t unrollChannels(Nest &N, const TargetInfo &Target) {
  constexpr int64_t MostCopies = 8;
  int64_t Copies = 1;
  while (N.Rows.size() > 1 && isShort(N.Rows.back(), N.Stores)) {
    Expr Channel = N.Rows.back(), Pixel = N.Rows.end()[-2];
    int64_t Extent = fixedExtent(Channel);
    // A GPU's lanes are scalars, and where channels divide them, each knows its own.
    bool Known = !Target.serial() && Copies == 1 && std::has_single_bit(uint64_t(Extent));
    if (Known || Extent < 2 || Copies * Extent > MostCopies || !differsByChannel(N, Pixel, Channel))
      break;
    unroll(N, Channel);
    Copies *= Extent;
  }
  return Copies;
}

Nest withSiblingRows(Nest N) {
  Terms Values = valuesOf(N.Stores);
  if (N.Rows.size() < 2 || N.Along.empty() || holdsLoop(Values) || N.hasSweep())
    return N;
  Expr Axis = N.Rows.back();
  unsigned All = operationsIn(Values, [&](const Term *T) { return T->usesAny(N.Along); });
  unsigned Shared =
      operationsIn(Values, [&](const Term *T) { return T->usesAny(N.Along) && !T->uses(Axis); });
  if (fixedExtent(Axis) > 1 && isShort(Axis, N.Stores) && 3 * Shared >= All)
    unroll(N, Axis);
  return N;
}

bool slides(const Nest &N) {
  return llvm::any_of(loadsOf(valuesOf(N.Stores)), [&](const Term *Load) {
    return llvm::any_of(N.Along, [&](Expr Offset) {
      Expr Step = strideOf(Load, Offset).value_or(0);
      return Step != 0 && llvm::any_of(N.Rows, [&](Expr Place) {
               std::optional<Expr> Stride = strideOf(Load, Place);
               return Stride == Step || (Stride == 2 * Step && N.rowLength() != 2);
             });
    });
  });
}

std::optional<Nest> withWindowsUnrolled(const Nest &N) {
  Terms Values = valuesOf(N.Stores), Reductions = reductionsIn(Values);
  int64_t Length = N.rowLength().constant().value_or(0);
  auto IsPlain = [](const Term *R) {
    return R->K == Term::Reduce && R->Operands.size() == 1 && reductionsIn(R->Operands).empty();
  };
  if (Length < 2 || Length > LargestWindow || !slides(N) || holdsLoop(Values) ||
      !llvm::all_of(Reductions, IsPlain) || N.hasSweep() ||
      Length * operationsIn(Values, [&](const Term *T) { return T->usesAny(N.Along); }) >
          MostOperations)
    return std::nullopt;
  /// A sum adds this many products in a chain, each of them one fma.
  constexpr int64_t Chain = 9;
  Rewriter Unrolled;
  for (const Term *R : Reductions) {
    Accumulator Of(R);
    std::vector<Element> Chains;
    for (int64_t Step = 0; Step < Length; ++Step) {
      Terms Next =
          Rewriter(Substitution(N.Along, unflatten(Step, extentsOf(N.Along))))(R->Operands);
      if (Step % Chain == 0)
        Chains.push_back({Next});
      else
        Chains.back().Values = Of.combine(Chains.back().Values, Next);
    }
    Unrolled.replace(field(R, 0, R->Type), Of.merge(Chains)[0]);
  }
  return Nest{N.Rows, {}, Unrolled(N.Stores)};
}

} // namespace clinker
