#include "compiler/schedule/RowKernel.h"

#include "compiler/schedule/Cost.h"
#include "compiler/schedule/Scan.h"
#include "compiler/schedule/Team.h"

#include "llvm/Support/SaveAndRestore.h"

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
  return Expr::alias(
      "groups", max(min(rowBlocks(), Target.EnoughGroups / 2), ceilDiv(rowBlocks(), MostBlocks)));
}

namespace {

class RowEmitter {
public:
  RowEmitter(const RowKernel &K, Evaluator &E) : K(K), E(E), Along(K.Along) {
    Expr Stride = K.AcrossRows ? K.rowsPerGroup() : 1;
    Expr Member = K.AcrossRows ? floorDiv(E.Item, Stride) : mod(E.Item, K.TeamSize);
    Expr Row = K.AcrossRows ? mod(E.Item, Stride) : floorDiv(E.Item, K.TeamSize);
    Crew = {K.TeamSize, Stride, E.define("member", Member, K.TeamSize)};
    RowInGroup = E.define("row_in_group", Row, K.rowsPerGroup());
    FirstStep = Crew.Member;
    if (int64_t Width = K.PieceMembers)
      FirstStep =
          E.define("first", Crew.Member + floorDiv(Crew.Member, Width) * Width * (K.Slots - 1),
                   K.TeamSize * K.Slots);
  }

  /// A unit is a block of rows, and one part of them.
  void emitUnit(Expr Unit) {
    // Units go through memory in its order.
    Expr Count = ceilDiv(K.rowBlocks(), K.Blocks);
    Index At = unflatten(Unit, K.AcrossRows ? Shape{K.Parts, Count} : Shape{Count, K.Parts});
    Part = E.define("part", At[!K.AcrossRows], K.Parts);
    Expr Block = E.define("block", At[K.AcrossRows], Count);
    std::vector<Store> Stores = Rewriter(Substitution(K.Part, Part))(K.Stores);
    if (K.StagedElements > 0)
      K.emitStaged(E, Block, Stores,
                   [&](llvm::ArrayRef<Store> Own, const Index &Row) { emitRow(Own, Row, {}); });
    else
      emitBlocks(Block * K.Blocks, 1, Stores);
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
    for (unsigned Slot = 0; K.Resident && Slot < K.Slots; ++Slot)
      for (const Term *R : readyReductions(Stores))
        E.hoist(atStep(Slot, stepOf(Slot), guardsOf(stepOf(Slot)))(R->Operands), K.Rows.Axes);
    Expr Run = Expr::alias("run", ceilDiv(Blocks, Groups));
    Expr Turn = E.Target.serial() ? 1 : Groups;
    auto Body = [&](Expr Block) { emitBlocks(Block, Turn, Stores); };
    if (E.Target.serial())
      E.loop("block", Group * Run, min((Group + 1) * Run, Blocks), 1, Blocks, Body);
    else
      E.loop("block", Group, Blocks, Groups * K.Blocks, Blocks, Body);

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

  void emitOnCpu(Expr Row, llvm::ArrayRef<Store> Stores) {
    auto OneByOne = [&] {
      Expr Left = K.Rows.laneGuard(Row, 0) + 1;
      E.loop("rest", 0, Left, 1, K.Rows.Lanes,
             [&](Expr Lane) { emitRow(Stores, K.Rows.at(Row, Lane), {}); });
    };
    E.when(
        {K.Rows.laneGuard(Row, K.Rows.Lanes - 1)}, [&] { emitRow(Stores, K.Rows.at(Row), {}); },
        OneByOne);
  }

  void emitBlocks(Expr First, Expr Apart, llvm::ArrayRef<Store> Stores) {
    if (E.Target.serial())
      return emitOnCpu(First, Stores);
    // A team past the end repeats the last row, since it must keep up with the group's barriers.
    llvm::SmallVector<std::pair<Index, Expr>> Rows;
    for (unsigned Block = 0; Block < K.Blocks; ++Block) {
      Expr Row = (First + Block * Apart) * K.rowsPerGroup() + RowInGroup, Count = K.Rows.count();
      Rows.emplace_back(K.Rows.at(E.define("row", min(Row, Count - 1), Count)), Count - 1 - Row);
    }
    // A batch emits its loads, which the passes below then find in registers.
    if (K.Blocks > 1)
      for (const auto &[Row, Exists] : Rows) {
        std::vector<Store> Own = atRow(Stores, Row, {Exists});
        batchOf(readyReductions(Own), {}, FirstStep, K.Slots,
                [&](Expr Step) { return guardsOf(Step); });
      }
    for (const auto &[Row, Exists] : Rows)
      emitRow(Stores, Row, {Exists});
  }

  /// A row that is only repeated writes nothing, and reads nothing that its owner may be
  /// overwriting.
  std::vector<Store> atRow(llvm::ArrayRef<Store> Unplaced, const Index &Row,
                           const Index &Exists) const {
    Substitution At(K.Rows.Axes, Row);
    Rewriter Plain(At), Masked(At, Exists);
    // No output takes the place of what a column reduction reads.
    Terms Kept;
    for (const ColumnReduction &C : K.Columns)
      Kept.append(loadsOf(C.Reduction->Operands));
    for (const Term *T : loadsOf(valuesOf(Unplaced))) {
      auto Overwrites = [&](const Store &S) {
        return S.To == T->From || (S.At == T->At && !llvm::is_contained(Kept, T));
      };
      if (T->Lookups.empty() &&
          (T->From->Where != Space::Global || llvm::none_of(Unplaced, Overwrites)))
        Masked.replace(T, Plain(T));
    }
    return Masked(Unplaced);
  }

  bool sweeps(const Store &S) const { return S.At.uses(Place) || S.movesAlong(K.Along.Axes); }

  void emitRow(llvm::ArrayRef<Store> Unplaced, const Index &Row, const Index &Exists) {
    if (K.Repeat) {
      Place = Expr::variable("place", K.Slots + 1);
      return K.Repeat(E, {Substitution(K.Rows.Axes, Row), Exists, Place,
                          [&](std::vector<Store> Stores) { return makePasses(std::move(Stores)); },
                          [&](llvm::ArrayRef<Store> Stores) { storeOnce(Stores); }});
    }
    std::vector<Store> Stores = atRow(Unplaced, Row, Exists);
    storeOnce(makePasses(std::move(Stores)));
  }

  std::vector<Store> makePasses(std::vector<Store> Stores) {
    for (makeScans(Stores); !reductionsIn(valuesOf(Stores)).empty(); makeScans(Stores))
      reduceOneLevel(Stores);
    std::vector<Store> Sweeps = takeSweeps(Stores);
    if (!Sweeps.empty())
      pass({}, hoisted(valuesOf(Sweeps))(Sweeps));
    return Stores;
  }

  /// Makes the scans that wait for no reduction, and keeps their values for the later passes.
  void makeScans(std::vector<Store> &Stores) {
    auto IsReady = [](const Term *Scan) { return reductionsIn(Scan).empty(); };
    for (Terms Scans = scansIn(valuesOf(Stores)); llvm::any_of(Scans, IsReady);
         Scans = scansIn(valuesOf(Stores))) {
      const Term *Scan = *llvm::find_if(Scans, IsReady);
      Accumulator Of(Scan->How, Scan->Type);
      Batch B = batchOf({Scan}, {}, FirstStep, K.Slots, [&](Expr Step) { return guardsOf(Step); });
      Terms Values, Totals;
      for (const Element &Each : B.Elements[0])
        Totals.push_back(scanInOrder(E, Of, Values.emplace_back(Of.merge(Each)[0]), K.Along.Lanes));

      int64_t Places = int64_t(K.Slots) * K.Along.Lanes;
      const Buffer *Kept = E.privateArray("scanned", Scan->Type, Places);
      const Term *Carry = Of.identity()[0];
      for (auto [Slot, Own] : llvm::enumerate(prefixesAcross(E, Crew, Of, Totals))) {
        E.store(Store{Kept, placeOf(Slot), after(Of, after(Of, Carry, Own.Before), Values[Slot])});
        Carry = E.freeze(after(Of, Carry, Own.All));
      }
      Place = Expr::variable("place", Places + 1);
      Rewriter Scanned;
      Scanned.replace(Scan, load(Kept, Place));
      Stores = Scanned(Stores);
    }
  }

  void storeOnce(llvm::ArrayRef<Store> Stores) {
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
    for (PartialResult &Part : Found)
      if (statePerLane(Part.Of))
        Part.Value = Part.Of.acrossLanes(E, Part.Value, K.Along.Lanes);
    combineAcross(E, Crew, Found, Last && K.Columns.empty() && K.Blocks == 1);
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

  Expr slotDistance() const { return K.PieceMembers ? K.PieceMembers : K.TeamSize; }
  Expr stepOf(unsigned Slot) const { return FirstStep + Slot * slotDistance(); }
  Expr placeOf(unsigned Slot) const { return Slot * K.Along.Lanes + laneVariable(K.Along.Lanes); }
  Index guardsOf(Expr Step) const {
    return {Along.count() - 1 - Step, Along.laneGuard(Step, laneVariable(Along.Lanes))};
  }

  Rewriter atStep(unsigned Slot, Expr Step, const Index &Guards) const {
    Index Point = Run;
    Point.append(Along.at(Step));
    Substitution At(K.Along.Axes, Point);
    At.set(Place, K.Resident ? placeOf(Slot) : At(flatIndexOf(K.Along.Axes)));
    return Rewriter(At, Guards);
  }

  /// Some steps along the row: the elements of each reduction there, and the sweeps' stores.
  struct Batch {
    std::vector<std::vector<Element>> Elements;
    std::vector<Store> Stores;
  };

  Batch batchOf(const Terms &Reductions, llvm::ArrayRef<Store> Sweeps, Expr First, unsigned Slots,
                llvm::function_ref<Index(Expr)> GuardsOf, unsigned FirstSlot = 0) {
    Batch B{std::vector<std::vector<Element>>(Reductions.size()), {}};
    Terms Values;
    for (unsigned Slot = 0; Slot < Slots; ++Slot) {
      Expr Step = First + Slot * slotDistance();
      Index Guards = GuardsOf(Step);
      llvm::erase_if(Guards, knownNonNegative);
      Rewriter At = atStep(FirstSlot + Slot, Step, Guards);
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
    // A row that fills the registers leaves room for the operands of only a few stores at a time.
    unsigned AtOnce = Sweeps.empty() || K.GroupSize <= E.Target.GroupSize
                          ? K.Slots
                          : std::max(8 / K.Along.Lanes, 1U);
    std::vector<PartialResult> Found;
    for (const Term *R : Reductions)
      Found.push_back({Accumulator(R), {}});
    for (unsigned First = 0; First < K.Slots; First += AtOnce) {
      Batch B = batchOf(
          Reductions, Sweeps, stepOf(First), std::min(AtOnce, K.Slots - First),
          [&](Expr Step) { return Masked ? guardsOf(Step) : Index{}; }, First);
      for (auto [Part, Elements] : llvm::zip_equal(Found, B.Elements)) {
        Part.Value = Part.Of.absorb(Elements, First > 0 ? &Part.Value : nullptr);
        for (const Term *&Field : Part.Value)
          Field = E.freeze(Field);
      }
      if (!B.Stores.empty())
        E.store(B.Stores);
    }
    return Found;
  }

  /// Whether each lane has a state. A GPU's lanes are scalars, and are cheaper to add to one.
  bool statePerLane(const Accumulator &Of) const {
    return E.Target.serial() || K.Resident || K.Along.Lanes == 1 || Of.Types.size() == 1;
  }

  std::vector<Element> byLanes(llvm::ArrayRef<Element> Vectors) {
    std::vector<Element> Each;
    for (const Element &Vector : Vectors)
      for (unsigned Lane = 0; Lane < K.Along.Lanes; ++Lane) {
        Element &One = Each.emplace_back(Element{{}, Vector.Guards});
        for (const Term *Value : Vector.Values)
          One.Values.push_back(laneOf(E.freeze(Value), K.Along.Lanes, Lane));
      }
    return Each;
  }

  /// Takes some steps at once. `IsShort` says that the vector reaches past the end of its run.
  using Steps = llvm::function_ref<void(Expr First, unsigned Slots, bool IsShort)>;

  /// Goes through one of the parts of `Along`, of which only the last vector can be short.
  void walk(Expr Own, Expr Parts, Steps Take) {
    Expr Count = Along.count(), Round = K.TeamSize * K.Slots;
    Expr Full = Along.Whole ? Count : floorDiv(Along.innerExtent(), Along.Lanes);
    Expr Rounds = Expr::alias("rounds", K.Masked ? ceilDiv(Full, Round) : floorDiv(Full, Round));
    auto Body = [&](Expr At) { Take(At * Round + Crew.Member, K.Slots, false); };
    // A GPU's groups take rounds in turn, and so move through memory together.
    Expr Share = Expr::alias("share", ceilDiv(Rounds, Parts));
    if (E.Target.serial())
      E.loop("round", Own * Share, min((Own + 1) * Share, Rounds), 1, Rounds, Body);
    else
      E.loop("round", Own, Rounds, Parts, Rounds, Body);
    if (!K.Masked && Rounds * Round != Count)
      E.when({Own + 1 - Parts}, [&] {
        E.loop("step", Rounds * Round + Crew.Member, Full, K.TeamSize, Count,
               [&](Expr Step) { Take(Step, 1, false); });
        E.when({Count - 1 - Full}, [&] { Take(Full, 1, true); });
      });
  }

  /// On a CPU, each run of the last axis may end in a short vector, and so is walked by itself.
  /// Where there are more parts than runs, each run is cut into pieces.
  void walkRuns(Steps Take) {
    Shape Sizes = extentsOf(llvm::ArrayRef(K.Along.Axes).drop_back());
    Expr Pieces =
        K.Parts == 1 ? 1 : Expr::alias("pieces", max(ceilDiv(K.Parts, max(product(Sizes), 1)), 1));
    Sizes.push_back(Pieces);
    Expr Count = product(Sizes),
         Share = K.Parts == 1 ? Count : Expr::alias("share", ceilDiv(Count, K.Parts));
    llvm::SaveAndRestore Last(Along, Walk{{K.Along.Axes.back()}, K.Along.Lanes, false});
    E.loop("run", Part * Share, min((Part + 1) * Share, Count), 1, Count, [&](Expr Each) {
      Run = namedPoint(E, Each, Sizes);
      walk(Run.pop_back_val(), Pieces, Take);
    });
    Run.clear();
  }

  std::vector<PartialResult> loopingPass(const Terms &Reductions, llvm::ArrayRef<Store> Sweeps) {
    std::vector<RunningState> Running;
    for (const Term *R : Reductions)
      Running.emplace_back(E, Accumulator(R),
                           std::max(statePerLane(Accumulator(R)) ? K.Along.Lanes : 1, R->lanes()),
                           K.Along.Whole);
    auto Take = [&](Expr First, unsigned Slots, bool IsShort) {
      Batch B = batchOf(Reductions, Sweeps, First, Slots, [&](Expr Step) {
        return K.Masked ? guardsOf(Step) : IsShort ? Index{guardsOf(Step).back()} : Index{};
      });
      for (auto [R, State, Elements] : llvm::zip_equal(Reductions, Running, B.Elements))
        State.absorb(statePerLane(Accumulator(R)) ? Elements : byLanes(Elements));
      E.store(B.Stores);
    };
    if (K.Along.Whole || K.Along.Axes.size() == 1)
      walk(Part, K.Parts, Take);
    else
      walkRuns(Take);
    std::vector<PartialResult> Found;
    for (auto [R, State] : llvm::zip_equal(Reductions, Running))
      Found.push_back({Accumulator(R), State.result()});
    return Found;
  }

  const RowKernel &K;
  Evaluator &E;
  /// The axes that are being walked, and the place on those before them.
  Walk Along;
  Index Run;
  Team Crew;
  Expr RowInGroup, Part, FirstStep;
  /// The variable by which column reductions index what this work-item keeps for each position.
  Expr Place;
  int64_t CachedBytes = 0;
};

} // namespace

Stage RowKernel::stage(const TargetInfo &Target) const {
  std::string Text = fmt::format("{}, {}, {} lanes",
                                 !scansIn(valuesOf(Stores)).empty() ? "scan"
                                 : AcrossRows                       ? "column reduction"
                                                                    : "row reduction",
                                 Parts != 1       ? "split across groups"
                                 : StagedElements ? "short rows through local memory"
                                 : Resident       ? "held in registers"
                                 : CachedLength   ? "held in the cache"
                                                  : "streamed",
                                 std::max(Rows.Lanes, Along.Lanes));
  if (TeamSize.constant() && !Target.serial())
    Text += fmt::format(", {} work-items to a row", TeamSize.str());
  if (!Columns.empty())
    return {Text + ", with column sums", columnGroups(Target), GroupSize,
            [K = *this](Evaluator &E, Expr Group) { RowEmitter(K, E).emitWithColumns(Group); }};
  auto Emit = [K = *this](Evaluator &E, Expr Unit) { RowEmitter(K, E).emitUnit(Unit); };
  if (!Target.serial())
    return {Text, Parts * ceilDiv(rowBlocks(), Blocks), GroupSize, Emit};
  Expr Elements = ceilDiv(Along.count(), Parts) * Along.Lanes * Rows.Lanes;
  if (Repeat || holdsLoop(valuesOf(Stores)))
    Elements = Elements * AssumedSize;
  return stageOfUnits(Target, Text, Parts * rowBlocks(), Elements, Emit);
}

} // namespace clinker
