// Chooses how to sort. Rows that fit a tile are sorted there. The k least of a longer row lie in
// the k chunks with the least minima, so only the minima and those chunks are sorted. Anything else
// is a radix sort.

#include "compiler/schedule/Sort.h"

#include <fmt/core.h>

namespace clinker {
namespace {

/// Its keys, positions and their spares stay in a CPU's second-level cache.
constexpr int64_t CpuTileLength = 8192;
constexpr int64_t ShortestChunk = 4, LongestChunk = 4096;
/// Rows that fit a tile gain two more launches by chunks, which takes this many elements to repay,
/// in rows this many times as long as what is kept of them.
constexpr int64_t FewestChunkedElements = 1 << 21, LeastChunkedShare = 64;

int64_t tileLength(const TargetInfo &Target, DType Key) {
  return Target.serial() ? CpuTileLength : SortTile::slotsFor(Target, Key) * Target.GroupSize;
}

/// Each row has a span of the tile. A longer row passes through it in rounds, behind the least
/// items so far.
struct TileKernel {
  SortJob Job;
  int64_t Slots, Size;
  Expr Span, Rounds;

  Expr rowsPerTile() const { return Expr::alias("rows", floorDiv(Size, Span)); }

  void fill(Evaluator &E, const SortTile &Tile, Expr FirstRow, Expr Round) const {
    Expr Start = Round * (Span - Job.kept()), Held = min(Round, 1) * Job.kept();
    Expr Count = E.Target.serial() ? min(Size, Job.length() - Start) : Size;
    storeInBatches(E, Count, Size, [&](Expr At, Index Fresh) {
      Expr Row = FirstRow + floorDiv(At, Span), Within = mod(At, Span);
      Fresh.push_back(Within - Held);
      Index Exists = Fresh;
      if (!E.Target.serial())
        Exists.append({Job.rowCount() - 1 - Row, Job.length() - 1 - Start - Within});
      return Tile.put(At, Job.itemAt(unflatten(Row, extentsOf(Job.Rows)), Start + Within, Exists),
                      Fresh);
    });
    E.barrier();
    std::string Length = E.index(E.Target.serial() ? Count : Span);
    Tile.call("clk_sort_tile", Slots, Length + ", " + E.index(Job.kept()));
  }

  void emit(Evaluator &E, Expr Block) const {
    SortTile Tile(E, Job.keyType(), Size);
    Expr FirstRow = Block * rowsPerTile(), Kept = Job.kept();
    E.loop("round", Rounds, [&](Expr Round) { fill(E, Tile, FirstRow, Round); });
    storeInBatches(E, rowsPerTile() * Kept, Size, [&](Expr At, Index Exists) {
      Expr Own = rowsPerTile() == 1 ? 0 : floorDiv(At, Kept), Rank = At - Own * Kept;
      Exists.push_back(Job.rowCount() - 1 - FirstRow - Own);
      const Term *Found = E.freeze(Tile.get(Own * Span + Rank, Exists).Position);
      return Job.storesAt(unflatten(FirstRow + Own, extentsOf(Job.Rows)), Rank, Found, Exists);
    });
  }
};

/// Unless the rows fit a tile, at most half a tile of each may be kept.
void planInTiles(const Planner &P, const SortJob &Job, bool Fits) {
  const TargetInfo &Target = P.Target;
  int64_t Longest = tileLength(Target, Job.keyType());
  int64_t Most = std::min(Job.length().constant().value_or(Longest), Longest);
  TileKernel K{Job, 1, Most, Most, 1};
  if (!Target.serial()) {
    // Few rows are done soonest by many work-items with few items each.
    bool Few = knownAtLeast(Target.Processors, Job.rowCount());
    K.Slots = std::clamp<int64_t>(llvm::PowerOf2Ceil(Most) / (Few ? Target.GroupSize : 1), 2,
                                  Longest / Target.GroupSize);
    K.Size = K.Slots * Target.GroupSize;
    K.Span = K.Slots * powerOfTwoFor(ceilDiv(Job.length(), K.Slots), Target.GroupSize);
  }
  if (!Fits)
    K.Rounds = Expr::alias(
        "rounds", 1 + ceilDiv(max(Job.length() - Longest, 0), max(Longest - Job.kept(), 1)));
  auto Emit = [K](Evaluator &E, Expr Block) { K.emit(E, Block); };
  if (Target.serial())
    return P.add(stageOfUnits(Target, "sort in the cache", Job.rowCount(), 4 * Job.length(), Emit));
  P.add({fmt::format("merge sort in local memory, {} items to a work-item", K.Slots),
         ceilDiv(Job.rowCount(), K.rowsPerTile()), Target.GroupSize, Emit});
}

/// The power of two nearest to sqrt(length / kept), which makes the two sorts equally long.
Expr chunkLength(const SortJob &Job) {
  Expr Length = ShortestChunk, Share = Expr::alias("share", floorDiv(Job.length(), Job.kept()));
  for (int64_t Half = ShortestChunk; Half < LongestChunk; Half *= 2)
    Length = Length + Half * atLeast(Share, 2 * Half * Half);
  return Expr::alias("chunk", Length);
}

void planInChunks(const Planner &P, const SortJob &Job) {
  Expr Length = chunkLength(Job), Row = flatIndexOf(Job.Rows);
  Expr Chunks = Expr::alias("chunks", ceilDiv(Job.length(), Length));
  auto InChunk = [&](Expr Chunk, Expr Within) {
    Expr At = Chunk * Length + Within;
    return Job.itemAt(Job.Rows, At, {Job.length() - 1 - At});
  };

  Expr Chunk = Expr::variable("s", Chunks), Within = Expr::variable("w", Length);
  const Buffer *Minima = P.temporary("minima", Job.keyType(), Job.rowCount() * Chunks);
  Expr Own = Row * Chunks + Chunk;
  const Term *Least = reduction(Combiner::Min, InChunk(Chunk, Within).Key, Within, Own);
  Nest Reduced{Job.Rows, {Within}, {{Minima, Own, Least}}};
  if (Chunk.atom())
    Reduced.Rows.push_back(Chunk);
  planRows(P, Reduced, false);

  const Buffer *Best = P.temporary("best", DType::u32, Job.rowCount() * Job.kept());
  Store Chosen{Best, Row * Job.kept() + Job.Rank, Sorting::found()};
  SortItem Minimum{load(Minima, Own), position(DType::u32, Chunk)};
  planInTiles(P, {Job.Rows, Chunk, Job.Rank, Minimum, {Chosen}}, false);

  Expr Candidate = Expr::variable("c", Job.kept() * Length);
  Expr From = lookupVariable(load(Best, Row * Job.kept() + floorDiv(Candidate, Length)), Chunks);
  planInTiles(P, {Job.Rows, Candidate, Job.Rank, InChunk(From, mod(Candidate, Length)), Job.Stores},
              false);
}

} // namespace

void planSort(Planner P, const Nest &Results, const Sorting &S) {
  Expr Along = flatIndexOf(S.Keys.Along);
  SortJob Job{Results.Rows,
              Along,
              flatIndexOf(Results.Along),
              {S.Keys.Stores[0].Value, position(DType::u32, Along)},
              Results.Stores};
  Expr Length = Job.length(), Kept = Job.kept();
  int64_t Tile = tileLength(P.Target, Job.keyType());
  Expr Large =
      min(Job.rowCount() * Length - FewestChunkedElements, Length - LeastChunkedShare * Kept);
  if (auto Few = Kept == Length
                     ? std::nullopt
                     : P.option({Kept - 1, Tile / 2 - Kept, Length - 2 * ShortestChunk * Kept,
                                 max(Length - Tile - 1, Large)}))
    planInChunks(*Few, Job);
  if (std::optional<Planner> Short = P.split({Tile - Length}))
    planInTiles(*Short, Job, true);
  if (!P.done())
    planRadixSort(P, Job);
}

} // namespace clinker
