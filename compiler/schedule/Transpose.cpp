// The tiled transpose. Values whose loads run along another axis than the stores are read into a
// tile along that axis, and taken out of it along the stores'.

#include "compiler/schedule/Cost.h"
#include "compiler/schedule/Planner.h"

#include <fmt/core.h>

namespace clinker {
namespace {

/// With a shorter axis most of a tile would be empty, and a plain walk stays in the cache anyway.
constexpr int64_t ShortestAxis = 16;

struct Transpose {
  Nest N;
  Expr Read, Write; ///< the axes that the turned loads and the stores run along
  Terms Turned;
  int64_t ReadSide = 0, WriteSide = 0;
  unsigned Lanes = 1;

  Index others() const {
    Index Rest = N.Rows;
    llvm::erase_if(Rest, [&](Expr Axis) { return Axis == Read || Axis == Write; });
    return Rest;
  }
  Shape grid() const {
    Shape Sizes = extentsOf(others());
    Sizes.append({ceilDiv(extentOf(Read), ReadSide), ceilDiv(extentOf(Write), WriteSide)});
    return Sizes;
  }
  /// An odd pitch spreads a column over the banks of local memory.
  int64_t pitch(const TargetInfo &Target) const { return ReadSide + !Target.serial(); }

  /// Does the stores over a tile, with lanes along `Fast`. `Slow` and `Fast` are offsets within it.
  void sweep(Evaluator &E, llvm::ArrayRef<Store> Stores, Expr Slow, Expr Fast,
             const Index &Guards) const {
    int64_t Rows = extentOf(Slow).constantTerm(), PerRow = extentOf(Fast).constantTerm() / Lanes;
    auto Run = [&](const Index &Mask) {
      auto Place = [&](Expr Vector) {
        return Substitution({Slow, Fast}, {floorDiv(Vector, PerRow),
                                           mod(Vector, PerRow) * Lanes + laneVariable(Lanes)});
      };
      auto At = [&](Expr Vector, const Index &Own = {}) {
        return Rewriter(Place(Vector), Own)(Stores);
      };
      if (E.Target.serial() || !Mask.empty())
        return E.loop("vector", E.Item, Rows * PerRow, E.GroupSize, Rows * PerRow,
                      [&](Expr Vector) {
                        Index Own = Place(Vector)(Mask);
                        E.when(
                            laneOf(Own, Lanes, Lanes - 1), [&] { E.store(At(Vector)); },
                            [&] {
                              if (Lanes > 1)
                                E.when(laneOf(Own, Lanes, 0), [&] { E.store(At(Vector, Own)); });
                            });
                      });
      std::vector<Store> All;
      for (int64_t First = 0; First < Rows * PerRow; First += E.GroupSize)
        llvm::append_range(All, At(First + E.Item));
      E.store(All);
    };
    if (E.Target.serial())
      return Run(Guards);
    E.when(
        Substitution({Slow, Fast}, {Rows - 1, PerRow * Lanes - 1})(Guards), [&] { Run({}); },
        [&] { Run(Guards); });
  }

  void emit(Evaluator &E, Expr Group) const {
    Index Corner = namedPoint(E, Group, grid());
    Expr R = Expr::variable("read", ReadSide), W = Expr::variable("write", WriteSide);
    Index Axes = others(), Guards;
    for (auto [Axis, Within] : {std::pair(Read, R), std::pair(Write, W)}) {
      Expr &At = Corner[Axes.size()];
      At = At * extentOf(Within) + Within;
      Guards.push_back(extentOf(Axis) - 1 - At);
      Axes.push_back(Axis);
    }
    Rewriter In(Substitution(Axes, Corner)), Out(Substitution(Axes, Corner));
    std::vector<Store> Fill;
    for (const Term *T : Turned) {
      const Buffer *Tile = E.shared("tile", T->Type, WriteSide * pitch(E.Target));
      Fill.push_back({Tile, W * pitch(E.Target) + R, In(T)});
      Out.replace(T, load(Tile, W * pitch(E.Target) + R));
    }
    sweep(E, Fill, W, R, Guards);
    E.barrier();
    sweep(E, Out(N.Stores), R, W, Guards);
  }
};

/// The largest terms whose loads all run along `Read` and none along `Write`.
Terms turnedTerms(const Nest &N, Expr Read, Expr Write) {
  auto Turns = [&](const Term *Load) {
    return strideOf(Load, Read) == Expr(1) && scatteredBytes(Load, Write) > 0;
  };
  Terms Found = outermost(valuesOf(N.Stores), [&](const Term *T) {
    return T->K == Term::Load || T->K == Term::Guarded;
  });
  llvm::erase_if(Found, [&](const Term *T) {
    Terms Loads = outermost(T, [&](const Term *L) { return L->K == Term::Load && L->uses(Write); });
    return Loads.empty() || !llvm::all_of(Loads, Turns);
  });
  return Found;
}

} // namespace

void planTranspose(Planner &P, const Nest &N) {
  Transpose Best{.N = N, .Write = N.Rows.back()};
  double MostBytes = 0;
  for (Expr Axis : llvm::drop_end(N.Rows)) {
    Terms Turned = turnedTerms(N, Axis, Best.Write);
    double Bytes = 0;
    for (const Term *Load : loadsOf(Turned))
      Bytes += bytesOf(Load);
    if (Bytes > MostBytes) {
      MostBytes = Bytes;
      Best.Read = Axis;
      Best.Turned = Turned;
    }
  }
  if (Best.Turned.empty() || !P.Target.choose("transpose", true, {false}))
    return;
  Shape Extents = extentsOf({Best.Read, Best.Write});
  std::optional<Planner> Tiled = P.option({Extents[0] - ShortestAxis, Extents[1] - ShortestAxis});
  if (!Tiled)
    return;

  auto Bytes = [&] {
    int64_t Sum = 0;
    for (const Term *T : Best.Turned)
      Sum += Best.WriteSide * Best.pitch(P.Target) * int64_t(size_of(T->Type)) +
             int64_t(format::buffer_alignment);
    return Sum;
  };
  // A CPU overlaps the misses of the short reads by itself, but needs long runs for the rest.
  Best.ReadSide = P.Target.serial() ? P.Target.choose("tile_read", CpuLanes, {32, 64})
                                    : P.Target.choose("tile_read", 64, {32});
  Best.WriteSide = P.Target.serial() ? P.Target.choose("tile_write", 1024, {64, 256})
                                     : P.Target.choose("tile_write", 64, {32, 128});
  if (Bytes() > P.Target.LocalBytes || estimated(Extents[0]) <= 32)
    Best.ReadSide = std::min<int64_t>(Best.ReadSide, 32);
  while (Best.WriteSide > 32 &&
         (Bytes() > P.Target.LocalBytes || estimated(Extents[1]) <= double(Best.WriteSide) / 2))
    Best.WriteSide /= 2;
  while (Bytes() > P.Target.LocalBytes)
    Best.Turned.pop_back();

  auto Add = [&](const Planner &To, unsigned Lanes) {
    Best.Lanes = Lanes;
    To.add({fmt::format("tiled transpose, {} x {}, {} lanes", Best.ReadSide, Best.WriteSide, Lanes),
            product(Best.grid()), P.Target.GroupSize,
            [Best](Evaluator &E, Expr Group) { Best.emit(E, Group); }});
  };
  if (P.Target.serial())
    return Add(*Tiled, CpuLanes);
  unsigned Lanes = std::min(lanesFor(P.Target, accessesOf(N.Stores), Best.Write), 4U);
  if (std::optional<Planner> Whole = Tiled->optionMultiples(Extents, Lanes))
    Add(*Whole, Lanes);
  Add(*Tiled, 1);
}

} // namespace clinker
