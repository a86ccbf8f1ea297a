// NVIDIA's tensor cores, on 16-bit tiles in local memory: mma.sync from compute capability 8.0, and
// wgmma on 9.0. Both read the same swizzled tiles and leave results in the same registers.
#pragma once

#include "compiler/schedule/Contraction.h"

#include <numeric>

namespace clinker {

/// A tile of an operand. An f32 operand is three planes of bf16, whose sum is exactly the value.
struct SharedTile {
  int64_t Side, Depth;
  bool AlongDepth;
  unsigned Planes = 1;
  Expr Address = 0; ///< in local memory, aligned to 1,024 bytes

  static SharedTile of(const Operand &X, int64_t Side, int64_t Depth);
  int64_t planeBytes() const { return 2 * Side * Depth; }
  int64_t bytes() const { return Planes * planeBytes(); }
  /// Elements of one line of the swizzle.
  int64_t line() const { return std::gcd<int64_t>(AlongDepth ? Depth : Side, 64); }
  /// In bytes, before the swizzle.
  Expr offset(Expr InSide, Expr InDepth) const;
  SharedTile at(Expr Base) const { return {Side, Depth, AlongDepth, Planes, Base}; }
};

/// Local memory for tiles, as an address that instructions take.
Expr allocateTiles(Evaluator &E, int64_t Bytes);

/// Fills tiles of one operand: by cp.async where it is plain aligned memory, else by registers.
class TileFiller {
public:
  /// `Place` gives the operand's value from a tile's number and a place within that tile.
  TileFiller(Evaluator &E, SharedTile Shape,
             std::function<const Term *(Expr Tile, Expr Side, Expr Depth, unsigned Lanes)> Place);

  /// The tile as it is filled, at an address.
  SharedTile tile(Expr Address) const { return Shape.at(Address); }
  bool copiesAsync() const { return Async; }
  /// Fills a tile, or starts to.
  void fill(Expr Tile, Expr Address);
  /// The two halves of a fill by registers, which other work may come between.
  Terms read(Expr Tile) const;
  void write(const Terms &Values, Expr Address);
  unsigned lanes() const { return Share.Lanes; }

private:
  Evaluator &E;
  SharedTile Shape;
  std::function<const Term *(Expr, Expr, Expr, unsigned)> Place;
  TileShare Share;
  bool Async;
};

/// The results that one warp holds: blocks of 16 rows by 8 columns, four to a work-item.
struct Fragments {
  int64_t Rows, Columns;
  std::string Name;

  static Fragments declare(Evaluator &E, llvm::StringRef Name, int64_t Rows, int64_t Columns);
  int64_t count() const { return Rows * Columns / 32; }
  std::string text(int64_t I) const { return Name + "[" + std::to_string(I) + "]"; }
  const Term *term(Evaluator &E, int64_t I) const { return E.named(DType::f32, text(I), 1, true); }
  /// Results I and I + 1, which are neighbours in a row, as one vector.
  const Term *pair(Evaluator &E, int64_t I) const;
  /// Where this work-item's result I lies in the warp's block.
  Expr row(const Evaluator &E, int64_t I) const;
  Expr column(const Evaluator &E, int64_t I) const;
};

class MatrixUnit {
public:
  MatrixUnit(Evaluator &E, DType Type, bool Warpgroups)
      : E(E), Type(Type), Warpgroups(Warpgroups) {}

  /// Marks the copies started so far as one batch.
  void commitCopies();
  /// Waits until at most `Pending` batches are on their way, and then for the group.
  void awaitTiles(int64_t Pending);

  /// Starts `Into` (+)= A * B, for the warp's block at a row of A and a column of B.
  void multiply(const Fragments &Into, const SharedTile &A, Expr Row, const SharedTile &B,
                Expr Column, bool Add);
  /// Likewise, where A is earlier results, which are rounded to 16 bits.
  void multiply(const Fragments &Into, const Fragments &A, const SharedTile &B);
  /// Must come between a multiplication and any other use of its results. The last `Pending`
  /// multiplications may run on.
  void await(const Fragments &Into, int64_t Pending = 0);

private:
  std::string loadFragment(const SharedTile &T, unsigned Plane, Expr Side, int64_t Depth,
                           bool IsLeft);
  void warpStep(const Fragments &Into, int64_t Row, llvm::ArrayRef<std::string> A,
                const SharedTile &B, llvm::ArrayRef<std::string> Rights);
  std::vector<std::string> loadRights(const Fragments &Into, const SharedTile &B, Expr Column,
                                      int64_t Depth);
  std::string descriptor(const SharedTile &T, unsigned Plane, Expr Side, int64_t Depth);
  void warpgroupStep(const Fragments &Into, llvm::ArrayRef<std::string> A, const std::string &B,
                     const std::string &Layouts, bool Add);
  void warpgroupInstruction(llvm::StringRef Text, const Fragments *Pinned = nullptr);

  Evaluator &E;
  DType Type;
  bool Warpgroups;
  /// Where wgmma sums one tile's split product, before that joins the results.
  std::optional<Fragments> Split;
};

/// Calls `Plan` for the devices with wgmma, then for the others that have tensor cores.
void forTensorCores(Planner &P, llvm::function_ref<void(Planner &, bool Warpgroups)> Plan);

} // namespace clinker
