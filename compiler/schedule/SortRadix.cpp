// The sort of long rows, from the lowest byte of the keys to the highest. For each byte, one launch
// counts the digits of each tile, a scan says where those go, and another launch moves them there.

#include "compiler/schedule/Scan.h"
#include "compiler/schedule/Sort.h"

#include <fmt/core.h>

namespace clinker {
namespace {

constexpr int64_t Digits = 256;
/// A CPU fills whole cache lines of each digit from a tile this long.
constexpr int64_t CpuTileLength = 1 << 16;

struct RadixPass {
  SortJob Job;
  int64_t Size;
  int64_t Shift = 0;
  /// Both are [rows, digits, tiles]. `Ends` is the running sum of `Counts` along a row.
  const Buffer *Counts = nullptr, *Ends = nullptr;
  /// Where the keys go for the next pass, if there is one.
  const Buffer *NextKeys = nullptr;

  Expr tiles() const { return Expr::alias("tiles", ceilDiv(Job.length(), Size)); }
};

class PassEmitter {
public:
  PassEmitter(const RadixPass &K, Evaluator &E, Expr Group)
      : K(K), Job(K.Job), E(E),
        FlatRow(E.define("row", floorDiv(Group, K.tiles()), Job.rowCount())),
        Own(E.define("tile", mod(Group, K.tiles()), K.tiles())),
        Count(min(K.Size, Job.length() - Own * K.Size)),
        Row(unflatten(FlatRow, extentsOf(Job.Rows))), Bins(E.shared("bins", DType::u32, Digits)) {}

  void count() {
    storeInBatches(E, Digits, Digits, [&](Expr Digit, const Index &Guards) {
      return std::vector<Store>{{Bins, Digit, literal(DType::u32, 0), Guards}};
    });
    E.barrier();
    walkInBatches(E, Count, K.Size, [&](llvm::ArrayRef<SortPlace> Places) {
      Terms Found;
      for (const SortPlace &Place : Places)
        Found.push_back(digitOf(itemAt(Place.At, Place.Guards).Key));
      E.preload(Found);
      for (auto [Place, Digit] : llvm::zip_equal(Places, Found)) {
        std::string Bin = Bins->Name + "[" + E.value(Digit) + "]";
        E.when(Place.Guards,
               [&] { E.line(E.Target.serial() ? "++" + Bin + ";" : "atomic_inc(&" + Bin + ");"); });
      }
    });
    E.barrier();
    storeInBatches(E, Digits, Digits, [&](Expr Digit, const Index &Guards) {
      return std::vector<Store>{{K.Counts, cellOf(Digit), load(Bins, Digit, Guards), Guards}};
    });
  }

  void move() {
    storeInBatches(E, Digits, Digits, [&](Expr Digit, const Index &Guards) {
      const Term *Start = apply(
          Fn::Sub, {load(K.Ends, cellOf(Digit), Guards), load(K.Counts, cellOf(Digit), Guards)});
      return std::vector<Store>{{Bins, Digit, Start, Guards}};
    });
    if (E.Target.serial())
      moveOneByOne();
    else
      moveInRuns();
  }

private:
  void moveOneByOne() {
    storeInBatches(E, Count, K.Size, [&](Expr At, const Index &) {
      SortItem Item = itemAt(At, {});
      Expr Bin = binOf(Item.Key);
      const Term *To = E.freeze(load(Bins, Bin));
      std::vector<Store> Stores = moved(Item, To, {});
      Stores.push_back({Bins, Bin, apply(Fn::Add, {To, literal(DType::u32, 1)})});
      return Stores;
    });
  }

  /// The tile is put in order first, so that neighbouring work-items write neighbouring places.
  void moveInRuns() {
    constexpr int64_t SumWords = 272;
    SortTile Tile(E, Job.keyType(), K.Size);
    const Buffer *Sums = E.shared("sums", DType::u32, SumWords);
    storeInBatches(E, K.Size, K.Size, [&](Expr At, const Index &) {
      return Tile.put(At, itemAt(At, {Count - 1 - At}), {});
    });
    for (int64_t Half : {0, 4})
      Tile.call("clk_split_tile", K.Size / E.GroupSize,
                fmt::format("{}, {}", Sums->Name, K.Shift + Half));
    // The first item of each digit makes its bin say how far all of them move.
    E.loop("at", E.Item, K.Size, E.GroupSize, K.Size, [&](Expr At) {
      const Term *Key = Tile.get(At, {}).Key, *Before = Tile.get(At - 1, {At - 1}).Key;
      std::string Differs = E.value(apply(Fn::Ne, {digitOf(Key), digitOf(Before)}));
      E.block("if (" + Differs + ")", [&] {
        Expr Bin = binOf(Key);
        E.store(Store{Bins, Bin, apply(Fn::Sub, {load(Bins, Bin), position(DType::u32, At)})});
      });
    });
    E.barrier();
    storeInBatches(E, Count, K.Size, [&](Expr At, const Index &Guards) {
      SortItem Item = Tile.get(At, Guards);
      const Term *To = apply(Fn::Add, {load(Bins, binOf(Item.Key)), position(DType::u32, At)});
      return moved(Item, E.freeze(To), Guards);
    });
  }

  std::vector<Store> moved(SortItem Item, const Term *To, Index Guards) {
    Expr Rank = lookupVariable(To, Job.length());
    Guards.push_back(Job.kept() - 1 - Rank);
    std::vector<Store> Stores = Job.storesAt(Row, Rank, E.freeze(Item.Position), Guards);
    if (K.NextKeys)
      Stores.push_back(
          {K.NextKeys, FlatRow * Job.length() + Rank, convert(Item.Key, K.NextKeys->Type), Guards});
    return Stores;
  }

  SortItem itemAt(Expr At, const Index &Guards) const {
    return Job.itemAt(Row, Own * K.Size + At, Guards);
  }
  const Term *digitOf(const Term *Key) const {
    const Term *Shifted = apply(Fn::Shr, {Key, literal(Key->Type, double(K.Shift))});
    return apply(Fn::And, {convert(Shifted, DType::u32), literal(DType::u32, Digits - 1)});
  }
  Expr binOf(const Term *Key) const { return lookupVariable(E.freeze(digitOf(Key)), Digits); }
  Expr cellOf(Expr Digit) const { return (FlatRow * Digits + Digit) * K.tiles() + Own; }

  const RadixPass &K;
  const SortJob &Job;
  Evaluator &E;
  Expr FlatRow, Own, Count;
  Index Row;
  const Buffer *Bins;
};

void planPass(Planner P, RadixPass K) {
  Expr Rows = K.Job.rowCount(), Cells = Digits * K.tiles(), Groups = Rows * K.tiles();
  K.Counts = P.temporary("counts", DType::u32, Rows * Cells);
  K.Ends = P.temporary("ends", DType::u32, Rows * Cells);
  P.add({"count digits", Groups, P.Target.GroupSize,
         [K](Evaluator &E, Expr Group) { PassEmitter(K, E, Group).count(); }});
  Expr Cell = Expr::variable("r", Cells), At = flatIndexOf(K.Job.Rows) * Cells + Cell;
  planScans(P, {K.Job.Rows, {Cell}, {{K.Ends, At, scanOf(Combiner::Sum, load(K.Counts, At), At)}}});
  P.add({fmt::format("radix sort by byte {}", K.Shift / 8), Groups, P.Target.GroupSize,
         [K](Evaluator &E, Expr Group) { PassEmitter(K, E, Group).move(); }});
}

} // namespace

void planRadixSort(const Planner &P, SortJob Job) {
  int64_t Size = P.Target.serial()
                     ? CpuTileLength
                     : SortTile::slotsFor(P.Target, Job.keyType()) * P.Target.GroupSize;
  DType Type = Job.Item.Key->Type;
  int64_t LastShift = 8 * int64_t(size_of(Type) - 1);
  Expr Count = Job.rowCount() * Job.length();
  Expr At = flatIndexOf(Job.Rows) * Job.length() + Job.Along;
  for (int64_t Shift = 0; Shift < LastShift; Shift += 8) {
    const Buffer *Keys = P.temporary("keys", Type, Count);
    const Buffer *Positions = P.temporary("positions", DType::u32, Count);
    SortJob Whole{Job.Rows, Job.Along, Job.Along, Job.Item, {{Positions, At, Sorting::found()}}};
    planPass(P, {.Job = Whole, .Size = Size, .Shift = Shift, .NextKeys = Keys});
    Job.Item = {load(Keys, At), load(Positions, At)};
  }
  planPass(P, {Job, Size, LastShift});
}

} // namespace clinker
