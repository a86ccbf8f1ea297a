// A contraction is a reduction whose loads each miss one of two sets of axes, so that a tile of
// results reuses them: a product, a convolution, a table of distances.
#pragma once

#include "compiler/schedule/Planner.h"

namespace clinker {

/// A shorter run of memory, such as a window's width, is not worth following.
inline constexpr int64_t ShortestRun = 8;
/// With fewer channels, the zeros that fill their last vector are much of a convolution's work.
inline constexpr int64_t FewestChannels = 32;
/// Tensor cores take an f32 as this many bf16 parts, whose sum is exactly the value.
inline constexpr int64_t SplitPlanes = 3;

/// Some axes taken as one.
struct Dimension {
  Index Axes;

  Expr count() const { return product(extentsOf(Axes)); }
  void place(Substitution &Into, Expr Flat) const;
  /// The power of two that covers it, within bounds.
  int64_t tileSide(int64_t Least, int64_t Most) const;
};

/// A value that depends on one side of the result and on the depth, and so fills a tile.
struct Operand {
  const Term *Value;
  Dimension Side, Depth;
  /// Its memory runs along the depth, not along the side.
  bool AlongDepth;
  /// Each run may be read on to a whole vector. Along the depth, zeros follow it.
  bool Padded = false;
  /// If not null, this is the f32 value, and `Value` is its bf16 part number `plane()`.
  const Term *Unsplit = nullptr;

  static Expr plane() { return Expr::variable("plane", SplitPlanes); }
  const Term *whole() const { return Unsplit ? Unsplit : Value; }

  static Operand of(const Term *Value, const Dimension &Side, const Dimension &Depth);
  const Dimension &run() const { return AlongDepth ? Depth : Side; }
  /// The value at a place, and 0 beyond either end. `Outer` places the batch.
  const Term *at(Substitution Outer, Expr InSide, Expr InDepth, unsigned Lanes) const;
};

/// How a group shares the copying of a tile: each work-item takes one vector in each turn.
struct TileShare {
  int64_t Side, Depth;
  bool AlongDepth;
  unsigned Lanes, GroupSize;
  /// If not 0, neighbouring work-items take only this many elements of a run before the next run.
  int64_t Piece = 0;

  int64_t turns() const { return llvm::divideCeil(Side * Depth, int64_t(Lanes) * GroupSize); }
  struct Place {
    Expr Side, Depth;
    Expr Inside; ///< the guard that it is in the tile
  };
  Place at(Expr Item, Expr Turn, Expr Lane) const;
};

struct Contraction {
  /// The columns include the axis that the stores run along.
  Dimension Batch, Rows, Columns, Depth;
  llvm::SmallVector<Operand, 1> Left, Right; ///< over the rows, and over the columns
  const Term *Reduction;
  std::vector<Store> Stores;
  /// If not null, the sum has a product only where this holds. Elsewhere an operand is 0.
  const Term *Present = nullptr;

  const Term *result() const { return field(Reduction, 0, Reduction->Type); }
  Nest nest() const;
  /// With its rows and columns exchanged.
  Contraction turned() const {
    return {Batch, Columns, Rows, Depth, Right, Left, Reduction, Stores, Present};
  }
  /// Whether it is a plain sum of left times right, in f32.
  bool isProduct() const;
  Expr multiplications() const {
    return Batch.count() * Rows.count() * Columns.count() * Depth.count();
  }
  /// The running result after one more step, given the operands' values.
  const Term *step(const Substitution &Outer, const Term *Running, const Terms &Lefts,
                   const Terms &Rights) const;
  /// A sum over the depths [Begin, End), or where that is NaN, as the plain products give it. Zeros
  /// for absent products, and split operands, make NaN of an infinity. `At` places the result.
  const Term *withoutFalseNaN(Evaluator &E, Substitution At, const Index &Mask, const Term *Value,
                              Expr Begin, Expr End) const;
  /// The stores at a place, given the reduction's value. They do nothing beyond the ends.
  std::vector<Store> finish(Substitution Outer, Expr Row, Expr Column, const Term *Value) const;
  /// Adds a row and a column to `Outer`, and returns the guards that they exist.
  Index place(Substitution &Outer, Expr Row, Expr Column) const;
};

/// Which tile of the result a group computes, and over which tiles of the depth.
struct TileGrid {
  int64_t Rows, Columns, Depth; ///< of one tile
  Expr Parts = 1, Part = 0;     ///< as in RowKernel

  Expr tiles(const Contraction &C) const;
  struct Position {
    Substitution Outer;
    Expr Row, Column;      ///< of the tile's corner
    Expr First, End, Last; ///< the steps along the depth of this group, and the last of all
  };
  Position locate(Evaluator &E, const Contraction &C, Expr Group) const;
  /// Contraction::withoutFalseNaN, for a result of the group at `At`.
  const Term *withoutFalseNaN(Evaluator &E, const Contraction &C, const Position &At, Expr Row,
                              Expr Column, const Term *Value) const;
};

std::optional<Contraction> matchContraction(const Nest &N);
/// The instructions that it takes, with tiles reusing their operands.
double operationsOf(const Contraction &C, const TargetInfo &Target);

/// Plans the sizes at which tiles pay, and leaves the others to `P`.
void planContraction(Planner &P, const Nest &N);
void planOnTensorCores(Planner &P, const Contraction &C);
void planInLocalTiles(Planner P, const Contraction &C);
void planInPanels(Planner P, const Contraction &C);

using TiledStage = std::function<Stage(const Contraction &, const TileGrid &)>;
/// Adds the stage, cut along the depth where its tiles alone would leave most of a GPU idle.
void addTiled(Planner P, const Contraction &C, TileGrid Grid, const TiledStage &Make);

/// Whether the operand reads most of its elements several times, as a convolution's image does.
bool isWindow(const Contraction &C, const Operand &Of);
/// Adds a launch that copies an operand into aligned and padded runs, unless that would expand it.
/// With `Split`, the copy of an f32 operand is planes of bf16.
void repack(const Planner &P, const Contraction &C, Operand &Of, bool Split = false);
/// Puts the longest axis of a window's depth last, as a convolution's channels, and adds launches
/// that make it whole vectors in memory. The lanes of a load then share their place in the window.
void putChannelsLast(const Planner &P, Contraction &C, int64_t Lanes, bool Split = false);

/// The 16-bit value that a term only widens, or the term itself.
const Term *narrowed(const Term *T);

} // namespace clinker
