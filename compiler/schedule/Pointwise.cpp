// The pointwise schedule. Lanes run through the innermost axes of the output, as many of them as
// make whole vectors, and each work-item does a few vectors that share loads where any can.

#include "compiler/schedule/Cost.h"
#include "compiler/schedule/Planner.h"

#include "llvm/Support/SaveAndRestore.h"

#include <fmt/core.h>
#include <numeric>

namespace clinker {
namespace {

/// A GPU kernel over fewer elements is all latency, and more work-items hide that best.
constexpr int64_t FewestVectorElements = 2048;
/// Shorter rows leave too many of a CPU's lanes idle in their last vector.
constexpr int64_t ShortestCpuRow = 2 * CpuLanes;
/// The vectors of one row that a CPU does as one unit of work.
constexpr int64_t CpuBlock = 1024;
/// Neighbouring work-items write at least this many vectors in one run.
constexpr int64_t ShortestPeriod = 64;
/// The longest axis that is interleaved in memory, such as a pixel's channels.
constexpr int64_t LongestInterleave = 4;
/// A body of more operations gains nothing from being repeated.
constexpr unsigned LargestUnrolledBody = 128;

/// A stencil's work-item does this many rows, which share the loads of those between them.
constexpr unsigned StencilRows = 4;

/// Whether one of the loads reads what another does a step or two further along the axis.
bool readsNeighbours(const Terms &Loads, Expr Axis) {
  return llvm::any_of(Loads, [&](const Term *A) {
    Expr Stride = strideOf(A, Axis).value_or(0);
    return Stride != 0 && llvm::any_of(Loads, [&](const Term *B) {
             return B->From == A->From && (B->At == A->At + Stride || B->At == A->At + 2 * Stride);
           });
  });
}

struct Layout {
  unsigned Lanes = 1;
  size_t Inner = 0;   ///< how many axes the lanes run through
  bool Whole = false; ///< their elements are a whole number of vectors
  /// The work is a grid: the outer axes, then the vectors. A work-item does `Copies` points that
  /// are `Period` apart in the grid's axes [From, To), taken as one.
  unsigned Copies = 1;
  size_t From = 0, To = 0;
  Expr Period = 1;
};

class Pointwise {
public:
  Pointwise(Nest N, size_t Inner, unsigned Lanes, bool Whole)
      : N(std::move(N)), L{.Lanes = Lanes, .Inner = Inner, .Whole = Whole || Lanes == 1} {
    Grid = extentsOf(outer());
    Length = product(extentsOf(inner()));
    Grid.push_back(L.Whole ? floorDiv(Length, Lanes) : ceilDiv(Length, Lanes));
  }

  Stage stage(const TargetInfo &Target) {
    if (L.Lanes > 1 && operationsIn(valuesOf(N.Stores)) <= LargestUnrolledBody)
      chooseCopies(Target);
    if (!Target.serial() && operationsIn(valuesOf(N.Stores)) <= 4 * LargestUnrolledBody)
      tuneCopies(Target);
    std::string Text = fmt::format("pointwise, {} lanes, {} to a work-item", L.Lanes, L.Copies);
    if (!Target.serial())
      return stageOfUnits(Target, Text, product(blockedGrid()), 1,
                          [Self = *this](Evaluator &E, Expr Unit) { Self.emitOnGpu(E, Unit); });
    return stageOfUnits(Target, fmt::format("pointwise, {} lanes", L.Lanes), product(cpuGrid()),
                        min(Length, BlockSteps * L.Lanes) * (alongRow() ? 1 : L.Copies) *
                            (CpuBlock / BlockSteps),
                        [Self = *this](Evaluator &E, Expr Unit) { Self.emitOnCpu(E, Unit); });
  }

private:
  llvm::ArrayRef<Expr> outer() const { return llvm::ArrayRef(N.Rows).drop_back(L.Inner); }
  llvm::ArrayRef<Expr> inner() const { return llvm::ArrayRef(N.Rows).take_back(L.Inner); }
  bool alongRow() const { return L.To == Grid.size(); }
  Expr span() const { return product(llvm::ArrayRef(Grid).slice(L.From, L.To - L.From)); }
  void repeat(unsigned Copies, size_t Axis, Expr Period = 1) {
    L.Copies = Copies;
    L.From = Axis;
    L.To = Axis + 1;
    L.Period = Period;
  }

  /// Four copies, or up to twice as many if that leaves no remainder.
  static unsigned copiesFor(Expr Count) {
    for (int64_t Copies = 4; Copies <= 8; ++Copies)
      if (mod(Count, Copies) == 0)
        return Copies;
    return std::clamp<int64_t>(Count.constant().value_or(4), 1, 4);
  }

  void chooseCopies(const TargetInfo &Target) {
    Terms Accesses = accessesOf(N.Stores), Values = valuesOf(N.Stores);
    for (auto [I, Axis] : llvm::enumerate(outer()))
      if (int64_t Extent = Grid[I].constant().value_or(INT64_MAX); Extent <= LongestInterleave)
        if (llvm::any_of(Accesses, [&, Axis = Axis](const Term *T) {
              return strideOf(T, Axis) == Expr(1) && strideOf(T, N.Rows.back()) == Expr(Extent);
            }))
          return repeat(Extent, I);

    // Vectors that are a whole number of rows apart meet the same columns.
    Expr Row = extentsOf(N.Rows).back();
    if (L.Inner > 1 && Target.serial() && Row.constant().value_or(INT64_MAX) <= CpuLanes)
      return repeat(Row.constantTerm() / std::gcd<int64_t>(Row.constantTerm(), L.Lanes),
                    outer().size());
    if (Target.serial())
      return;
    if (L.Inner > 1) {
      bool Long = L.Inner < N.Rows.size() && !Row.constant();
      Expr Period = Long ? Row : Row * Expr::alias("rows", ceilDiv(ShortestPeriod, max(Row, 1)));
      return repeat(copiesFor(ceilDiv(Grid.back(), Period)), outer().size(), Period);
    }

    for (size_t I = outer().size(); I-- > 0;) {
      unsigned Shared = operationsIn(
          Values, [&](const Term *T) { return T->usesAny(inner()) && !T->uses(N.Rows[I]); });
      if (readsNeighbours(loadsOf(Values), N.Rows[I]))
        return repeat(StencilRows, I);
      if (4 * Shared >= operationsIn(Values)) {
        Expr Period =
            Expr::alias("period", ceilDiv(ShortestPeriod,
                                          max(product(llvm::ArrayRef(Grid).drop_front(I + 1)), 1)));
        return repeat(std::min(copiesFor(ceilDiv(Grid[I], Period)), 4U), I, Period);
      }
    }

    // Memory runs at full speed once each work-item has about this many bytes on their way.
    constexpr size_t BytesInFlight = 16;
    size_t Bytes = 0;
    for (const Term *T : loadsOf(Values))
      Bytes += T->usesAny(inner()) ? L.Lanes * size_of(T->Type) : 0;
    if (Bytes > 0 && Bytes < BytesInFlight)
      L = {L.Lanes,
           L.Inner,
           L.Whole,
           unsigned(std::min<size_t>(BytesInFlight / Bytes, 4)),
           0,
           Grid.size(),
           Target.GroupSize};
  }

  void tuneCopies(const TargetInfo &Target) {
    L.Copies = Target.choose("copies", L.Copies, {1, 2, 4, 8});
    if (L.Copies > 1 && L.From == L.To) {
      L.To = Grid.size();
      L.Period = Target.GroupSize;
    }
  }

  /// The grid with its repeated axes replaced by their blocks and the places within a period.
  Shape blockedGrid() const {
    Shape Blocked(llvm::ArrayRef(Grid).take_front(L.From));
    Blocked.append({ceilDiv(span(), L.Period * L.Copies), L.Period});
    llvm::append_range(Blocked, llvm::ArrayRef(Grid).drop_front(L.To));
    return Blocked;
  }

  /// The grid's point for one copy, and the guard that it exists.
  std::pair<Index, Expr> pointOf(const Index &Blocked, Expr Copy) const {
    Expr At = (Blocked[L.From] * L.Copies + Copy) * L.Period + Blocked[L.From + 1];
    Index Point(llvm::ArrayRef(Blocked).take_front(L.From));
    Point.append(unflatten(At, llvm::ArrayRef(Grid).slice(L.From, L.To - L.From)));
    llvm::append_range(Point, llvm::ArrayRef(Blocked).drop_front(L.From + 2));
    return {Point, span() - 1 - At};
  }

  Expr laneGuard(Expr Vector, Expr Lane) const {
    return L.Whole ? Expr(0) : Length - 1 - (Vector * L.Lanes + Lane);
  }

  std::vector<Store> atVector(llvm::ArrayRef<Store> Stores, Expr Vector, bool Masked) const {
    Expr Lane = laneVariable(L.Lanes);
    Substitution Place(inner(), unflatten(Vector * L.Lanes + Lane, extentsOf(inner())));
    return Rewriter(Place, Masked ? Index{laneGuard(Vector, Lane)} : Index{})(Stores);
  }

  std::vector<Store> atRow(llvm::ArrayRef<Expr> Point) const {
    return Rewriter(Substitution(outer(), Point.take_front(outer().size())))(N.Stores);
  }

  void emitOnGpu(Evaluator &E, Expr Unit) const {
    llvm::SaveAndRestore Around(E.ReadsAround, true);
    Index Blocked = namedPoint(E, Unit, blockedGrid());
    auto [Last, LastExists] = pointOf(Blocked, L.Copies - 1);
    auto All = [&] {
      std::vector<Store> Stores;
      for (unsigned Copy = 0; Copy < L.Copies; ++Copy) {
        Index Point = pointOf(Blocked, Copy).first;
        llvm::append_range(Stores, atVector(atRow(Point), Point.back(), false));
      }
      E.store(Stores);
    };
    auto Some = [&] {
      E.loop("copy", L.Copies, [&](Expr Copy) {
        auto [Point, Exists] = pointOf(Blocked, Copy);
        E.when({Exists},
               [&, &Point = Point] { E.store(atVector(atRow(Point), Point.back(), true)); });
      });
    };
    E.when({LastExists, laneGuard(Last.back(), L.Lanes - 1)}, All, Some);
  }

  /// Steps of `Copies` vectors if they are along the row, or else of one.
  Expr cpuSteps() const { return floorDiv(Length, L.Lanes * (alongRow() ? L.Copies : 1)); }

  Shape cpuGrid() const {
    Shape Sizes = Grid;
    Sizes.back() = max(ceilDiv(cpuSteps(), BlockSteps), 1);
    if (L.Copies > 1 && !alongRow())
      Sizes[L.From] = 1;
    return Sizes;
  }

  void emitOnCpu(Evaluator &E, Expr Unit) const {
    Index Point = namedPoint(E, Unit, cpuGrid());
    unsigned Along = alongRow() ? L.Copies : 1;
    std::vector<Store> Row;
    for (unsigned Copy = 0; Copy < L.Copies / Along; ++Copy) {
      if (L.Copies > Along)
        Point[L.From] = Copy;
      llvm::append_range(Row, atRow(Point));
    }
    Row = E.hoist(valuesOf(Row), inner())(Row);
    Expr Block = Point.back(), Steps = cpuSteps();
    E.loop("step", Block * BlockSteps, min((Block + 1) * BlockSteps, Steps), 1, Steps,
           [&](Expr Step) {
             std::vector<Store> Stores;
             for (unsigned Copy = 0; Copy < Along; ++Copy)
               llvm::append_range(Stores, atVector(Row, Step * Along + Copy, false));
             E.store(Stores);
           });
    if (Steps * Along != Grid.back())
      E.when({Block + 1 - cpuGrid().back()}, [&] {
        E.loop("rest", Steps * Along, Grid.back(), 1, Grid.back(),
               [&](Expr Vector) { E.store(atVector(Row, Vector, true)); });
      });
  }

  Nest N;
  Layout L;
  Shape Grid;
  Expr Length;
  /// One vector of a loop is as much work as a block of others.
  int64_t BlockSteps = holdsLoop(valuesOf(N.Stores)) ? 1 : CpuBlock;
};

} // namespace

void planPointwise(Planner P, Nest N) {
  if (N.rowCount() == 0)
    return;
  auto StrideOf = [&](Expr Axis) { return estimated(strideOf(N.Stores[0].At, Axis).value_or(0)); };
  llvm::stable_sort(N.Rows, [&](Expr A, Expr B) { return StrideOf(A) > StrideOf(B); });
  size_t Rank = N.Rows.size();
  auto Add = [&](const Planner &To, size_t Inner, unsigned Lanes, bool Whole) {
    To.add(Pointwise(N, Inner, Lanes, Whole).stage(P.Target));
  };
  if (Rank == 0 || (!P.Target.serial() && knownAtLeast(FewestVectorElements, N.rowCount())))
    return Add(P, Rank, 1, true);
  if (!holdsLoop(valuesOf(N.Stores)))
    planTranspose(P, N);
  unsigned Lanes = lanesFor(P.Target, N.Stores, N.Rows.back());
  if (!P.Target.serial())
    Lanes = P.Target.choose("lanes", Lanes, {1, 2, 4, 8, 16}, 2 * int64_t(Lanes));
  Shape Extents = extentsOf(N.Rows);
  for (size_t Inner = 1; Inner < Rank; ++Inner) {
    Expr Length = product(llvm::ArrayRef(Extents).take_back(Inner));
    std::optional<int64_t> Added = Extents[Rank - Inner].constant();
    // A CPU needs no alignment, except to pick interleaved elements out of whole vectors.
    if (Inner == 1 || (!P.Target.serial() && Added.value_or(0) % 2 == 0)) {
      Expr Long = Inner == 1 || Extents.back().constant() ? 0 : Extents.back() - ShortestPeriod;
      if (std::optional<Planner> Whole = P.optionMultiples(Length, Lanes, {Long}))
        Add(*Whole, Inner, Lanes, true);
    }
    if (P.Target.serial())
      if (std::optional<Planner> Long =
              P.option({Length - ShortestCpuRow * (Inner > 1 ? CpuLanes : 1)}))
        Add(*Long, Inner, Lanes, false);
  }
  if (!P.done())
    Add(P, Rank, Lanes, mod(N.rowCount(), Lanes) == 0);
}

} // namespace clinker
