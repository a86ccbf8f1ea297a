// Short rows pass through tiles in local memory, so that a group reads and writes unbroken runs.

#include "compiler/schedule/RowKernel.h"

namespace clinker {

Expr RowKernel::stagedRows() const {
  return Expr::alias("turns", floorDiv(StagedElements / GroupSize, Along.count())) * GroupSize;
}

Terms RowKernel::stagedAccesses() const {
  Index Axes = Rows.Axes;
  Axes.append(Along.Axes);
  Terms Found = accessesOf(Stores);
  // A load under a guard may lie outside its buffer where the guard fails.
  Terms Conditional;
  forEachTerm(valuesOf(Stores), [&](const Term *T) {
    if (T->K == Term::Guarded)
      Conditional.append(loadsOf(T->Operands[0]));
  });
  llvm::erase_if(Found, [&](const Term *T) {
    auto Updates = [&](const Store &S) {
      return S.To == T->From && (S.To->Count != product(extentsOf(Axes)) || !S.Guards.empty());
    };
    return T->At != flatIndexOf(Axes) || llvm::is_contained(Conditional, T) ||
           llvm::any_of(Stores, Updates);
  });
  return Found;
}

void RowKernel::emitStaged(Evaluator &E, Expr Block, std::vector<Store> Placed,
                           RowBody EmitRow) const {
  Expr Length = Along.count(), Held = stagedRows(), Own = Expr::variable("own", Held + 1);
  int64_t Size = StagedElements;
  Expr Within = Own * Length + flatIndexOf(Along.Axes);
  Expr Copied = Expr::variable("copied", Size), Start = Block * Held * Length;
  std::vector<Store> In, Out;
  Rewriter FromTiles;
  for (const Term *Access : stagedAccesses()) {
    const Buffer *Tile = E.shared("tile", Access->Type, Size);
    auto Written = llvm::find_if(Placed, [&](const Store &S) { return S.To == Access->From; });
    if (Written == Placed.end()) {
      In.push_back({Tile, Copied, load(Access->From, Start + Copied)});
      FromTiles.replace(Access, load(Tile, Within));
    } else {
      Out.push_back({Access->From, Start + Copied, load(Tile, Copied)});
      *Written = {Tile, Within, Written->Value};
    }
  }
  auto Copy = [&](llvm::ArrayRef<Store> Copies, const Index &Mask) {
    unsigned Lanes = lanesFor(E.Target, accessesOf(Copies), Copied);
    std::vector<Store> All;
    for (int64_t First = 0; First < Size; First += int64_t(Lanes) * GroupSize) {
      Expr At = First + E.Item * Lanes + laneVariable(Lanes);
      Index Guards = Substitution(Copied, At)(Mask);
      Guards.push_back(Size - 1 - At);
      llvm::append_range(All, Rewriter(Substitution(Copied, At), Guards)(Copies));
    }
    E.store(All);
  };
  auto CopyRun = [&](llvm::ArrayRef<Store> Copies) {
    Expr Left = Rows.count() * Length - Start, Run = Held * Length;
    E.when(
        {Left - Run}, [&] { Copy(Copies, {Run - 1 - Copied}); },
        [&] {
          E.loop("rest", E.Item, Left, GroupSize, Size,
                 [&](Expr At) { E.store(Rewriter(Substitution(Copied, At))(Copies)); });
        });
  };
  CopyRun(In);
  E.barrier();
  Placed = FromTiles(Placed);
  E.loop("own", E.Item, min(Held, Rows.count() - Block * Held), GroupSize, Held, [&](Expr At) {
    EmitRow(Rewriter(Substitution(Own, At))(Placed),
            Rows.at(E.define("row", Block * Held + At, Rows.count())));
  });
  if (Out.empty())
    return;
  E.barrier();
  CopyRun(Out);
}

} // namespace clinker
