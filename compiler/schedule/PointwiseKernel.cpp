#include "compiler/schedule/PointwiseKernel.h"

#include "llvm/Support/SaveAndRestore.h"

#include <fmt/core.h>

namespace clinker {
namespace {

/// The vectors of one row that a CPU does as one unit of work.
constexpr int64_t CpuBlock = 1024;
/// How far from the end of a row a border may reach, and leave the vectors before it untouched.
constexpr int64_t WidestBorder = CpuLanes / 2;

class Emitter : protected PointwiseKernel {
public:
  explicit Emitter(const PointwiseKernel &K) : PointwiseKernel(K) {}

protected:
  Expr laneGuard(Expr Vector, Expr Lane) const {
    return Whole ? Expr(0) : Length - 1 - (Vector * Lanes + Lane);
  }
  Substitution placeOf(Expr Vector) const {
    return {inner(), unflatten(Vector * Lanes + laneVariable(Lanes), extentsOf(inner()))};
  }
  std::vector<Store> atVector(llvm::ArrayRef<Store> Stores, Expr Vector, bool Masked) const {
    Index Mask = Masked ? Index{laneGuard(Vector, laneVariable(Lanes))} : Index{};
    return Rewriter(placeOf(Vector), Mask)(Stores);
  }
  std::vector<Store> atRow(llvm::ArrayRef<Expr> Point) const {
    return Rewriter(Substitution(outer(), Point.take_front(outer().size())))(N.Stores);
  }
};

class GpuEmitter : public Emitter {
public:
  using Emitter::Emitter;

  /// The grid with its repeated axes replaced by their blocks and the places within a period.
  Shape blockedGrid() const {
    Shape Blocked(llvm::ArrayRef(Grid).take_front(From));
    Blocked.append({ceilDiv(span(), Period * Copies), Period});
    llvm::append_range(Blocked, llvm::ArrayRef(Grid).drop_front(To));
    return Blocked;
  }

  void emit(Evaluator &E, Expr Unit) const {
    llvm::SaveAndRestore Around(E.ReadsAround, true);
    Index Blocked = namedPoint(E, Unit, blockedGrid());
    auto [Last, LastExists] = pointOf(Blocked, Copies - 1);
    // Where each row ends in a short vector, most warps have one, and would run both bodies.
    bool Ragged = !Whole && !outer().empty();
    auto All = [&] {
      std::vector<Store> Stores;
      for (unsigned Copy = 0; Copy < Copies; ++Copy) {
        Index Point = pointOf(Blocked, Copy).first;
        llvm::append_range(Stores, Ragged ? atRaggedVector(atRow(Point), Point.back())
                                          : atVector(atRow(Point), Point.back(), false));
      }
      E.store(Stores);
    };
    auto Some = [&] {
      E.loop("copy", Copies, [&](Expr Copy) {
        auto [Point, Exists] = pointOf(Blocked, Copy);
        E.when({Exists},
               [&, &Point = Point] { E.store(atRaggedVector(atRow(Point), Point.back())); });
      });
    };
    E.when({LastExists, Ragged ? 0 : laneGuard(Last.back(), Lanes - 1)}, All, Some);
  }

private:
  Expr span() const { return product(llvm::ArrayRef(Grid).slice(From, To - From)); }

  /// The grid's point for one copy, and the guard that it exists.
  std::pair<Index, Expr> pointOf(const Index &Blocked, Expr Copy) const {
    Expr At = (Blocked[From] * Copies + Copy) * Period + Blocked[From + 1];
    Index Point(llvm::ArrayRef(Blocked).take_front(From));
    Point.append(unflatten(At, llvm::ArrayRef(Grid).slice(From, To - From)));
    llvm::append_range(Point, llvm::ArrayRef(Blocked).drop_front(From + 2));
    return {Point, span() - 1 - At};
  }

  /// A stencil's loads are only kept within their buffer, so that lanes can share them. No output
  /// takes the place of what is read at several places. What all lanes read needs no guard, since
  /// the first lane exists.
  std::vector<Store> atRaggedVector(llvm::ArrayRef<Store> Stores, Expr Vector) const {
    Rewriter Masked(placeOf(Vector), {laneGuard(Vector, laneVariable(Lanes))});
    Terms Loads = loadsOf(valuesOf(Stores));
    for (const Term *T : Whole || Inner > 1 ? Terms() : Loads) {
      if (T->Lookups.empty() && !T->usesAny(inner()))
        Masked.replace(T, T);
      auto IsShifted = [&](const Term *Other) {
        return Other->From == T->From && Other->At != T->At;
      };
      if (T->Lookups.empty() && T->Guards.empty() && strideOf(T, inner()[0]) == Expr(1) &&
          llvm::any_of(Loads, IsShifted)) {
        Expr At = placeOf(Vector)(T->At);
        Masked.replace(T, load(T->From, At, {T->From->Count - 1 - At}));
      }
    }
    return Masked(Stores);
  }
};

/// A unit is a block of steps along a row, or along `Copies` rows. One loop does the steps that are
/// whole and clear of the borders, and another does what is left, a vector at a time.
class CpuEmitter : public Emitter {
public:
  explicit CpuEmitter(const PointwiseKernel &K) : Emitter(K) {
    Expr Clear = floorDiv(Length - WidestBorder, Lanes) - 1;
    if (Inner != 1 || Along != 1 || knownAtLeast(0, Clear))
      return;
    auto Unevenness = [&](Expr Step) { return unevenTerms(atVector(N.Stores, Step, false)); };
    if (Unevenness(1 + Expr::variable("step", Clear)) < Unevenness(Expr::variable("step", Steps))) {
      FirstClear = 1;
      ClearSteps = Clear;
    }
  }

  Shape units() const {
    Shape Sizes = Grid;
    Sizes.back() = max(ceilDiv(Steps, BlockSteps), 1);
    if (Across > 1)
      Sizes[From] = ceilDiv(Sizes[From], Across);
    return Sizes;
  }
  Expr elementsPerUnit() const {
    return min(Length, BlockSteps * Lanes) * Across * (CpuBlock / BlockSteps);
  }

  void emit(Evaluator &E, Expr Unit) const {
    Index Point = namedPoint(E, Unit, units());
    auto RowOf = [&](Expr Copy) {
      Index Own = Point;
      if (Across > 1)
        Own[From] = Point[From] * Across + Copy;
      return atRow(Own);
    };
    Expr Block = Point.back(), Rows = Across > 1 ? Grid[From] - Point[From] * Across : 1;
    Expr Begin = max(Block * BlockSteps - FirstClear, 0);
    Expr End = min((Block + 1) * BlockSteps - FirstClear, ClearSteps);
    E.when({Rows - Across}, [&] {
      std::vector<Store> All;
      for (unsigned Copy = 0; Copy < Across; ++Copy)
        llvm::append_range(All, RowOf(Copy));
      All = E.hoist(valuesOf(All), inner())(All);
      E.loop("step", Begin, End, 1, ClearSteps, [&](Expr Step) {
        std::vector<Store> Stores;
        for (unsigned Copy = 0; Copy < Along; ++Copy)
          llvm::append_range(Stores, atVector(All, (FirstClear + Step) * Along + Copy, false));
        E.store(Stores);
      });
    });
    if (ClearSteps * Along == Grid.back() && knownAtLeast(Rows, Across))
      return;

    Expr Vectors = Grid.back(), First = Block * BlockSteps * Along;
    Expr IsLast = atLeast(Block + 1, units().back());
    Expr Done = E.define("done", atLeast(Rows, Across) * max(End - Begin, 0) * Along, Vectors + 2);
    Expr Count = IsLast * (Vectors - First) + (1 - IsLast) * BlockSteps * Along - Done;
    E.loop("row", 0, min(Rows, Across), 1, Across, [&](Expr Copy) {
      std::vector<Store> Row = RowOf(Copy);
      Row = E.hoist(valuesOf(Row), inner())(Row);
      E.loop("rest", 0, Count, 1, Vectors + 1, [&](Expr Rest) {
        Expr Vector = First + Rest + atLeast(First + Rest, FirstClear) * Done;
        E.store(atVector(Row, E.define("vector", Vector, Vectors), true));
      });
    });
  }

private:
  /// The guards that differ between lanes, and the loads that go lane by lane.
  size_t unevenTerms(llvm::ArrayRef<Store> Stores) const {
    size_t Count = 0;
    Expr Lane = laneVariable(Lanes);
    forEachTerm(valuesOf(Stores), [&](const Term *T) {
      Count += llvm::count_if(T->Guards, [&](Expr Guard) { return Guard.uses(Lane); });
      Count += T->K == Term::Load && !strideOf(T, Lane);
    });
    return Count;
  }

  unsigned Along = To == Grid.size() ? Copies : 1, Across = Copies / Along;
  Expr Steps = floorDiv(Length, Lanes *Along);
  Expr FirstClear = 0, ClearSteps = Steps;
  /// One vector of a loop is as much work as a block of others.
  int64_t BlockSteps = holdsLoop(valuesOf(N.Stores)) ? 1 : CpuBlock;
};

} // namespace

PointwiseKernel::PointwiseKernel(Nest N, size_t Inner, unsigned Lanes, bool Whole)
    : N(std::move(N)), Inner(Inner), Lanes(Lanes), Whole(Whole || Lanes == 1),
      Length(product(extentsOf(inner()))), Grid(extentsOf(outer())) {
  Grid.push_back(this->Whole ? floorDiv(Length, Lanes) : ceilDiv(Length, Lanes));
}

void PointwiseKernel::repeat(unsigned Count, size_t Axis, Expr Apart) {
  Copies = Count;
  From = Axis;
  To = Axis + 1;
  Period = Apart;
}

Stage PointwiseKernel::stage(const TargetInfo &Target) const {
  std::string Text = fmt::format("pointwise, {} lanes", Lanes);
  if (Target.serial()) {
    CpuEmitter Own(*this);
    return stageOfUnits(Target, Text, product(Own.units()), Own.elementsPerUnit(),
                        [Own](Evaluator &E, Expr Unit) { Own.emit(E, Unit); });
  }
  GpuEmitter Own(*this);
  return stageOfUnits(Target, fmt::format("{}, {} to a work-item", Text, Copies),
                      product(Own.blockedGrid()), 1,
                      [Own](Evaluator &E, Expr Unit) { Own.emit(E, Unit); });
}

} // namespace clinker
