// The kernel of every reduction. A team of work-items makes a pass along each row for each level
// of reductions, and one more for the stores that sweep the row. Its parameters turn it into short
// rows, long rows, columns, or parts of rows that other launches combine.
#pragma once

#include "compiler/schedule/Planner.h"
#include "compiler/schedule/Walk.h"

namespace clinker {

/// A reduction over the rows, whose operands are written over the kernel's own axes.
struct ColumnReduction {
  const Term *Reduction;
  const Buffer *Partials; ///< [groups, row length]
};

/// One team's way through its row, for a kernel that makes the passes many times.
struct RowPasses {
  Substitution At; ///< of the rows' axes
  Index Exists;
  Expr Place; ///< stands for the slot, in a resident row
  /// Makes all reductions and sweeps, and gives the other stores, whose values each member has.
  llvm::function_ref<std::vector<Store>(std::vector<Store>)> Run;
  llvm::function_ref<void(llvm::ArrayRef<Store>)> StoreOnce;
};

struct RowKernel {
  std::vector<Store> Stores;
  Walk Rows, Along;
  /// Neighbouring work-items take neighbouring rows, not neighbouring parts of a row.
  bool AcrossRows = false;
  unsigned GroupSize = 1;
  Expr TeamSize = 1;
  /// The steps that a work-item takes at once.
  unsigned Slots = 1;
  /// Those cover the row, which then stays in registers between passes.
  bool Resident = false;
  /// If not 0, each so many members take one unbroken piece of a resident row. Their slots are then
  /// a fixed distance apart, whatever the team's size, and need no addresses of their own.
  unsigned PieceMembers = 0;
  /// Every step tests for the row's end, in place of a second loop for what is left over.
  bool Masked = false;
  /// Blocks of resident rows that a group loads together, to have more bytes on their way.
  unsigned Blocks = 1;
  /// If not 0, short rows pass through tiles of this size in local memory, so that a group reads
  /// and writes one unbroken run.
  int64_t StagedElements = 0;
  /// If not 0, no row is longer, and costly values stay in private arrays between passes.
  int64_t CachedLength = 0;
  /// Each row is cut into this many parts. `Part` is the variable by which stores tell them apart.
  Expr Parts = 1, Part = 0;
  std::vector<ColumnReduction> Columns = {};
  /// If set, it does all that is done for a row.
  std::function<void(Evaluator &, const RowPasses &)> Repeat = {};

  Expr rowsPerGroup() const { return Expr::alias("rows", floorDiv(GroupSize, TeamSize)); }
  Expr stagedRows() const;
  Expr rowBlocks() const {
    return ceilDiv(Rows.count(), StagedElements ? stagedRows() : rowsPerGroup());
  }
  /// With column reductions, each group does many blocks of rows.
  Expr columnGroups(const TargetInfo &Target) const;
  /// The accesses that staging turns into runs.
  Terms stagedAccesses() const;
  using RowBody = llvm::function_ref<void(llvm::ArrayRef<Store>, const Index &Row)>;
  /// Copies a block in, has each row done on the tiles, and copies the results out.
  void emitStaged(Evaluator &E, Expr Block, std::vector<Store> Placed, RowBody EmitRow) const;
  Stage stage(const TargetInfo &Target) const;
};

/// The reductions that need the result of no other.
Terms readyReductions(llvm::ArrayRef<Store> Stores);

} // namespace clinker
