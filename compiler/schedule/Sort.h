// What the sort's schedules share: the work to do, and a tile of items on chip.
#pragma once

#include "compiler/schedule/Planner.h"

namespace clinker {

/// A key and its position. Items compare by key and then by position, which makes a sort stable.
struct SortItem {
  const Term *Key, *Position;
};

/// Finds the least items of each row, in order. `Along` and `Rank` are variables.
struct SortJob {
  Index Rows;
  Expr Along, Rank;
  SortItem Item;
  /// What to do with each rank, in terms of Sorting::found().
  std::vector<Store> Stores;

  Expr rowCount() const { return product(extentsOf(Rows)); }
  Expr length() const { return extentOf(Along); }
  Expr kept() const { return extentOf(Rank); }
  /// Keys are compared in at least 32 bits.
  DType keyType() const { return Item.Key->Type == DType::u64 ? DType::u64 : DType::u32; }
  /// Where a guard fails, an item of all ones, which comes after every other.
  SortItem itemAt(const Index &Row, Expr At, const Index &Guards) const;
  std::vector<Store> storesAt(const Index &Row, Expr At, const Term *Found,
                              const Index &Guards) const;
};

/// Where one work-item is in a walk of its group, and whether that is before the end.
struct SortPlace {
  Expr At;
  Index Guards;
};

/// The group walks `Count` places, a few to a work-item at once so that their loads overlap.
void walkInBatches(Evaluator &E, Expr Count, int64_t Most,
                   llvm::function_ref<void(llvm::ArrayRef<SortPlace>)> Batch);
/// Likewise, where all that it does is to store.
void storeInBatches(Evaluator &E, Expr Count, int64_t Most,
                    llvm::function_ref<std::vector<Store>(Expr At, Index Guards)> Each);

/// Items in local memory, laid out as the helpers in templates/order/ expect.
class SortTile {
public:
  SortTile(Evaluator &E, DType Key, int64_t Count);
  /// The most items that a work-item of a GPU takes, a power of two.
  static int64_t slotsFor(const TargetInfo &Target, DType Key);

  std::vector<Store> put(Expr At, SortItem Item, const Index &Guards) const;
  SortItem get(Expr At, const Index &Guards) const;
  /// Calls a helper with the tile and further arguments, and waits for the group.
  void call(llvm::StringRef Helper, unsigned Slots, const std::string &Arguments) const;

private:
  Expr offsetOf(Expr At) const;

  Evaluator &E;
  const Buffer *Keys, *Positions;
};

/// Sorts rows of any length by a byte at a time. Positions must rise along the row.
void planRadixSort(const Planner &P, SortJob Job);

} // namespace clinker
