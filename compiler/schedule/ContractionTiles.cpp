// Contractions on any GPU: tiles of both operands in local memory, two deep so that the next is
// read while this one is used, and a block of results in each work-item's registers. Small results
// share out the depth among the work-items too.

#include "compiler/schedule/Contraction.h"
#include "compiler/schedule/Cost.h"
#include "compiler/schedule/Team.h"

#include <fmt/core.h>

namespace clinker {
namespace {

constexpr int64_t Lanes = 4;
/// A work-item's vectors in each direction, in the largest tile: 64 results, which is all that
/// leaves room for two groups in a multiprocessor's registers.
constexpr int64_t LargestTile = 128, LargestBlock = 2;

class TileEmitter {
public:
  TileEmitter(Evaluator &E, const Contraction &C, const TileGrid &G, int64_t Block, Expr Group)
      : E(E), C(C), G(G), Block(Block), At(G.locate(E, C, Group)), Down(G.Rows / Block / Lanes),
        Across(G.Columns / Block / Lanes), Slices(E.GroupSize / (Down * Across)) {
    // Runs of 32 work-items are 4 by 8, so that each reads few different vectors of both tiles.
    int64_t Width = std::min<int64_t>(Across, 8), Height = std::min<int64_t>(Down, 32 / Width);
    Index Parts = unflatten(E.Item, {Slices, Down / Height, Across / Width, Height, Width});
    Slice = E.define("slice", Parts[0], Slices);
    Y = E.define("down", Parts[1] * Height + Parts[3], Down);
    X = E.define("across", Parts[2] * Width + Parts[4], Across);
  }

  void emit() {
    Accumulator Of(C.Reduction);
    for (int64_t I = 0; I < Block * Lanes * Block; ++I)
      Sums.push_back(E.declare("sum", Of.identity()[0], Lanes));
    E.reusingLocalMemory([&] { accumulate(); });
    std::vector<PartialResult> Found;
    for (const Term *Sum : Sums)
      Found.push_back({Of, {Sum}});
    combineAcross(E, {Slices, Down * Across, Slice}, Found, true);
    E.when({-Slice}, [&] {
      for (auto [I, Part] : llvm::enumerate(Found)) {
        Expr Row = At.Row + rowOf(I / Block / Lanes, I / Block % Lanes),
             Column = At.Column + columnOf(I % Block);
        const Term *Sum = Part.Value[0];
        E.store(C.finish(At.Outer, Row, Column,
                         C.Present ? G.withoutFalseNaN(E, C, At, Row, Column, Sum) : Sum));
      }
    });
  }

private:
  struct Tile {
    const Operand &Of;
    Expr Corner;
    int64_t Side;
    const Buffer *Memory;
    /// The padding spreads a transposing write over the banks.
    int64_t pitch() const { return Side + Lanes; }
  };

  Expr rowOf(int64_t Vector, Expr Lane) const { return (Vector * Down + Y) * Lanes + Lane; }
  Expr columnOf(int64_t Vector) const {
    return (Vector * Across + X) * Lanes + laneVariable(Lanes);
  }
  Expr placeIn(const Tile &T, Expr Half, Expr Side, Expr Depth) const {
    return (Half * G.Depth + Depth) * T.pitch() + Side;
  }

  /// Reads a step's tiles into registers, and returns the stores that put them in local memory.
  std::vector<Store> fetch(Expr Step, Expr Half) {
    std::vector<Store> Stores;
    Step = E.define("next", min(Step, At.Last), At.Last + 1);
    for (const Tile &T : Tiles) {
      // Runs along the depth are turned: shorter pieces of them waste requests to memory, and
      // longer ones meet in the same banks.
      TileShare Share{T.Side, G.Depth,     T.Of.AlongDepth,
                      Lanes,  E.GroupSize, T.Of.AlongDepth ? 4 * Lanes : 0};
      for (int64_t Turn = 0; Turn < Share.turns(); ++Turn) {
        auto [Side, Depth, Inside] = Share.at(E.Item, Turn, laneVariable(Lanes));
        const Term *Value = T.Of.at(At.Outer, T.Corner + Side, Step * G.Depth + Depth, Lanes);
        Value = E.freeze(amongZeros({Inside}, Value));
        Stores.push_back({T.Memory, placeIn(T, Half, Side, Depth), Value, {Inside}});
      }
    }
    return Stores;
  }

  void multiply(Expr Half, Expr Depth) {
    auto Read = [&](llvm::ArrayRef<Tile> Some, Expr Side) {
      Terms Values;
      for (const Tile &T : Some)
        Values.push_back(E.freeze(load(T.Memory, placeIn(T, Half, Side, Depth))));
      return Values;
    };
    llvm::SmallVector<Terms, LargestBlock> Rows, Columns;
    for (int64_t V = 0; V < Block; ++V) {
      Rows.push_back(
          Read(llvm::ArrayRef(Tiles).take_front(C.Left.size()), rowOf(V, laneVariable(Lanes))));
      Columns.push_back(Read(llvm::ArrayRef(Tiles).drop_front(C.Left.size()), columnOf(V)));
    }
    Terms Next;
    for (auto [I, Sum] : llvm::enumerate(Sums)) {
      Terms Row = Rows[I / Block / Lanes];
      for (const Term *&Value : Row)
        Value = laneOf(Value, Lanes, I / Block % Lanes);
      Next.push_back(C.step(At.Outer, Sum, Row, Columns[I % Block]));
    }
    E.assign(Sums, Next);
  }

  void accumulate() {
    auto AddTiles = [&](llvm::ArrayRef<Operand> Operands, Expr Corner, int64_t Side) {
      for (const Operand &Of : Operands)
        Tiles.push_back(
            {Of, Corner, Side, E.shared("tile", Of.Value->Type, 2 * G.Depth * (Side + Lanes))});
    };
    AddTiles(C.Left, At.Row, G.Rows);
    AddTiles(C.Right, At.Column, G.Columns);
    E.store(fetch(At.First, mod(At.First, 2)));
    E.barrier();
    E.loop("step", At.First, At.End, 1, At.Last + 1, [&](Expr Step) {
      Expr Half = E.define("half_now", mod(Step, 2), 2);
      std::vector<Store> Next = fetch(Step + 1, 1 - Half);
      auto Whole = [&] {
        int64_t Count = G.Depth / Slices;
        E.loop("k", 0, Count, 1, Count, [&](Expr K) { multiply(Half, K * Slices + Slice); }, Count);
      };
      // Zeros add nothing to a product, but may to anything else.
      Expr Left = C.Depth.count() - Step * G.Depth;
      E.when({C.isProduct() ? 0 : Left - G.Depth}, Whole, [&] {
        E.loop("k", Slice, Left, Slices, G.Depth, [&](Expr K) { multiply(Half, K); });
      });
      E.store(Next);
      E.barrier();
    });
  }

  Evaluator &E;
  const Contraction &C;
  const TileGrid &G;
  int64_t Block;
  TileGrid::Position At;
  int64_t Down, Across, Slices;
  Expr Slice, Y, X;
  Terms Sums;
  std::vector<Tile> Tiles;
};

int64_t localBytes(const Contraction &C, const TileGrid &G) {
  int64_t Bytes = 0;
  for (const Operand &Of : llvm::concat<const Operand>(C.Left, C.Right)) {
    int64_t Side = Of.Side.Axes == C.Rows.Axes ? G.Rows : G.Columns;
    Bytes += 2 * G.Depth * (Side + Lanes) * int64_t(size_of(Of.Value->Type)) +
             int64_t(format::buffer_alignment);
  }
  return Bytes;
}

/// Tiles of up to `Side` each way, if they fit.
std::optional<TileGrid> gridFor(const TargetInfo &Target, const Contraction &C, int64_t Side) {
  TileGrid G{C.Rows.tileSide(Lanes, Side), C.Columns.tileSide(Lanes, Side), 8};
  int64_t Slices = 1;
  if (Side == LargestTile) {
    if (G.Rows != Side || G.Columns != Side || size_of(C.Reduction->Type) > 4)
      return std::nullopt;
  } else {
    Slices = Target.GroupSize * Lanes * Lanes / (G.Rows * G.Columns);
    int64_t Depth = llvm::PowerOf2Ceil(C.Depth.count().constant().value_or(INT32_MAX));
    if (Side < 64 && 4 * Slices > Depth)
      return std::nullopt;
    G.Depth = std::clamp(Depth, std::max(Slices, Lanes), std::max<int64_t>(16, 8 * Slices));
  }
  G.Depth = std::max(Target.choose("depth", G.Depth, {8, 16, 32}), Slices);
  while (localBytes(C, G) > Target.LocalBytes && G.Depth > std::max(Slices, Lanes))
    G.Depth /= 2;
  if (localBytes(C, G) > Target.LocalBytes)
    return std::nullopt;
  return G;
}

} // namespace

void planInLocalTiles(Planner P, const Contraction &C) {
  auto Add = [&](Planner To, const TileGrid &Grid) {
    int64_t Block = Grid.Rows == LargestTile ? LargestBlock : 1;
    auto Make = [&](const Contraction &Own, const TileGrid &G) -> Stage {
      return {fmt::format("contraction, {} x {} x {} in local memory", G.Rows, G.Columns, G.Depth),
              G.tiles(Own) * G.Parts, P.Target.GroupSize,
              [=](Evaluator &E, Expr Group) { TileEmitter(E, Own, G, Block, Group).emit(); }};
    };
    if (auto Whole = Block > 1 ? To.optionMultiples({C.Left[0].run().count(),
                                                     C.Right[0].run().count(), C.Columns.count()},
                                                    Lanes)
                               : std::nullopt)
      Whole->add(Make(C, Grid));
    if (Block > 1)
      To.add(Make(C, Grid));
    else
      addTiled(To, C, Grid, Make);
  };
  if (int64_t Side = P.Target.choose("tile", 0, {32, 64, LargestTile}))
    if (std::optional<TileGrid> Grid = gridFor(P.Target, C, Side))
      return Add(P, *Grid);
  // The largest tiles of which there are enough, or whose depth is long enough to be cut.
  int64_t Enough = P.Target.EnoughGroups / 8 - 8;
  std::optional<TileGrid> Smallest;
  bool Fixed = C.multiplications().constant().has_value();
  for (int64_t Side = LargestTile; Side >= (Fixed ? 16 : 32); Side /= 2) {
    std::optional<TileGrid> Grid = gridFor(P.Target, C, Side);
    if (!Grid)
      continue;
    Smallest = Grid;
    constexpr int64_t LongDepth = 2048;
    Expr Cuts = Side < LargestTile
                    ? max(floorDiv(C.Depth.count(), LongDepth).constant().value_or(1), 1)
                    : 1;
    // The largest tile is about a tenth faster than the next, which may waste less at the edges.
    Expr Fits = Side < LargestTile
                    ? 0
                    : 11 * TileGrid{Side / 2, Side / 2, 1}.tiles(C) - 40 * Grid->tiles(C);
    if (auto Filled =
            P.option({Fits, Grid->tiles(C) * Cuts - Enough, C.Rows.count() - Grid->Rows / 2 - 1,
                      C.Columns.count() - Grid->Columns / 2 - 1}))
      Add(*Filled, *Grid);
  }
  if (Smallest && !P.done())
    Add(P, *Smallest);
  else if (!P.done())
    planRows(P, C.nest());
}

} // namespace clinker
