#include "compiler/schedule/RowKernel.h"

#include "compiler/schedule/Cost.h"
#include "compiler/schedule/Team.h"

#include <fmt/core.h>

namespace clinker {

Terms readyReductions(llvm::ArrayRef<Store> Stores) {
  Terms Ready = reductionsIn(valuesOf(Stores));
  llvm::erase_if(Ready, [](const Term *R) { return !reductionsIn(R->Operands).empty(); });
  return Ready;
}

Expr RowKernel::columnGroups(const TargetInfo &Target) const {
  /// A column's running sum is a plain one, whose error grows with the blocks that a group adds.
  constexpr int64_t MostBlocks = 256;
  return Expr::alias("groups",
                     max(min(rowBlocks(), Target.EnoughGroups), ceilDiv(rowBlocks(), MostBlocks)));
}

Terms RowKernel::stagedAccesses() const {
  Index Axes = Rows.Axes;
  Axes.append(Along.Axes);
  Terms Found = accessesOf(Stores);
  // A load under a guard may lie outside its buffer where the guard fails.
  Terms Conditional;
  forEachTerm(valuesOf(Stores), [&](const Term *T) {
    if (T->K == Term::Guarded)
      Conditional.append(
          outermost(T->Operands[0], [](const Term *L) { return L->K == Term::Load; }));
  });
  llvm::erase_if(Found, [&](const Term *T) {
    return T->At != flatIndexOf(Axes) || llvm::is_contained(Conditional, T);
  });
  return Found;
}

namespace {

class RowEmitter {
public:
  RowEmitter(const RowKernel &K, Evaluator &E) : K(K), E(E) {
    Expr Stride = K.AcrossRows ? K.rowsPerGroup() : 1;
    Expr Member = K.AcrossRows ? floorDiv(E.Item, Stride) : mod(E.Item, K.TeamSize);
    Expr Row = K.AcrossRows ? mod(E.Item, Stride) : floorDiv(E.Item, K.TeamSize);
    Crew = {K.TeamSize, Stride, E.define("member", Member, K.TeamSize)};
    RowInGroup = E.define("row_in_group", Row, K.rowsPerGroup());
  }

  /// A unit is a block of rows, and one part of them.
  void emitUnit(Expr Unit) {
    Index At = unflatten(Unit, {K.Parts, K.rowBlocks()});
    Part = E.define("part", At[0], K.Parts);
    Expr Block = E.define("block", At[1], K.rowBlocks());
    std::vector<Store> Stores = Rewriter(Substitution(K.Part, Part))(K.Stores);
    if (K.Staged)
      emitStaged(Block, Stores);
    else
      emitBlock(Block, Stores);
  }

  void emitWithColumns(Expr Group) {
    Expr Groups = K.columnGroups(E.Target), Blocks = K.rowBlocks();
    int64_t Places = K.Resident ? K.Slots * K.Along.Lanes : K.CachedLength;
    Place = Expr::variable("place", Places + 1);
    std::vector<Store> Clear, Stores = K.Stores;
    for (const ColumnReduction &C : K.Columns) {
      Accumulator Of(C.Reduction);
      const Buffer *Sums = E.privateArray("column", C.Reduction->Type, Places);
      Clear.push_back({Sums, Place, Of.identity()[0]});
      Stores.push_back({Sums, Place, Of.combine({load(Sums, Place)}, C.Reduction->Operands)[0]});
    }
    pass({}, Clear, false);
    Expr Run = Expr::alias("run", ceilDiv(Blocks, Groups));
    auto Body = [&](Expr Block) { emitBlock(Block, Stores); };
    if (E.Target.serial())
      E.loop("block", Group * Run, min((Group + 1) * Run, Blocks), 1, Blocks, Body);
    else
      E.loop("block", Group, Blocks, Groups, Blocks, Body);

    Expr Position = Group * product(extentsOf(K.Along.Axes)) + flatIndexOf(K.Along.Axes);
    for (auto [C, Sums] : llvm::zip_equal(K.Columns, Clear))
      storeColumn(C, Store{C.Partials, Position, load(Sums.To, Place), {-RowInGroup}});
  }

private:
  /// Combines one column reduction across the rows of the group.
  void storeColumn(const ColumnReduction &C, const Store &Own) {
    if (!K.Resident) {
      pass({}, Own);
      return;
    }
    std::vector<PartialResult> Sums;
    std::vector<Store> Stores;
    for (unsigned Slot = 0; Slot < K.Slots; ++Slot) {
      Sums.push_back(
          {Accumulator(C.Reduction), {Rewriter(Substitution(Place, placeOf(Slot)))(Own.Value)}});
      Stores.push_back(atStep(Slot, stepOf(Slot), guardsOf(stepOf(Slot)))(Own));
    }
    combineAcross(E, {K.rowsPerGroup(), K.TeamSize, RowInGroup}, Sums, false);
    for (auto [S, Sum] : llvm::zip_equal(Stores, Sums))
      S.Value = Sum.Value[0];
    E.store(Stores);
  }

  void emitStaged(Expr Block, std::vector<Store> Stores) {
    int64_t Length = K.Along.count().constantTerm(), Size = Length * K.GroupSize;
    Expr Within = RowInGroup * Length + flatIndexOf(K.Along.Axes);
    Expr Copied = Expr::variable("copied", Size), Start = Block * Size;
    std::vector<Store> In, Out;
    Rewriter FromTiles;
    for (const Term *Access : K.stagedAccesses()) {
      const Buffer *Tile = E.shared("tile", Access->Type, Size);
      auto Written = llvm::find_if(Stores, [&](const Store &S) { return S.To == Access->From; });
      if (Written == Stores.end()) {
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
      for (int64_t First = 0; First < Size; First += int64_t(Lanes) * K.GroupSize) {
        Expr At = First + E.Item * Lanes + laneVariable(Lanes);
        Index Guards = Substitution(Copied, At)(Mask);
        Guards.push_back(Size - 1 - At);
        llvm::append_range(All, Rewriter(Substitution(Copied, At), Guards)(Copies));
      }
      E.store(All);
    };
    auto CopyRun = [&](llvm::ArrayRef<Store> Copies) {
      Expr Left = K.Rows.count() * Length - Start;
      E.when({Left - Size}, [&] { Copy(Copies, {}); }, [&] { Copy(Copies, {Left - 1 - Copied}); });
    };
    CopyRun(In);
    E.barrier();
    Expr Row = Block * K.rowsPerGroup() + RowInGroup;
    E.when({K.Rows.count() - 1 - Row}, [&] {
      emitRow(FromTiles(Stores), K.Rows.at(E.define("row", Row, K.Rows.count())), {});
    });
    if (Out.empty())
      return;
    E.barrier();
    CopyRun(Out);
  }

  void emitBlock(Expr Block, llvm::ArrayRef<Store> Stores) {
    // A team past the end repeats the last row, since it must keep up with the group's barriers.
    Expr Row = Block * K.rowsPerGroup() + RowInGroup, Count = K.Rows.count();
    Index Exists = E.Target.serial() ? Index{} : Index{Count - 1 - Row};
    Row = E.define("row", E.Target.serial() ? Row : min(Row, Count - 1), Count);
    auto OneByOne = [&] {
      Expr Left = K.Rows.laneGuard(Row, 0) + 1;
      E.loop("rest", 0, Left, 1, K.Rows.Lanes,
             [&](Expr Lane) { emitRow(Stores, K.Rows.at(Row, Lane), Exists); });
    };
    E.when(
        {K.Rows.laneGuard(Row, K.Rows.Lanes - 1)}, [&] { emitRow(Stores, K.Rows.at(Row), Exists); },
        OneByOne);
  }

  bool sweeps(const Store &S) const {
    return S.At.uses(Place) || llvm::any_of(K.Along.Axes, [&](Expr A) { return S.At.uses(A); });
  }

  void emitRow(llvm::ArrayRef<Store> Unplaced, const Index &Row, const Index &Exists) {
    std::vector<Store> Stores = Rewriter(Substitution(K.Rows.Axes, Row))(Unplaced);
    for (Store &S : Stores)
      S.Guards.append(Exists);
    while (!reductionsIn(valuesOf(Stores)).empty())
      reduceOneLevel(Stores);
    std::vector<Store> Sweeps = takeSweeps(Stores);
    if (!Sweeps.empty())
      pass({}, hoisted(valuesOf(Sweeps))(Sweeps));
    if (!Stores.empty())
      E.when({-Crew.Member}, [&] { E.store(Stores); });
  }

  std::vector<Store> takeSweeps(std::vector<Store> &Stores) const {
    auto First = std::stable_partition(Stores.begin(), Stores.end(),
                                       [&](const Store &S) { return !sweeps(S); });
    std::vector<Store> Sweeps(First, Stores.end());
    Stores.erase(First, Stores.end());
    return Sweeps;
  }

  Rewriter hoisted(llvm::ArrayRef<const Term *> Roots) { return E.hoist(Roots, K.Along.Axes); }

  void reduceOneLevel(std::vector<Store> &Stores) {
    Terms Operands;
    for (const Term *R : readyReductions(Stores))
      Operands.append(R->Operands);
    Stores = hoisted(Operands)(Stores);
    Terms Ready = readyReductions(Stores);
    bool Last = Ready.size() == reductionsIn(valuesOf(Stores)).size();
    // Sweeps that need no result of the last pass go along with it.
    std::vector<Store> Sweeps;
    if (Last && llvm::all_of(Stores, [&](const Store &S) {
          return !sweeps(S) || reductionsIn(S.Value).empty();
        })) {
      Sweeps = takeSweeps(Stores);
      Sweeps = hoisted(valuesOf(Sweeps))(Sweeps);
    }
    Rewriter Results;
    if (K.CachedLength > 0)
      cacheRow(Stores, Ready, Sweeps, Results);

    std::vector<PartialResult> Found = pass(Ready, Sweeps);
    if (K.Along.Lanes > 1)
      for (PartialResult &Part : Found)
        Part.Value = Part.Of.acrossLanes(E, Part.Value, K.Along.Lanes);
    combineAcross(E, Crew, Found, Last && K.Columns.empty());
    for (auto [R, Part] : llvm::zip_equal(Ready, Found))
      for (auto [Number, Value] : llvm::enumerate(Part.Value))
        Results.replace(field(R, Number, Value->Type), Value);
    Stores = Results(Stores);
  }

  /// Has this pass keep the values that a later one would compute again.
  void cacheRow(llvm::ArrayRef<Store> Later, const Terms &Ready, std::vector<Store> &Sweeps,
                Rewriter &Cached) {
    /// A store and a load cost about this much.
    constexpr unsigned FewestOperations = 8;
    llvm::DenseSet<const Term *> Computed;
    forEachTerm(
        Ready, [&](const Term *T) { Computed.insert(T); },
        [](const Term *T) { return T->K != Term::Guarded; });
    for (const Term *T :
         outermost(valuesOf(Later), [&](const Term *T) { return Computed.contains(T); })) {
      int64_t Bytes = K.CachedLength * int64_t(size_of(T->Type));
      if (!T->usesAny(K.Along.Axes) || operationsIn(T) < FewestOperations ||
          CachedBytes + Bytes > E.Target.LocalBytes)
        continue;
      CachedBytes += Bytes;
      const Buffer *Row = E.privateArray("kept", T->Type, K.CachedLength);
      Sweeps.push_back({Row, flatIndexOf(K.Along.Axes), T});
      Cached.replace(T, load(Row, flatIndexOf(K.Along.Axes)));
    }
  }

  Expr stepOf(unsigned Slot) const { return Slot * K.TeamSize + Crew.Member; }
  Expr placeOf(unsigned Slot) const { return Slot * K.Along.Lanes + laneVariable(K.Along.Lanes); }
  Index guardsOf(Expr Step) const {
    return {K.Along.count() - 1 - Step, K.Along.laneGuard(Step, laneVariable(K.Along.Lanes))};
  }

  Rewriter atStep(unsigned Slot, Expr Step, const Index &Guards) const {
    Substitution At(K.Along.Axes, K.Along.at(Step));
    At.set(Place, K.Resident ? placeOf(Slot) : At(flatIndexOf(K.Along.Axes)));
    return Rewriter(At, Guards);
  }

  /// Some steps along the row: the elements of each reduction there, and the sweeps' stores.
  struct Batch {
    std::vector<std::vector<Element>> Elements;
    std::vector<Store> Stores;
  };

  Batch batchOf(const Terms &Reductions, llvm::ArrayRef<Store> Sweeps, Expr First, unsigned Slots,
                llvm::function_ref<Index(Expr)> GuardsOf) {
    Batch B{std::vector<std::vector<Element>>(Reductions.size()), {}};
    Terms Values;
    for (unsigned Slot = 0; Slot < Slots; ++Slot) {
      Expr Step = First + Slot * K.TeamSize;
      Index Guards = GuardsOf(Step);
      llvm::erase_if(Guards, knownNonNegative);
      Rewriter At = atStep(Slot, Step, Guards);
      for (auto [R, Elements] : llvm::zip_equal(Reductions, B.Elements))
        Values.append(Elements.emplace_back(Element{At(R->Operands), Guards}).Values);
      llvm::append_range(B.Stores, At(Sweeps));
    }
    if (!E.Target.serial())
      E.preload(Values);
    return B;
  }

  /// One pass over this work-item's share of the row. Unless `Masked`, a resident pass also covers
  /// the slots beyond the row's end.
  std::vector<PartialResult> pass(const Terms &Reductions, llvm::ArrayRef<Store> Sweeps,
                                  bool Masked = true) {
    if (!K.Resident)
      return loopingPass(Reductions, Sweeps);
    Batch B = batchOf(Reductions, Sweeps, Crew.Member, K.Slots,
                      [&](Expr Step) { return Masked ? guardsOf(Step) : Index{}; });
    std::vector<PartialResult> Found;
    for (auto [R, Elements] : llvm::zip_equal(Reductions, B.Elements)) {
      PartialResult &Part = Found.emplace_back(PartialResult{Accumulator(R), {}});
      for (const Term *Field : Part.Of.absorb(Elements))
        Part.Value.push_back(E.freeze(Field));
    }
    if (!B.Stores.empty())
      E.store(B.Stores);
    return Found;
  }

  std::vector<PartialResult> loopingPass(const Terms &Reductions, llvm::ArrayRef<Store> Sweeps) {
    std::vector<RunningState> Running;
    for (const Term *R : Reductions)
      Running.emplace_back(E, Accumulator(R), std::max(K.Along.Lanes, R->lanes()));
    auto Steps = [&](Expr First, unsigned Slots, bool Masked) {
      Batch B = batchOf(Reductions, Sweeps, First, Slots,
                        [&](Expr Step) { return Masked ? Index{guardsOf(Step).back()} : Index{}; });
      for (auto [State, Elements] : llvm::zip_equal(Running, B.Elements))
        State.absorb(Elements);
      E.store(B.Stores);
    };

    // Along one axis only the last vector can be short; along several, that of each run is.
    bool Ragged = !K.Along.Whole && K.Along.Axes.size() > 1;
    Expr Count = K.Along.count();
    Expr Full = K.Along.Whole || Ragged ? Count : floorDiv(K.Along.innerExtent(), K.Along.Lanes);
    Expr Round = K.TeamSize * K.Slots;
    Expr Rounds = Expr::alias("rounds", floorDiv(Full, Round));
    Expr Share = Expr::alias("share", ceilDiv(Rounds, K.Parts));
    E.loop("round", Part * Share, min((Part + 1) * Share, Rounds), 1, Rounds,
           [&](Expr At) { Steps(At * Round + Crew.Member, K.Slots, Ragged); });
    if (Rounds * Round != Count)
      E.when({Part + 1 - K.Parts}, [&] {
        E.loop("step", Rounds * Round + Crew.Member, Full, K.TeamSize, Count,
               [&](Expr Step) { Steps(Step, 1, Ragged); });
        E.when({Count - 1 - Full}, [&] { Steps(Full, 1, true); });
      });
    std::vector<PartialResult> Found;
    for (auto [R, State] : llvm::zip_equal(Reductions, Running))
      Found.push_back({Accumulator(R), State.result()});
    return Found;
  }

  const RowKernel &K;
  Evaluator &E;
  Team Crew;
  Expr RowInGroup, Part;
  /// The variable by which column reductions index what this work-item keeps for each position.
  Expr Place;
  int64_t CachedBytes = 0;
};

} // namespace

Stage RowKernel::stage(const TargetInfo &Target) const {
  std::string Text = fmt::format("{} reduction, {}, {} lanes", AcrossRows ? "column" : "row",
                                 Parts != 1     ? "split across groups"
                                 : Staged       ? "short rows through local memory"
                                 : Resident     ? "held in registers"
                                 : CachedLength ? "held in the cache"
                                                : "streamed",
                                 std::max(Rows.Lanes, Along.Lanes));
  if (TeamSize.constant() && !Target.serial())
    Text += fmt::format(", {} work-items to a row", TeamSize.str());
  if (!Columns.empty())
    return {Text + ", with column sums", columnGroups(Target), GroupSize,
            [K = *this](Evaluator &E, Expr Group) { RowEmitter(K, E).emitWithColumns(Group); }};
  auto Emit = [K = *this](Evaluator &E, Expr Unit) { RowEmitter(K, E).emitUnit(Unit); };
  if (!Target.serial())
    return {Text, Parts * rowBlocks(), GroupSize, Emit};
  Expr Elements = ceilDiv(Along.count(), Parts) * Along.Lanes * Rows.Lanes;
  return stageOfUnits(Target, Text, Parts * rowBlocks(), Elements, Emit);
}

} // namespace clinker
