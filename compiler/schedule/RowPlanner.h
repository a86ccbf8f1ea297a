// Chooses the shape of the row kernel for a nest with reductions.
#pragma once

#include "compiler/schedule/RowKernel.h"

namespace clinker {

class RowPlanner {
public:
  RowPlanner(const TargetInfo &Target, Nest Given, bool MaySplit);
  bool alongRows() const { return !Base.AcrossRows; }
  void plan(Planner P) const;
  void planScans(Planner &P) const;
  /// Plans the sizes at which the column reductions can go along, and leaves the others to `P`.
  void planWithColumns(Planner &P, const Nest &Across) const;

private:
  /// Elements of a row that a GPU work-item holds by choice, and at most: registers limit how many
  /// work-items are in flight.
  static constexpr int64_t HeldElements = 16, MostHeldElements = 32;
  /// A row up to this long is one work-item's, with its loop unrolled.
  static constexpr int64_t ShortRow = 32;
  /// Vectors that are loaded together in a loop, to cover the latency of memory.
  static constexpr unsigned LoopSlots = 4;
  /// Unrolling stops at about this many operations, which drivers still compile quickly.
  static constexpr int64_t MostUnrolledOperations = 4096;
  /// Neighbouring work-items that read one 128-byte line between them, at 16 bytes each.
  static constexpr int64_t ItemsPerLine = 8;
  /// What a group streams in about the time of the launches that splitting its rows would add.
  static constexpr int64_t ElementsPerGroup = 1 << 15;
  /// The longest row that a CPU keeps in its cache between passes.
  static constexpr int64_t CpuCachedLength = 1 << 15;

  bool mayUnroll(int64_t Slots) const { return Slots * Operations <= MostUnrolledOperations; }
  unsigned loopSlots(unsigned Default) const;
  static Walk &laneWalk(RowKernel &K) { return K.AcrossRows ? K.Rows : K.Along; }
  /// Plans with vectors where the contiguous axis is a whole number of them, and without elsewhere.
  void withLanes(Planner &P, llvm::function_ref<void(Planner &, const RowKernel &)> Plan,
                 const Index &Guards = {}) const;
  /// A work-item to a row, of at most `Longest` elements.
  RowKernel shortRows(int64_t Longest) const;
  /// The largest team of a column that still leaves `Items` neighbours on neighbouring columns.
  Expr largestColumnTeam(const RowKernel &K, int64_t Items) const;
  RowKernel resident(RowKernel K, int64_t Elements, int64_t LargestTeam) const;
  /// A slot past a row's end costs as much as any, so a run-time length picks among a few counts.
  void addResident(Planner &P, const RowKernel &K) const;
  /// Says whether it has taken all short rows.
  bool planResident(Planner &P, const RowKernel &K) const;
  bool singlePass() const;
  void planStreamed(Planner &P, RowKernel K, bool OnlyLong) const;
  RowKernel cpuRows(bool Cached, bool Whole = false) const;
  void planCpuColumns(Planner P) const;
  void planOnCpu(Planner P) const;
  void planCpuRows(Planner P, bool Whole) const;
  void addWithColumns(const Planner &P, RowKernel K, const Nest &Across) const;
  /// Adds the launches of a kernel that cuts its rows into parts.
  void addInParts(const Planner &P, RowKernel K) const;

  TargetInfo Target; ///< with the group size that is chosen
  Nest N;
  bool MaySplit;
  Terms Accesses;
  RowKernel Base;
  int64_t Operations;
  bool RunsLoops;
};

} // namespace clinker
