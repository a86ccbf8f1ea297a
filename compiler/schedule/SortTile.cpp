// Moves a sort's items between the evaluator and a tile.

#include "compiler/schedule/Sort.h"

#include <fmt/core.h>

namespace clinker {

static Substitution pointOf(const Index &Rows, const Index &Row, Expr Variable, Expr At) {
  Substitution Point(Rows, Row);
  Point.set(Variable, At);
  return Point;
}

SortItem SortJob::itemAt(const Index &Row, Expr At, const Index &Guards) const {
  Rewriter Placed(pointOf(Rows, Row, Along, At), Guards);
  auto OrLast = [&](const Term *T) {
    return apply(Fn::Select, {holds(Guards), T, literal(Scalar::fromInteger(T->Type, -1))});
  };
  return {OrLast(convert(Placed(Item.Key), keyType())), OrLast(Placed(Item.Position))};
}

std::vector<Store> SortJob::storesAt(const Index &Row, Expr At, const Term *Found,
                                     const Index &Guards) const {
  Rewriter Placed(pointOf(Rows, Row, Rank, At), Guards);
  Placed.replace(Sorting::found(), Found);
  return Placed(Stores);
}

void walkInBatches(Evaluator &E, Expr Count, int64_t Most,
                   llvm::function_ref<void(llvm::ArrayRef<SortPlace>)> Batch) {
  /// Enough loads to cover the latency of memory, without repeating a long producer too often.
  constexpr int64_t MostSlots = 8;
  if (E.Target.serial())
    return E.loop("at", 0, Count, 1, Most, [&](Expr At) { Batch({{At, {}}}); });
  int64_t Steps = llvm::divideCeil(Count.constant().value_or(Most), E.GroupSize);
  int64_t Slots = std::min(Steps, MostSlots), Rounds = llvm::divideCeil(Steps, Slots);
  E.loop("batch", 0, ceilDiv(Count, Slots * E.GroupSize), 1, Rounds, [&](Expr Round) {
    std::vector<SortPlace> Places;
    for (int64_t Slot = 0; Slot < Slots; ++Slot) {
      Expr At = (Round * Slots + Slot) * E.GroupSize + E.Item;
      Places.push_back({At, {Count - 1 - At}});
    }
    Batch(Places);
  });
}

void storeInBatches(Evaluator &E, Expr Count, int64_t Most,
                    llvm::function_ref<std::vector<Store>(Expr, Index)> Each) {
  walkInBatches(E, Count, Most, [&](llvm::ArrayRef<SortPlace> Places) {
    std::vector<Store> Stores;
    for (const SortPlace &Place : Places)
      llvm::append_range(Stores, Each(Place.At, Place.Guards));
    E.store(Stores);
  });
}

SortTile::SortTile(Evaluator &E, DType Key, int64_t Count) : E(E) {
  int64_t Room = E.Target.serial() ? 2 * Count : offsetOf(Count).constantTerm();
  Keys = E.shared("keys", Key, Room);
  Positions = E.shared("positions", DType::u32, Room);
}

int64_t SortTile::slotsFor(const TargetInfo &Target, DType Key) {
  return 16 * Target.GroupSize * (size_of(Key) + sizeof(uint32_t)) < Target.LocalBytes ? 16 : 8;
}

Expr SortTile::offsetOf(Expr At) const { return E.Target.serial() ? At : At + floorDiv(At, 32); }

std::vector<Store> SortTile::put(Expr At, SortItem Item, const Index &Guards) const {
  return {{Keys, offsetOf(At), Item.Key, Guards}, {Positions, offsetOf(At), Item.Position, Guards}};
}

SortItem SortTile::get(Expr At, const Index &Guards) const {
  return {load(Keys, offsetOf(At), Guards), load(Positions, offsetOf(At), Guards)};
}

void SortTile::call(llvm::StringRef Helper, unsigned Slots, const std::string &Arguments) const {
  E.line(fmt::format("{}({}, {}, {});", E.helpers(Helper, Keys->Type, Slots), Keys->Name,
                     Positions->Name, Arguments));
  E.barrier();
}

} // namespace clinker
