// Contractions on a CPU. A work-item packs a block of each operand into private arrays that stay in
// the cache, and runs a register tile over them. Weights that lie in panels are read in place.

#include "compiler/schedule/Accumulator.h"
#include "compiler/schedule/Contraction.h"
#include "compiler/schedule/Cost.h"
#include "compiler/schedule/Walk.h"

#include <cmath>

#include <fmt/core.h>
#include <numeric>

namespace clinker {
namespace {

constexpr int64_t Lanes = CpuLanes;
/// With these, the packed blocks and their results fit a second-level cache of 512 KiB.
constexpr int64_t BlockDepth = 256, BlockRows = 192, BlockVectors = 8;

struct Panels {
  Contraction C;
  Walk Columns;
  int64_t TileRows, TileVectors; ///< held in registers
  int64_t Rows, Vectors, Depth;  ///< of a block
  Expr RowsUsed = 0;             ///< fewer than `Rows` where that evens out a run-time count
  Expr Parts = 1, Part = 0;      ///< of the depth, as in RowKernel

  /// The right operand needs no packing.
  bool inPlace() const { return C.Right.size() == 1 && C.Right[0].Padded; }
  /// Short runs of columns, such as an image's rows, are packed end to end, and leave no lane idle.
  bool closesGaps() const { return !inPlace() && !Columns.Whole && Columns.Axes.size() > 1; }
  Shape grid() const {
    return {Parts, C.Batch.count(), Expr::alias("row_blocks", ceilDiv(C.Rows.count(), RowsUsed)),
            ceilDiv(Columns.count(), Vectors)};
  }
};

class PanelEmitter {
public:
  PanelEmitter(Evaluator &E, const Panels &P, Expr Unit) : E(E), P(P), C(P.C) {
    Index At = unflatten(Unit, P.grid());
    Expr Part = E.define("part", At[0], P.Parts), Steps = ceilDiv(C.Depth.count(), P.Depth);
    First = floorDiv(Part * Steps, P.Parts);
    End = floorDiv((Part + 1) * Steps, P.Parts);
    Outer.set(P.Part, Part);
    C.Batch.place(Outer, E.define("batch", At[1], P.grid()[1]));
    Row = E.define("row_block", At[2], P.grid()[2]) * P.RowsUsed;
    Vector = E.define("column_block", At[3], P.grid()[3]) * P.Vectors;
    Rows = E.define("rows", min(C.Rows.count() - Row, P.RowsUsed), P.Rows + 1);
    Vectors = E.define("vectors", min(P.Columns.count() - Vector, P.Vectors), P.Vectors + 1);
  }

  void emit() {
    Results = E.privateArray("results", C.Reduction->Type, P.Rows * P.Vectors * Lanes);
    for (const Operand &Of : C.Left)
      Lefts.push_back(E.privateArray("left", Of.Value->Type, (P.Rows + Lanes) * (P.Depth + Lanes)));
    for (const Operand &Of : llvm::ArrayRef(C.Right).drop_front(P.inPlace()))
      Rights.push_back(E.privateArray("right", Of.Value->Type, (P.Vectors + 1) * P.Depth * Lanes));
    Expr RowTiles = ceilDiv(Rows, P.TileRows), ColumnTiles = ceilDiv(Vectors, P.TileVectors);
    if (P.closesGaps())
      ColumnTiles = E.define("tiles", ceilDiv(startOf(Vectors), P.TileVectors * Lanes),
                             P.Vectors / P.TileVectors + 1);
    E.loop("step", First, End, 1, ceilDiv(C.Depth.count(), P.Depth), [&](Expr Step) {
      Start = Step * P.Depth;
      Depth = E.define("depth", min(C.Depth.count() - Start, P.Depth), P.Depth + 1);
      for (size_t I = 0; I < Lefts.size(); ++I)
        packLeft(I, RowTiles * P.TileRows);
      packRight(ColumnTiles * P.TileVectors);
      E.loop("column_tile", 0, ColumnTiles, 1, P.Vectors / P.TileVectors, [&](Expr Across) {
        E.loop("row_tile", 0, RowTiles, 1, P.Rows / P.TileRows,
               [&](Expr Down) { multiply(Down * P.TileRows, Across * P.TileVectors); });
      });
    });
    E.loop("row", 0, Rows, 1, P.Rows, [&](Expr I) {
      E.loop("vector", 0, Vectors, 1, P.Vectors, [&](Expr J) {
        forLanesOf(J, [&](Substitution At, const Index &Mask) {
          C.Rows.place(At, Row + I);
          Rewriter Placed(At, Mask);
          const Term *Sum = load(Results, resultAt(I, startOf(J)));
          if (C.Present)
            Sum = C.withoutFalseNaN(E, At, Mask, Sum, First * P.Depth,
                                    min(End * P.Depth, C.Depth.count()));
          Placed.replace(C.result(), Sum);
          E.store(Placed(C.Stores));
        });
      });
    });
  }

private:
  /// Where one of the block's vectors begins among its packed columns.
  Expr startOf(Expr J) const {
    if (!P.closesGaps())
      return J * Lanes;
    Expr PerRun = P.Columns.grid().back(), Gap = PerRun * Lanes - P.Columns.innerExtent();
    return J * Lanes - (floorDiv(Vector + J, PerRun) - floorDiv(Vector, PerRun)) * Gap;
  }
  Expr resultAt(Expr I, Expr Column) const {
    return I * P.Vectors * Lanes + Column + laneVariable(Lanes);
  }
  /// Where vectors overlap, an odd pitch spreads the depth over the sets of the cache.
  Expr rightAt(Expr Column, Expr K) const {
    Expr At = P.closesGaps() ? K * (P.Vectors | 1) * Lanes + Column : Column * P.Depth + K * Lanes;
    return At + laneVariable(Lanes);
  }
  Expr leftAt(size_t Number, Expr I, Expr K) const {
    return C.Left[Number].AlongDepth ? I * (P.Depth + Lanes) + K : K * (P.Rows + Lanes) + I;
  }
  /// A vector past the last repeats it, so that a register tile is always whole.
  Expr vectorAt(Expr J) const { return min(Vector + J, P.Columns.count() - 1); }

  Substitution placed(Expr ColumnVector) const {
    Substitution At = Outer;
    for (auto [Axis, Value] : llvm::zip_equal(P.Columns.Axes, P.Columns.at(ColumnVector)))
      At.set(Axis, Value);
    return At;
  }

  /// Places one vector of columns, once for a whole one and once for one that is cut short.
  void forLanesOf(Expr J, llvm::function_ref<void(Substitution, const Index &)> Body) {
    Expr Step = E.define("column", vectorAt(J), P.Columns.count());
    Substitution At = placed(Step);
    E.when(
        {P.Columns.laneGuard(Step, Lanes - 1)}, [&] { Body(At, {}); },
        [&] { Body(At, {P.Columns.laneGuard(Step, laneVariable(Lanes))}); });
  }

  void packLeft(size_t Number, Expr Count) {
    const Operand &Of = C.Left[Number];
    auto Copy = [&](Expr I, Expr K) {
      E.store(Store{Lefts[Number], leftAt(Number, I, K), Of.at(Outer, Row + I, Start + K, Lanes)});
    };
    auto Run = [&](Expr Length, int64_t Most, llvm::function_ref<void(Expr)> Each) {
      E.loop("run", 0, ceilDiv(Length, Lanes), 1, ceilDiv(Most, Lanes),
             [&](Expr V) { Each(V * Lanes + laneVariable(Lanes)); });
    };
    if (Of.AlongDepth)
      E.loop("row", 0, Count, 1, P.Rows,
             [&](Expr I) { Run(Depth, P.Depth, [&](Expr K) { Copy(I, K); }); });
    else
      E.loop("k", 0, Depth, 1, P.Depth,
             [&](Expr K) { Run(Count, P.Rows, [&](Expr I) { Copy(I, K); }); });
  }

  void packRight(Expr Count) {
    if (Rights.empty())
      return;
    auto Copy = [&](Substitution At, const Index &Mask, Expr J, Expr K) {
      C.Depth.place(At, Start + K);
      Rewriter Placed(At, Mask);
      for (auto [Of, To] : llvm::zip_equal(C.Right, Rights))
        E.store(Store{To, rightAt(startOf(J), K), Placed(Of.Value)});
    };
    auto EachK = [&](llvm::function_ref<void(Expr)> Body) {
      E.loop("k", 0, Depth, 1, P.Depth, Body);
    };
    // The last tile may reach past the block's columns.
    for (int64_t Back = 1; P.closesGaps() && Back <= P.TileVectors; ++Back)
      EachK([&](Expr K) {
        for (const Buffer *To : Rights)
          E.store(Store{To, rightAt((Count - Back) * Lanes, K), literal(To->Type, 0)});
      });
    auto EachVector =
        [&](llvm::function_ref<void(Expr, const Substitution &, const Index &)> Body) {
          E.loop("vector", 0, P.closesGaps() ? Vectors : Count, 1, P.Vectors, [&](Expr J) {
            forLanesOf(J, [&](const Substitution &At, const Index &Mask) { Body(J, At, Mask); });
          });
        };
    // Plain rows are read in their order. Anything else works out a vector's place only once.
    if (!C.Right[0].AlongDepth && P.Columns.Axes.size() == 1)
      EachK([&](Expr K) {
        EachVector(
            [&](Expr J, const Substitution &At, const Index &Mask) { Copy(At, Mask, J, K); });
      });
    else
      EachVector([&](Expr J, const Substitution &At, const Index &Mask) {
        EachK([&](Expr K) { Copy(At, Mask, J, K); });
      });
  }

  Terms rightValues(Expr J, Expr K) const {
    Terms Values;
    for (const Buffer *From : Rights)
      Values.push_back(load(From, rightAt(J * Lanes, K)));
    if (P.inPlace()) {
      Substitution At = placed(vectorAt(J));
      C.Depth.place(At, Start + K);
      Values.push_back(Rewriter(At)(C.Right[0].Value));
    }
    return Values;
  }

  void multiply(Expr Down, Expr Across) {
    Accumulator Of(C.Reduction);
    Terms Sums;
    for (int64_t I = 0; I < P.TileRows * P.TileVectors; ++I)
      Sums.push_back(E.declare("sum", Of.identity()[0], Lanes));
    E.loop(
        "k", 0, Depth, 1, P.Depth,
        [&](Expr K) {
          Terms Next;
          for (auto [I, Sum] : llvm::enumerate(Sums)) {
            Terms Row;
            for (auto [Number, From] : llvm::enumerate(Lefts))
              Row.push_back(load(From, leftAt(Number, Down + I / P.TileVectors, K)));
            Next.push_back(C.step(Outer, Sum, Row, rightValues(Across + I % P.TileVectors, K)));
          }
          E.assign(Sums, Next);
        },
        4);
    auto Keep = [&](bool Anew) {
      for (auto [I, Sum] : llvm::enumerate(Sums)) {
        Expr At = resultAt(Down + I / P.TileVectors, (Across + I % P.TileVectors) * Lanes);
        E.store(Store{Results, At, Anew ? Sum : Of.combine({load(Results, At)}, {Sum})[0]});
      }
    };
    E.when({First * P.Depth - Start}, [&] { Keep(true); }, [&] { Keep(false); });
  }

  Evaluator &E;
  const Panels &P;
  const Contraction &C;
  Substitution Outer;
  Expr Row, Vector, Rows, Vectors, Start, Depth;
  Expr First, End; ///< its steps along the depth
  const Buffer *Results = nullptr;
  llvm::SmallVector<const Buffer *, 1> Lefts, Rights;
};

/// The share of its lanes that a walk through the dimension uses.
double usedLanes(const Dimension &D) {
  double Run = estimated(extentOf(D.Axes.back()));
  return Run / (std::ceil(Run / Lanes) * Lanes);
}

/// Makes the columns one axis, so that vectors run on across its parts as the weight's panels do.
void mergeColumns(Contraction &C) {
  Dimension Merged{{Expr::variable("column", C.Columns.count())}};
  Substitution Place;
  C.Columns.place(Place, Merged.Axes[0]);
  Rewriter Placed(Place);
  C.Columns = C.Right[0].Side = Merged;
  C.Right[0].Value = Placed(C.Right[0].Value);
  C.Present = C.Present ? Placed(C.Present) : nullptr;
  C.Reduction = Placed(C.Reduction);
  C.Stores = Placed(C.Stores);
}

/// Equal blocks of at most `Most`, in whole tiles.
int64_t evenBlock(Expr Count, int64_t Most, int64_t Tile) {
  int64_t Size = Count.constant().value_or(Most);
  return llvm::alignTo(llvm::divideCeil(Size, llvm::divideCeil(Size, Most)), Tile);
}

Stage stageOf(const TargetInfo &Target, Panels P, int64_t TileVectors) {
  /// Enough to even out the load on a few cores; smaller blocks would pack more often.
  constexpr int64_t EnoughBlocks = 8;
  const Contraction &C = P.C;
  bool Wide = size_of(C.Reduction->Type) > 4;
  // A step of anything but a product needs registers of its own.
  int64_t TileRows = Target.choose("tile_rows", C.isProduct() ? 6 : Wide ? 2 : 4, {2, 4, 6, 8, 12});
  TileVectors = Target.choose("tile_vectors", TileVectors, {1, 2, 4});
  int64_t MostRows = Target.choose("block_rows", BlockRows, {48, 96, 384});
  int64_t MostVectors = Target.choose("block_vectors", BlockVectors, {4, 16});
  int64_t MostDepth = Target.choose("block_depth", BlockDepth, {128, 512});
  P.TileRows = std::min(C.Rows.count().constant().value_or(TileRows), TileRows);
  P.TileVectors = std::min(P.Columns.count().constant().value_or(TileVectors), TileVectors);
  P.Depth = llvm::alignTo(evenBlock(C.Depth.count(), MostDepth / (Wide ? 2 : 1), 1), Lanes);
  // Rows that lie in vectors are packed from the start of one, and so are an image's.
  bool InVectors = C.Left[0].Padded || (!C.Left[0].AlongDepth && C.Rows.Axes.size() > 1 &&
                                        mod(extentOf(C.Rows.Axes.back()), Lanes) == 0);
  int64_t Step = InVectors ? std::lcm(P.TileRows, Lanes) : P.TileRows;
  for (int64_t Shrink = 1; Shrink <= 4; Shrink *= 2) {
    P.RowsUsed = P.Rows = evenBlock(C.Rows.count(), MostRows / Shrink, Step);
    P.Vectors = evenBlock(P.Columns.count(), MostVectors / (Shrink > 1 ? 2 : 1), P.TileVectors);
    if (estimated(product(P.grid())) >= EnoughBlocks)
      break;
  }
  if (Expr Count = C.Rows.count(); !Count.constant()) {
    Expr Wanted = ceilDiv(EnoughBlocks, max(P.grid()[0] * P.grid()[1] * P.grid()[3], 1));
    Expr Blocks = max(ceilDiv(Count, P.Rows), min(max(floorDiv(Count, BlockRows / 4), 1), Wanted));
    P.RowsUsed = Expr::alias("tiles", ceilDiv(Count, Expr::alias("blocks", Blocks) * Step)) * Step;
  }
  return {fmt::format("contraction, {} x {} in registers over panels{}", P.TileRows,
                      P.TileVectors * Lanes, P.inPlace() ? " packed ahead" : ""),
          product(P.grid()), 1, [P](Evaluator &E, Expr Unit) { PanelEmitter(E, P, Unit).emit(); }};
}

/// Adds the stage, cut along the depth where its blocks alone would leave cores idle.
void addPanels(Planner P, const Panels &Plan, int64_t TileVectors) {
  /// A part this long takes far more time than adding it to the others.
  constexpr int64_t ShortestPart = 8 * BlockDepth;
  const Contraction &C = Plan.C;
  int64_t Wanted = P.Target.EnoughGroups;
  Expr Blocks = C.Batch.count() * ceilDiv(C.Rows.count(), BlockRows) *
                ceilDiv(Plan.Columns.count(), BlockVectors);
  if (auto Cut = P.option({Wanted / 4 - Blocks, C.Depth.count() - 2 * ShortestPart})) {
    Panels Each = Plan;
    Each.Parts = Expr::alias(
        "parts", min(floorDiv(Wanted, max(Blocks, 1)), floorDiv(C.Depth.count(), ShortestPart)));
    planInParts(*Cut, C.nest(), Each.Parts, true, [&](std::vector<Store> Partials, Expr Part) {
      Each.C.Stores = std::move(Partials);
      Each.Part = Part;
      return stageOf(P.Target, Each, TileVectors);
    });
  }
  P.add(stageOf(P.Target, Plan, TileVectors));
}

} // namespace

void planInPanels(Planner P, const Contraction &Given) {
  Panels Plan{Given};
  Contraction &C = Plan.C;
  /// Turning the result around scatters its stores, which pays only for far fuller vectors.
  constexpr double WorthTurning = 1.5;
  if (usedLanes(C.Rows) > WorthTurning * usedLanes(C.Columns))
    C = C.turned();
  if (Plan.inPlace() && mod(extentOf(C.Columns.Axes.back()), Lanes) != 0)
    mergeColumns(C);
  Plan.Columns = {C.Columns.Axes};
  Plan.Columns.useLanes(Lanes);
  // AVX-512 has twice the registers, each twice as wide.
  if (auto Wide = P.option({deviceFact(format::DeviceFact::float_lanes) - Lanes}))
    addPanels(*Wide, Plan, 4);
  addPanels(P, Plan, 1);
}

} // namespace clinker
