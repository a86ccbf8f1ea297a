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
/// A 16-bit tile this wide reads a quarter less for its work, but has a multiprocessor to itself.
/// Nothing hides its start and its epilogue, so it pays only from some depth and rounds on.
constexpr int64_t WideTile = 256, WideTileDepth = 512, WideTileRounds = 6;
/// Smaller products are over before the ring has filled.
constexpr int64_t ShortestSide = 32, FewestHalfSteps = 1 << 21, FewestSplitSteps = 1 << 26;

/// A batch of f32 matrices whose three sides come to less leaves most of each tile empty.
constexpr int64_t SmallestSplitSides = 192;

struct WarpPlan {
  bool Warpgroups;
  int64_t WarpRows, WarpColumns;
  int64_t Stages;
  bool Turned; ///< the stores run along the rows
  /// The products that may still run when the next step starts. Each keeps its stage of the ring.
  int64_t Lag = 0;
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

  /// Fills an operand's tile, or one of its planes, so many bytes into each stage of the ring.
  struct Feed : TileFiller {
    int64_t Offset;
  };

  void addFeeds(std::vector<Feed> &Feeds, SharedTile Tile, const Operand &Of, Expr Corner,
                int64_t Offset) {
    int64_t Count = Of.Unsplit ? std::exchange(Tile.Planes, 1) : 1;
    for (int64_t Plane = 0; Plane < Count; ++Plane) {
      Substitution Outer = At.Outer;
      Outer.set(Operand::plane(), Plane);
      auto Place = [this, &Of, Outer, Corner](Expr Step, Expr Side, Expr Depth, unsigned Lanes) {
        return Of.at(Outer, Corner + Side, Step * G.Depth + Depth, Lanes);
      };
      Feeds.push_back({TileFiller(E, Tile, Place), Offset + Plane * Tile.bytes()});
    }
  }

  void accumulate(const Fragments &Sums) {
    Expr Ring = allocateTiles(E, ringBytes());
    std::vector<Feed> Feeds;
    addFeeds(Feeds, A, C.Left[0], At.Row, 0);
    size_t Right = Feeds.size();
    addFeeds(Feeds, B, C.Right[0], At.Column, A.bytes());
    auto Slot = [&](size_t I, Expr Step) {
      return Ring + mod(Step, S.Stages) * (A.bytes() + B.bytes()) + Feeds[I].Offset;
    };
    auto Filled = [&](size_t I, Expr Step) {
      SharedTile Tile = Feeds[I].tile(Slot(I, Step));
      Tile.Planes = A.Planes;
      return Tile;
    };
    auto Existing = [&](Expr Step) { return E.define("next", Step, At.Last + 1); };
    auto StartCopies = [&](Expr Step) {
      E.when({At.End - 1 - Step}, [&] {
        for (auto [I, Each] : llvm::enumerate(Feeds))
          if (Each.copiesAsync())
            Each.fill(Existing(Step), Slot(I, Step));
      });
      Unit.commitCopies();
    };
    for (int64_t Ahead = 0; Ahead < S.Stages - 1 - S.Lag; ++Ahead)
      StartCopies(At.First + Ahead);
    // An operand that goes by registers is read two steps ahead, and written one step ahead.
    std::vector<Terms> Held(Feeds.size());
    for (auto [I, Each] : llvm::enumerate(Feeds))
      if (!Each.copiesAsync()) {
        Each.fill(Existing(min(At.First, At.Last)), Slot(I, At.First));
        for (const Term *Value : Each.read(Existing(min(At.First + 1, At.Last))))
          Held[I].push_back(E.declare("held", Value, Each.lanes()));
      }

    E.loop("step", At.First, At.End, 1, At.Last + 1, [&](Expr Step) {
      auto Multiply = [&] {
        Unit.multiply(Sums, Filled(0, Step), Row, Filled(Right, Step), Column, true);
      };
      Unit.awaitTiles(S.Stages - 2 - S.Lag);
      if (S.Warpgroups)
        Multiply();
      StartCopies(Step + S.Stages - 1 - S.Lag);
      for (auto [I, Each] : llvm::enumerate(Feeds))
        if (!Each.copiesAsync()) {
          Each.write(Held[I], Slot(I, Step + 1));
          E.assign(Held[I], Each.read(Existing(min(Step + 2, At.Last))));
        }
      if (!S.Warpgroups)
        Multiply();
      Unit.await(Sums, S.Lag);
    });
    if (S.Lag > 0)
      Unit.await(Sums);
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

bool isSplit(const Contraction &C) { return C.Left[0].whole()->Type == DType::f32; }

void addTiles(const Planner &P, const Contraction &C, bool Warpgroups, int64_t Rows,
              int64_t Columns, bool Turned = false) {
  bool Split = isSplit(C);
  Rows = P.Target.choose("tile_rows", Rows, {64, LargestTile});
  if (!Turned)
    Columns = P.Target.choose("tile_columns", Columns, {64, LargestTile, WideTile},
                              Warpgroups && !Split ? WideTile : LargestTile);
  // Hopper's rings leave room for a second group. Older cards promise only 48 KiB.
  TileGrid Grid{Rows, Columns, (Warpgroups ? 64 : 32) / (Split ? 2 : 1)};
  WarpPlan S{Warpgroups, 16, Columns, Split ? 2 : 3, Turned};
  if (Warpgroups && !Split) {
    int64_t Longest = std::min<int64_t>(6 * 2 * LargestTile / (Rows + Columns), 6);
    // With no other group to hide the wait for memory, a longer ring does.
    if (Columns == WideTile)
      S.Stages = Longest;
    else if (Rows + Columns <= LargestTile || knownAtLeast(P.Target.Processors, Grid.tiles(C)))
      S.Stages = std::min<int64_t>(3 * 2 * LargestTile / (Rows + Columns), 6);
    S.Stages = P.Target.choose("stages", S.Stages, {2, 3, 4, 6}, Longest);
    S.Lag = Columns == WideTile && S.Stages > 2;
  }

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

/// wgmma takes rows 64 at a time but columns 16 at a time, so a short side goes across.
void planShortRows(Planner &P, const Contraction &C) {
  /// A few tokens' product takes as long as reading its weights, if those are this many.
  constexpr int64_t FewRows = 32, ManyWeights = 1 << 22;
  bool Fixed = C.Rows.count().constant().has_value(), Half = !isSplit(C);
  int64_t Short = llvm::alignTo(C.Rows.count().constant().value_or(FewRows), 16);
  if (Short % 64 == 0 || Short > LargestTile || (!Fixed && !Half))
    return;
  Expr Long = C.Columns.count() * C.Batch.count();
  if (auto Filled = Fixed ? P.option({Long - LargestTile * P.Target.Processors}) : std::nullopt)
    addTiles(*Filled, C.turned(), true, Short > 64 ? 64 : LargestTile, Short, true);
  if (auto Streamed = Half && Short <= FewRows
                          ? P.option({Short - C.Rows.count(), Long * C.Depth.count() - ManyWeights})
                          : std::nullopt)
    addTiles(*Streamed, C.turned(), true, 64, Short, true);
}

void planWideTiles(Planner &P, const Contraction &C) {
  if (isSplit(C))
    return;
  Expr Tiles = TileGrid{LargestTile, WideTile, 1}.tiles(C);
  Expr Fits = 11 * TileGrid{LargestTile, LargestTile, 1}.tiles(C) - 20 * Tiles;
  if (auto Filled = P.option({C.Rows.count() - 1 - LargestTile / 2, C.Depth.count() - WideTileDepth,
                              Fits, Tiles - WideTileRounds * P.Target.Processors}))
    addTiles(*Filled, C, true, LargestTile, WideTile);
}

void planTiles(Planner P, const Contraction &C) {
  forTensorCores(P, [&](Planner &Each, bool Warpgroups) {
    if (Warpgroups) {
      planShortRows(Each, C);
      planWideTiles(Each, C);
    }
    for (int64_t Rows = C.Rows.tileSide(64, LargestTile); Rows >= 64; Rows /= 2) {
      TileGrid Large{Rows, C.Columns.tileSide(32, LargestTile), 1};
      // The taller tile is worth up to a fifth more rows past the end.
      Expr Tall = 6 * 64 * ceilDiv(C.Rows.count(), 64) - 5 * Rows * ceilDiv(C.Rows.count(), Rows);
      if (auto Filled = Each.option(
              {Tall, C.Columns.count() - 1 - (Large.Columns == LargestTile ? LargestTile / 2 : 0),
               Large.tiles(C) -
                   (Rows == 64 ? P.Target.Processors * 3 / 4 : P.Target.EnoughGroups / 10)}))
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

/// Has a launch ahead split a large convolution's weights, which every tile would do again, and its
/// image if that is copied anyway. Planes are half as many bytes again, so other products lose.
void planFromPlanes(Planner &P, Contraction C) {
  /// About where the extra launch costs a tenth of the product.
  constexpr int64_t FewestSteps = 1 << 30, MostElements = 1 << 28;
  auto IsLong = [](Expr Axis) { return estimated(extentOf(Axis)) >= FewestChannels; };
  if (!(isWindow(C, C.Left[0]) || isWindow(C, C.Right[0])) || llvm::none_of(C.Depth.Axes, IsLong))
    return;
  Index Guards{deviceFact(format::DeviceFact::warpgroup_products) - 1,
               C.multiplications() - FewestSteps};
  for (const Term *Load : loadsOf({C.Left[0].Value, C.Right[0].Value}))
    Guards.push_back(MostElements - Load->From->Count);
  std::optional<Planner> Large =
      P.Target.choose("planes", true, {false}) ? P.option(Guards) : std::nullopt;
  if (!Large)
    return;
  putChannelsLast(*Large, C, CopyLanes, true);
  repack(*Large, C, C.Left[0], true);
  repack(*Large, C, C.Right[0], true);
  planTiles(*Large, C);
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
  } else {
    planFromPlanes(*Large, C);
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
