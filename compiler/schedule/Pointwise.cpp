// Chooses the shape of the pointwise kernel: the axes that its lanes run through, as many as make
// whole vectors, and which vectors one work-item does.

#include "compiler/schedule/Cost.h"
#include "compiler/schedule/PointwiseKernel.h"
#include "compiler/schedule/Unroll.h"

#include <numeric>

namespace clinker {
namespace {

/// A GPU kernel over fewer elements is all latency, and more work-items hide that best.
constexpr int64_t FewestVectorElements = 2048;
/// Neighbouring work-items write at least this many vectors in one run.
constexpr int64_t ShortestPeriod = 64;
/// A body of more operations gains nothing from being repeated, unless its copies overlap.
constexpr unsigned LargestUnrolledBody = 128, LargestStencil = 1200;
/// Lanes of a GPU whose rows are not whole vectors of 16 bytes.
constexpr unsigned FewerLanes = 4;

/// Whether one of the loads reads what another does some steps further along the axis.
bool readsNeighbours(const Terms &Loads, Expr Axis, llvm::ArrayRef<int64_t> Distances = {1, 2}) {
  llvm::DenseSet<std::pair<const Buffer *, const Polynomial *>> Read;
  for (const Term *T : Loads)
    Read.insert({T->From, T->At.pointer()});
  return llvm::any_of(Loads, [&](const Term *T) {
    return T->At.uses(Axis) && llvm::any_of(Distances, [&](int64_t Steps) {
             return Read.contains({T->From, Substitution(Axis, Axis + Steps)(T->At).pointer()});
           });
  });
}

/// Shorter rows leave too many of a CPU's lanes idle in their last vector. But lanes that run on
/// across borders are read one by one, unless a table's rows give them a pattern that repeats.
int64_t shortestCpuRow(const Nest &N, size_t Inner) {
  constexpr int64_t Plain = 2 * CpuLanes, InTable = CpuLanes + 1, InImage = 5;
  auto IsBorder = [&](const Term *T) { return holds(T->Guards)->uses(N.Rows.back()); };
  if (Inner > 1 || outermost(valuesOf(N.Stores), IsBorder).empty())
    return Inner > 1 ? Plain * CpuLanes : Plain;
  return N.Rows.size() == 2 ? InTable : InImage;
}

/// Four copies, or up to twice as many if that leaves no remainder.
unsigned copiesFor(Expr Count) {
  for (int64_t Copies = 4; Copies <= 8; ++Copies)
    if (mod(Count, Copies) == 0)
      return Copies;
  return std::clamp<int64_t>(Count.constant().value_or(4), 1, 4);
}

/// Has a work-item do several rows of a stencil, which share the work on those between them.
bool repeatStencil(PointwiseKernel &K, const TargetInfo &Target) {
  Terms Values = valuesOf(K.N.Stores);
  // Strided vectors fill the registers, and their windows overlap little.
  auto IsStrided = [&](const Term *T) { return strideOf(T, K.N.Rows.back()) == Expr(2); };
  if (K.Lanes > 1 && llvm::any_of(loadsOf(Values), IsStrided))
    return false;
  for (size_t I = K.outer().size(); I-- > 0;) {
    Expr Axis = K.N.Rows[I];
    if (!readsNeighbours(loadsOf(Values), Axis))
      continue;
    // A CPU finds the neighbours in its cache, and gains only where much else is shared.
    double Best = operationsIn(Values) * (Target.serial() ? 0.65 : 1);
    int64_t Most = K.Lanes == 1 ? 2 * StencilRows : StencilRows;
    for (int64_t Rows = 2; Rows <= Most; Rows *= 2) {
      unsigned Operations = operationsIn(valuesOf(copiesAlong(K.N.Stores, Axis, Rows, Axis)));
      if (Operations <= LargestStencil && Operations < Best * double(Rows) &&
          !knownAtLeast(Rows - 1, K.Grid[I]))
        K.repeat(Rows, I);
    }
    return K.Copies > 1;
  }
  return false;
}

void chooseCopies(PointwiseKernel &K, const TargetInfo &Target) {
  const Nest &N = K.N;
  Terms Accesses = accessesOf(N.Stores), Values = valuesOf(N.Stores);
  if ((K.Inner == 1 && repeatStencil(K, Target)) || operationsIn(Values) > LargestUnrolledBody)
    return;
  for (auto [I, Axis] : llvm::enumerate(K.outer()))
    if (int64_t Extent = K.Grid[I].constant().value_or(INT64_MAX); Extent <= LongestInterleave)
      if (llvm::any_of(Accesses, [&, Axis = Axis](const Term *T) {
            return strideOf(T, Axis) == Expr(1) && strideOf(T, N.Rows.back()) == Expr(Extent);
          }))
        return K.repeat(Extent, I);

  // Vectors that are a whole number of rows apart meet the same columns.
  Expr Row = extentsOf(N.Rows).back();
  if (K.Inner > 1 && Target.serial() && Row.constant().value_or(INT64_MAX) <= CpuLanes)
    return K.repeat(Row.constantTerm() / std::gcd<int64_t>(Row.constantTerm(), K.Lanes),
                    K.outer().size());
  if (Target.serial())
    return;
  if (K.Inner > 1) {
    bool Long = K.Inner < N.Rows.size() && !Row.constant();
    Expr Period = Long ? Row : Row * Expr::alias("rows", ceilDiv(ShortestPeriod, max(Row, 1)));
    // Full vectors that share only their index arithmetic do best in pairs.
    bool Pairs = llvm::all_of(Accesses, [&](const Term *T) {
      return K.Lanes * size_of(T->Type) >= 16 &&
             (!T->uses(N.Rows.back()) || T->uses(N.Rows.end()[-2]));
    });
    return K.repeat(std::min(copiesFor(ceilDiv(K.Grid.back(), Period)), Pairs ? 2U : 8U),
                    K.outer().size(), Period);
  }

  for (size_t I = K.outer().size(); I-- > 0;) {
    unsigned Shared = operationsIn(
        Values, [&](const Term *T) { return T->usesAny(K.inner()) && !T->uses(N.Rows[I]); });
    if (4 * Shared >= operationsIn(Values)) {
      Expr Within = product(llvm::ArrayRef(K.Grid).drop_front(I + 1));
      Expr Period = Expr::alias("period", ceilDiv(ShortestPeriod, max(Within, 1)));
      return K.repeat(std::min(copiesFor(ceilDiv(K.Grid[I], Period)), 4U), I, Period);
    }
  }

  // Memory runs at full speed once each work-item has about this many bytes on their way.
  constexpr size_t BytesInFlight = 16;
  size_t Bytes = 0;
  for (const Term *T : Accesses)
    if (T->usesAny(K.inner()) &&
        llvm::none_of(N.Stores, [&](const Store &S) { return S.To == T->From; }))
      Bytes += K.Lanes * size_of(T->Type);
  if (Bytes > 0 && Bytes < BytesInFlight)
    K.Copies = std::min<size_t>(BytesInFlight / Bytes, 4);
}

Stage stageOf(PointwiseKernel K, const TargetInfo &Target) {
  if (K.Lanes > 1)
    chooseCopies(K, Target);
  else if (K.Inner == 1 && !knownAtLeast(FewestVectorElements, K.N.rowCount()))
    repeatStencil(K, Target);
  if (!Target.serial() && operationsIn(valuesOf(K.N.Stores)) <= 4 * LargestUnrolledBody)
    K.Copies = Target.choose("copies", K.Copies, {1, 2, 4, 8});
  // Copies with nothing to share lie a group apart.
  if (K.Copies > 1 && K.From == K.To) {
    K.To = K.Grid.size();
    K.Period = Target.GroupSize;
  }
  return K.stage(Target);
}

/// The loads that move along both of the last two axes.
Terms imageLoads(const Nest &N) {
  Terms Loads = loadsOf(valuesOf(N.Stores));
  llvm::erase_if(
      Loads, [&](const Term *T) { return !T->uses(N.Rows.back()) || !T->uses(N.Rows.end()[-2]); });
  return Loads;
}

bool isStencil(const Nest &N) {
  Terms Loads = imageLoads(N);
  return llvm::any_of(N.Rows, [&](Expr Axis) { return readsNeighbours(Loads, Axis); });
}

/// Whether vectors that run on across the ends of rows would cost a division for each element.
bool liesOtherwise(const Nest &N) {
  return llvm::any_of(imageLoads(N),
                      [&](const Term *T) { return !(T->At - N.Stores[0].At).constant(); });
}

/// How far apart the rows of the loads are. Lanes share aligned vectors only where those are whole
/// numbers of them. That must be asked of run-time sizes, and a strided load is slow without it.
Index pitchesOf(const Nest &N) {
  Index Pitches;
  for (const Term *T : imageLoads(N)) {
    int64_t Stride = fixedStrideOf(T, N.Rows.back());
    Expr Pitch = strideOf(T, N.Rows.end()[-2]).value_or(0);
    if (auto [Half, Rest] = divideTerms(Pitch, 2); Stride == 2 && Rest == 0)
      Pitch = Half;
    if ((Stride == 2 || (Stride == 1 && !Pitch.constant())) &&
        !llvm::is_contained(Pitches, Pitch) && Pitch != extentOf(N.Rows.back()))
      Pitches.push_back(Pitch);
  }
  return Pitches;
}

/// Keeps a GPU's work-items to rows that are not whole vectors, unless those are short.
void planOddRows(Planner &P, const Nest &N) {
  /// Lanes that are read one by one still pay where a window this wide lets them share most.
  constexpr int64_t WideWindow = 8;
  std::optional<Planner> Long = P.option({extentOf(N.Rows.back()) - 3 * FewerLanes});
  if (!Long)
    return;
  unsigned Lanes = readsNeighbours(imageLoads(N), N.Rows.back(), WideWindow) ? FewerLanes : 1;
  Stage Ragged = stageOf({N, 1, Lanes, false}, P.Target);
  if (Index Pitches = pitchesOf(N); Lanes > 1 && !Pitches.empty())
    if (std::optional<Planner> Aligned = Long->optionMultiples(Pitches, Lanes))
      Aligned->add(Ragged);
  Long->add(Ragged);
}

unsigned lanesOf(const TargetInfo &Target, const Nest &N, int64_t Channels) {
  unsigned Lanes = lanesFor(Target, N.Stores, N.Rows.back());
  if (Target.serial())
    return Lanes;
  if (Channels > 1)
    Lanes = std::max<unsigned>(16 / size_of(N.Stores[0].Value->Type) / (Channels > 4 ? 2 : 1), 2);
  // Each lane of a long body takes registers of its own.
  if (operationsIn(valuesOf(N.Stores)) > LargestUnrolledBody * Channels)
    Lanes = std::min(Lanes, 8U);
  return Target.choose("lanes", Lanes, {1, 2, 4, 8, 16}, 2 * int64_t(Lanes));
}

} // namespace

void planPointwise(Planner P, Nest N) {
  if (N.rowCount() == 0)
    return;
  auto StrideOf = [&](Expr Axis) { return estimated(strideOf(N.Stores[0].At, Axis).value_or(0)); };
  llvm::stable_sort(N.Rows, [&](Expr A, Expr B) { return StrideOf(A) > StrideOf(B); });
  auto Add = [&](const Planner &To, size_t Inner, unsigned Lanes, bool Whole) {
    To.add(stageOf({N, Inner, Lanes, Whole}, P.Target));
  };
  bool Serial = P.Target.serial();
  if (N.Rows.empty() || (!Serial && knownAtLeast(FewestVectorElements, N.rowCount())))
    return Add(P, N.Rows.size(), 1, true);
  int64_t Channels = 1;
  if (!holdsLoop(valuesOf(N.Stores))) {
    planTranspose(P, N);
    Channels = unrollChannels(N, P.Target);
  }
  unsigned Lanes = lanesOf(P.Target, N, Channels);
  Shape Extents = extentsOf(N.Rows);
  size_t Rank = N.Rows.size();
  for (size_t Inner = 1; Inner < Rank; ++Inner) {
    Expr Length = product(llvm::ArrayRef(Extents).take_back(Inner));
    std::optional<int64_t> Added = Extents[Rank - Inner].constant();
    // A stencil's lanes would share nothing across the ends of rows.
    bool Rows = !Serial && Inner == 1 && Lanes > 1, Stencil = Rows && isStencil(N);
    bool Narrow = Rows && Lanes > FewerLanes && (Stencil || liesOtherwise(N));
    Index Sizes = Stencil ? pitchesOf(N) : Index{};
    Sizes.push_back(Length);
    // A CPU needs no alignment, except to pick interleaved elements out of whole vectors.
    if (Inner == 1 || (!Serial && Added.value_or(0) % 2 == 0)) {
      Expr Long = Inner == 1 || Extents.back().constant() ? 0 : Extents.back() - ShortestPeriod;
      if (std::optional<Planner> Whole = P.optionMultiples(Sizes, Lanes, {Long}))
        Add(*Whole, Inner, Lanes, true);
    }
    if (Serial) {
      if (auto Long = P.option({Length - shortestCpuRow(N, Inner)}))
        Add(*Long, Inner, Lanes, false);
    } else if (auto Whole = Narrow ? P.optionMultiples(Sizes, FewerLanes) : std::nullopt) {
      Add(*Whole, 1, FewerLanes, true);
    }
    if (Stencil || (Narrow && Channels > 1))
      planOddRows(P, N);
    else if (Narrow)
      Lanes = FewerLanes;
  }
  if (!P.done())
    Add(P, Rank, Lanes, mod(N.rowCount(), Lanes) == 0);
}

} // namespace clinker
