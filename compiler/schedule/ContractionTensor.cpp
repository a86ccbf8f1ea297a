// Products on NVIDIA's tensor cores. Tiles stream through a ring in local memory, and the results
// pass through it once more so that the epilogue runs along the output's rows.
//
// An f32 product is split into bf16 planes, and each tile's sum joins the result by an ordinary
// addition. Infinite operands make that NaN, so a NaN result is computed again the plain way.

#include "compiler/schedule/Cost.h"
#include "compiler/schedule/MatrixUnit.h"

#include <fmt/core.h>
#include <numeric>

namespace clinker {
namespace {

/// Elements in the 16 bytes that one asynchronous copy moves.
constexpr int64_t CopyLanes = 8;
/// Two groups of this tile fit a multiprocessor, and each hides the other's epilogue.
constexpr int64_t LargestTile = 128;
/// Smaller products are over before the ring has filled.
constexpr int64_t ShortestSide = 32, FewestHalfSteps = 1 << 21, FewestSplitSteps = 1 << 26;

/// A batch of f32 matrices whose three sides come to less leaves most of each tile empty.
constexpr int64_t SmallestSplitSides = 192;

struct WarpPlan {
  bool Warpgroups;
  int64_t WarpRows, WarpColumns;
  int64_t Stages;
  bool Turned; ///< the stores run along the rows
};

class TensorEmitter {
public:
  TensorEmitter(Evaluator &E, const Contraction &C, const TileGrid &G, const WarpPlan &S,
                Expr Group)
      : E(E), C(C), G(G), S(S), At(G.locate(E, C, Group)),
        A(SharedTile::of(C.Left[0], G.Rows, G.Depth)),
        B(SharedTile::of(C.Right[0], G.Columns, G.Depth)),
        Unit(E, A.Planes > 1 ? DType::bf16 : C.Left[0].Value->Type, S.Warpgroups) {
    Index Warp = unflatten(floorDiv(E.Item, 32), {G.Rows / S.WarpRows, G.Columns / S.WarpColumns});
    Row = Warp[0] * S.WarpRows;
    Column = Warp[1] * S.WarpColumns;
  }

  void emit() {
    Fragments Sums = Fragments::declare(E, "sums", S.WarpRows, S.WarpColumns);
    E.reusingLocalMemory([&] {
      accumulate(Sums);
      Unit.awaitTiles(0);
    });
    finish(Sums);
  }

private:
  int64_t ringBytes() const { return S.Stages * (A.bytes() + B.bytes()); }

  void accumulate(const Fragments &Sums) {
    Expr Ring = allocateTiles(E, ringBytes());
    auto Filler = [&](const SharedTile &Tile, const Operand &Of, Expr Corner) {
      return TileFiller(E, Tile,
                        [this, &Of, Corner](Expr Step, Expr Side, Expr Depth, unsigned Lanes) {
                          return Of.at(At.Outer, Corner + Side, Step * G.Depth + Depth, Lanes);
                        });
    };
    std::array Fillers{Filler(A, C.Left[0], At.Row), Filler(B, C.Right[0], At.Column)};
    auto Slot = [&](size_t Operand, Expr Step) {
      return Ring + mod(Step, S.Stages) * (A.bytes() + B.bytes()) + Operand * A.bytes();
    };
    auto Existing = [&](Expr Step) { return E.define("next", Step, At.Last + 1); };
    auto StartCopies = [&](Expr Step) {
      E.when({At.End - 1 - Step}, [&] {
        for (auto [I, Each] : llvm::enumerate(Fillers))
          if (Each.copiesAsync())
            Each.fill(Existing(Step), Slot(I, Step));
      });
      Unit.commitCopies();
    };
    for (int64_t Ahead = 0; Ahead < S.Stages - 1; ++Ahead)
      StartCopies(At.First + Ahead);
    // An operand that goes by registers is read two steps ahead, and written one step ahead.
    std::array<Terms, 2> Held;
    for (auto [I, Each] : llvm::enumerate(Fillers))
      if (!Each.copiesAsync()) {
        Each.fill(Existing(min(At.First, At.Last)), Slot(I, At.First));
        for (const Term *Value : Each.read(Existing(min(At.First + 1, At.Last))))
          Held[I].push_back(E.declare("held", Value, Each.lanes()));
      }

    E.loop("step", At.First, At.End, 1, At.Last + 1, [&](Expr Step) {
      auto Multiply = [&] {
        Unit.multiply(Sums, Fillers[0].tile(Slot(0, Step)), Row, Fillers[1].tile(Slot(1, Step)),
                      Column, true);
      };
      Unit.awaitTiles(S.Stages - 2);
      if (S.Warpgroups)
        Multiply();
      StartCopies(Step + S.Stages - 1);
      for (auto [I, Each] : llvm::enumerate(Fillers))
        if (!Each.copiesAsync()) {
          Each.write(Held[I], Slot(I, Step + 1));
          E.assign(Held[I], Each.read(Existing(min(Step + 2, At.Last))));
        }
      if (!S.Warpgroups)
        Multiply();
      Unit.await(Sums);
    });
  }

  void finish(const Fragments &Sums) {
    /// Vectors that are finished together, so that the epilogue's loads overlap.
    constexpr int64_t MostAtOnce = 4;
    int64_t Rows = G.Rows;
    auto Pitch = [&] { return S.Turned ? Rows + 4 : G.Columns + 8; };
    auto Size = [&] { return Pitch() * (S.Turned ? G.Columns : Rows); };
    auto Place = [&](Expr I, Expr J) { return S.Turned ? J * Pitch() + I : I * Pitch() + J; };
    while (Size() * 4 > ringBytes() && Rows > S.WarpRows)
      Rows /= 2;
    const Buffer *Results = E.shared("results", DType::f32, Size());
    TileShare Share{G.Columns, Rows, S.Turned,
                    E.knownMultiple((S.Turned ? C.Rows : C.Columns).count(), 4) ? 4U : 1U,
                    E.GroupSize};
    int64_t AtOnce = std::gcd(Share.turns(), MostAtOnce);
    E.loop("band", G.Rows / Rows, [&](Expr Band) {
      E.when({Row - Band * Rows, (Band + 1) * Rows - 1 - Row}, [&] {
        for (int64_t I = 0; I < Sums.count(); I += 2) {
          Expr To = Place(Row - Band * Rows + Sums.row(E, I),
                          Column + Sums.column(E, I) + laneVariable(2));
          E.store(Store{Results, To, Sums.pair(E, I)});
        }
      });
      E.barrier();
      E.loop("turn", Share.turns() / AtOnce, [&](Expr Turn) {
        std::vector<Store> Stores;
        for (int64_t Each = 0; Each < AtOnce; ++Each) {
          TileShare::Place In = Share.at(E.Item, Turn * AtOnce + Each, laneVariable(Share.Lanes));
          Expr I = At.Row + Band * Rows + In.Depth, J = At.Column + In.Side;
          const Term *Value = load(Results, Place(In.Depth, In.Side));
          if (A.Planes > 1 || C.Present)
            Value = G.withoutFalseNaN(E, C, At, I, J, Value);
          llvm::append_range(Stores, C.finish(At.Outer, I, J, Value));
        }
        E.store(Stores);
      });
      if (Rows < G.Rows)
        E.barrier();
    });
  }

  Evaluator &E;
  const Contraction &C;
  const TileGrid &G;
  const WarpPlan &S;
  TileGrid::Position At;
  SharedTile A, B;
  MatrixUnit Unit;
  Expr Row, Column;
};

void addTiles(const Planner &P, const Contraction &C, bool Warpgroups, int64_t Rows,
              int64_t Columns, bool Turned = false) {
  bool Split = C.Left[0].Value->Type == DType::f32;
  if (!Turned) {
    Rows = P.Target.choose("tile_rows", Rows, {64, LargestTile});
    Columns = P.Target.choose("tile_columns", Columns, {64, LargestTile});
  }
  // Hopper's rings leave room for a second group. Older cards promise only 48 KiB.
  TileGrid Grid{Rows, Columns, (Warpgroups ? 64 : 32) / (Split ? 2 : 1)};
  WarpPlan S{Warpgroups, 16, Columns, Split ? 2 : 3, Turned};
  // With no other group to hide the wait for memory, a longer ring does.
  if (Warpgroups && !Split &&
      (Rows + Columns <= LargestTile || knownAtLeast(P.Target.Processors, Grid.tiles(C))))
    S.Stages = std::min<int64_t>(3 * 2 * LargestTile / (Rows + Columns), 6);
  if (Warpgroups && !Split)
    S.Stages =
        P.Target.choose("stages", S.Stages, {2, 3, 4, 6}, 4 * 2 * LargestTile / (Rows + Columns));
  if (!Warpgroups) {
    S.WarpRows = Rows / 2;
    S.WarpColumns = Split && Columns > 64 ? Columns / 4 : Columns / 2;
  }

  auto GroupSize = unsigned(32 * Rows / S.WarpRows * Columns / S.WarpColumns);
  addTiled(P, C, Grid, [&](const Contraction &Own, const TileGrid &G) -> Stage {
    return {fmt::format("contraction, {} x {} x {} on tensor cores ({}{})", Rows, Columns, G.Depth,
                        Warpgroups ? "wgmma" : "mma.sync", Split ? ", split f32" : ""),
            G.tiles(Own) * G.Parts, GroupSize,
            [=](Evaluator &E, Expr Group) { TensorEmitter(E, Own, G, S, Group).emit(); }};
  });
}

void planTiles(Planner P, const Contraction &C) {
  forTensorCores(P, [&](Planner &Each, bool Warpgroups) {
    // wgmma takes rows 64 at a time but columns 16 at a time, so a short side goes across.
    int64_t Short = C.Rows.count().constant().value_or(LargestTile);
    if (Warpgroups && Short < LargestTile && llvm::alignTo(Short, 16) < llvm::alignTo(Short, 64))
      if (auto Long = Each.option(
              {C.Columns.count() * C.Batch.count() - LargestTile * P.Target.Processors}))
        addTiles(*Long, C.turned(), true, Short > 64 ? 64 : LargestTile, llvm::alignTo(Short, 16),
                 true);
    for (int64_t Rows = C.Rows.tileSide(64, LargestTile); Rows >= 64; Rows /= 2) {
      TileGrid Large{Rows, C.Columns.tileSide(32, LargestTile), 1};
      Expr Tall = Rows == 64 ? 0 : C.Rows.count() - 1 - Rows / 2;
      if (auto Filled =
              Each.option({Tall, Large.tiles(C) - (Rows == 64 ? P.Target.Processors * 3 / 4
                                                              : P.Target.EnoughGroups / 10)}))
        addTiles(*Filled, C, Warpgroups, Large.Rows, Large.Columns);
      if (!Warpgroups)
        break;
    }
    if (!Each.done())
      addTiles(Each, C, Warpgroups, 64, C.Columns.tileSide(32, 64));
  });
}

/// The sizes that must be multiples of a copy for the operand to be copied as it lies, if any do.
std::optional<Index> copyConditions(const Operand &Of) {
  const Term *Load = Of.Value;
  if (Of.Padded)
    return Index{};
  // Padding is copied as zeros, if whole vectors share their guards.
  if (isAmongZeros(Load) && !holds(Load->Guards)->uses(Of.run().Axes.back()))
    Load = Load->Operands[0];
  if (Load->K != Term::Load)
    return std::nullopt;
  Expr Inner = Of.run().Axes.back();
  if (strideOf(Load, Inner) != Expr(1))
    return std::nullopt;
  Index Sizes{extentOf(Inner)};
  Expr Rest = Load->At - Inner;
  for (const Monomial &M : Rest.terms()) {
    Monomial Stride = M;
    llvm::erase_if(Stride.Factors, [](const Atom *A) { return !A->Variables.empty(); });
    Sizes.push_back(Expr::of(Stride));
  }
  if (llvm::any_of(Sizes, [](Expr Size) { return Size.constant().value_or(0) % CopyLanes != 0; }))
    return std::nullopt;
  return Sizes;
}

} // namespace

void planOnTensorCores(Planner &P, const Contraction &Given) {
  if (!Given.isProduct())
    return;
  Contraction C = Given;
  const Term *Left = narrowed(C.Left[0].Value), *Right = narrowed(C.Right[0].Value);
  bool Half = Left->Type == Right->Type && Left->Type != DType::f32;
  std::optional<Planner> Large = P.option(
      {deviceFact(format::DeviceFact::compute_capability) - 80,
       C.Rows.count() - (Half ? 8 : ShortestSide), C.Columns.count() - ShortestSide,
       C.Depth.count() - ShortestSide,
       C.multiplications() - (Half ? FewestHalfSteps : FewestSplitSteps),
       Half ? 0 : C.Rows.count() + C.Columns.count() + C.Depth.count() - SmallestSplitSides});
  if (!Large)
    return;
  if (Half) {
    C.Left[0].Value = Left;
    C.Right[0].Value = Right;
  }
  putChannelsLast(*Large, C, Half ? CopyLanes : 4);
  Index Sizes{C.Columns.count()};
  if (!Half) {
    for (const Operand &Of : {C.Left[0], C.Right[0]})
      if (!Of.Padded)
        Sizes.push_back(Of.run().count());
    if (auto Whole = Large->optionMultiples(Sizes, 4))
      planTiles(*Whole, C);
    return planTiles(*Large, C);
  }
  std::optional<Index> OfLeft = copyConditions(C.Left[0]), OfRight = copyConditions(C.Right[0]);
  if (OfLeft && OfRight) {
    Sizes.append(*OfLeft);
    Sizes.append(*OfRight);
    if (auto Whole = Large->optionMultiples(Sizes, CopyLanes))
      planTiles(*Whole, C);
  }
  if (Large->done())
    return;
  for (auto [Of, Conditions] : {std::pair(&C.Left[0], OfLeft), std::pair(&C.Right[0], OfRight)})
    if (!Conditions ||
        !llvm::all_of(*Conditions, [](Expr Size) { return mod(Size, CopyLanes) == 0; }))
      repack(*Large, C, *Of);
  planTiles(*Large, C);
}

} // namespace clinker
