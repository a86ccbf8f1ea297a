#include "compiler/schedule/Planner.h"

#include "compiler/schedule/Attention.h"
#include "compiler/schedule/Cost.h"
#include "compiler/schedule/Scan.h"
#include "compiler/schedule/Unroll.h"

namespace clinker {

/// Leaves room below 2^31 for the tiles that hang over the end of a tensor.
static constexpr int64_t LargestNarrowIndex = (int64_t(1) << 31) - (1 << 26);

Expr shortfallOf(llvm::ArrayRef<Expr> Guards) {
  Expr Sum = 0;
  for (Expr Guard : Guards)
    Sum = Sum + Expr::alias("failing", max(-Guard, 0));
  return Expr::alias("shortfall", Sum);
}

/// 1 where all guards hold, and 0 elsewhere.
static Expr whereAllHold(llvm::ArrayRef<Expr> Guards) {
  return Expr::alias("launched", max(1 - shortfallOf(Guards), 0));
}

std::optional<Planner> Planner::split(Index Guards) {
  llvm::erase_if(Guards,
                 [&](Expr G) { return knownNonNegative(G) || llvm::is_contained(When, G); });
  auto Fails = [&](Expr G) { return knownAtLeast(-1, G) || llvm::is_contained(When, -1 - G); };
  if (Done || llvm::any_of(Guards, Fails))
    return std::nullopt;
  Planner Taken = *this;
  Taken.When.append(Guards);
  Done = Guards.empty();
  When.push_back(Guards.size() == 1 ? -1 - Guards[0] : shortfallOf(Guards) - 1);
  return Taken;
}

std::optional<Planner> Planner::option(Index Guards) {
  if (GeneralOnly && !llvm::all_of(Guards, knownNonNegative))
    return std::nullopt;
  return split(std::move(Guards));
}

std::optional<Planner> Planner::optionMultiples(llvm::ArrayRef<Expr> Sizes, int64_t Factor,
                                                Index Guards) {
  for (Expr Size : Sizes)
    Guards.push_back(-mod(Size, Factor));
  std::optional<Planner> Taken = option(Guards);
  for (Expr Size : Taken ? Sizes : llvm::ArrayRef<Expr>())
    Taken->Multiples.emplace_back(Size, Factor);
  return Taken;
}

void Planner::add(Stage S) const {
  if (Done || S.Groups == 0)
    return;
  S.When = When;
  S.Temporaries = Temporaries;
  S.WideIndices = WideIndices;
  S.Emit = [Emit = std::move(S.Emit), Multiples = Multiples, Groups = S.Groups,
            Backwards = Backwards](Evaluator &E, Expr Group) {
    for (auto [Size, Factor] : Multiples)
      E.assumeMultiple(Size, Factor);
    Emit(E, Backwards ? E.define("from_end", Groups - 1 - Group, Groups) : Group);
  };
  Stages.push_back(std::move(S));
}

const Buffer *Planner::temporary(llvm::StringRef Name, DType Type, Expr Count) const {
  Index Used = When;
  if (!WideIndices && !knownAtLeast(LargestNarrowIndex, Count)) {
    TemporariesFit->push_back(LargestNarrowIndex - Count * whereAllHold(When));
    Used.push_back(LargestNarrowIndex - Count);
  }
  return Temporaries->emplace_back(onlyWhere(Used, Name, Type, Count));
}

const Buffer *onlyWhere(llvm::ArrayRef<Expr> Guards, llvm::StringRef Name, DType Type, Expr Count) {
  return Buffer::create(Name.str(), Type, Count * whereAllHold(Guards));
}

unsigned lanesFor(const TargetInfo &Target, llvm::ArrayRef<const Term *> Accesses, Expr Axis) {
  if (Target.serial())
    return CpuLanes;
  size_t Widest = 0;
  for (const Term *Access : Accesses)
    if (strideOf(Access, Axis) == Expr(1))
      Widest = std::max(Widest, size_of(Access->Type));
  return Widest == 0 ? 1 : 16 / Widest;
}

unsigned lanesFor(const TargetInfo &Target, const std::vector<Store> &Stores, Expr Axis) {
  constexpr unsigned WordsPerDraw = 4;
  unsigned Lanes = lanesFor(Target, accessesOf(Stores), Axis);
  forEachTerm(valuesOf(Stores), [&](const Term *T) {
    if (T->is(Fn::Threefry) && strideOf(T->Operands.back(), Axis) == Expr(1))
      Lanes = std::max(Lanes, WordsPerDraw);
  });
  return Lanes;
}

Index namedPoint(Evaluator &E, Expr Flat, const Shape &Sizes) {
  Index Point = unflatten(Flat, Sizes);
  for (auto [At, Size] : llvm::zip_equal(Point, Sizes))
    At = E.define("i", At, Size);
  return Point;
}

Expr powerOfTwoFor(Expr Count, int64_t Most) {
  Expr Power = 1;
  Count = Expr::alias("count", Count);
  for (int64_t Half = 1; Half < Most; Half *= 2)
    Power = Power + Half * atLeast(Count, Half + 1);
  return Expr::alias("power", Power);
}

Stage stageOfUnits(const TargetInfo &Target, std::string Description, Expr Units, Expr Elements,
                   std::function<void(Evaluator &, Expr)> Emit) {
  /// A few microseconds of work, against a fraction of one to hand a group to a core.
  constexpr int64_t ElementsPerCpuGroup = 1 << 14;
  int64_t Share =
      Target.serial()
          ? Target.choose("run", ElementsPerCpuGroup, {1 << 12, 1 << 16, 1 << 18})
          : Target.choose("group", Target.GroupSize, {64, 128, 512}, Target.LargestGroup);
  Expr Run = Target.serial() ? Expr::alias("run", ceilDiv(Share, max(Elements, 1))) : Expr(Share);
  auto Distribute = [=, Emit = std::move(Emit)](Evaluator &E, Expr Group) {
    Expr First = Group * Run;
    if (E.Target.serial())
      E.loop("unit", First, min(First + Run, Units), 1, Units, [&](Expr Unit) { Emit(E, Unit); });
    else if (knownAtLeast(Units - 1, First + E.Item))
      Emit(E, First + E.Item);
    else
      E.when({Units - 1 - First - E.Item},
             [&] { Emit(E, E.define("unit", First + E.Item, Units)); });
  };
  return {std::move(Description), ceilDiv(Units, Run), Target.serial() ? 1 : unsigned(Share),
          Distribute};
}

static void planNests(Planner P, const Group &G) {
  if (G.Repeats)
    planRounds(P, G.Main, *G.Repeats);
  else if (!scansIn(valuesOf(G.Main.Stores)).empty())
    planScans(P, G.Main);
  else if (G.Scatter)
    planScatter(P, G.Main, *G.Scatter);
  else if (G.Sort)
    planSort(P, G.Main, *G.Sort);
  else if (G.Across)
    planRowsAndColumns(P, G.Main, *G.Across);
  else if (G.Main.Along.empty())
    planPointwise(P, G.Main);
  else if (std::optional<Attention> A = matchAttention(G.Main))
    planAttention(P, *A);
  else {
    planContraction(P, G.Main);
    if (std::optional<Nest> Unrolled = P.done() ? std::nullopt : withWindowsUnrolled(G.Main))
      planPointwise(P, *Unrolled);
    else
      planRows(P, withSiblingRows(G.Main));
  }
}

std::vector<Stage> planGroup(const Group &G, const TargetInfo &Target) {
  Index Fits;
  auto Bound = [&](Expr Size) {
    if (!llvm::is_contained(Fits, LargestNarrowIndex - Size))
      Fits.push_back(LargestNarrowIndex - Size);
  };
  llvm::for_each(G.Reach, Bound);
  forEachTerm(valuesOf(G.Main.Stores), [&](const Term *T) {
    for (Expr Guard : T->Guards)
      for (const Atom *Symbol : Guard.symbols())
        Bound(Expr::of(Symbol));
  });
  std::vector<Stage> Stages;
  Planner P(Target, Stages);
  if (std::optional<Planner> Narrow = Planner(P).split(Fits)) {
    planNests(*Narrow, G);
    for (Stage &S : Stages)
      S.When.append(P.temporariesFit());
    Fits.append(P.temporariesFit());
  }
  P.GeneralOnly = P.split(Fits).has_value();
  if (!P.GeneralOnly)
    Stages.clear();
  P.WideIndices = true;
  if (!P.done())
    planNests(P, G);
  return Stages;
}

std::vector<Stage> planCompactly(Group G, const TargetInfo &Target, bool OneGroup) {
  std::vector<Stage> Stages;
  Planner P(Target, Stages);
  P.GeneralOnly = true;
  P.OneGroup = OneGroup;
  if (std::optional<Nest> Across = std::exchange(G.Across, std::nullopt))
    planRows(P, *Across);
  planNests(P, G);
  return Stages;
}

bool mayOverwrite(const Group &G, const Buffer *Input, const Buffer *Output) {
  if (G.Repeats)
    return false;
  const Nest &N = G.Main;
  // An update's positions are read by all work-items, and only as each comes to write.
  for (const Store &S : N.Stores)
    if (S.To && reads(load(S.To, S.At, S.Guards)->Lookups, Input))
      return false;
  for (const Nest *Other : G.nests())
    if (Other != &N && reads(valuesOf(Other->Stores), Input))
      return false;
  Terms Values = valuesOf(N.Stores);
  auto Written = llvm::find_if(N.Stores, [&](const Store &S) { return S.To == Output; });
  // Every schedule makes its sweeps last, and a work-item reads its elements before it writes them.
  // A row's own result is written by one work-item, while others may not have finished the row.
  if (G.Sort || Written == N.Stores.end() ||
      (!N.sweeps(*Written) && (N.hasSweep() || reads(reductionsIn(Values), Input))))
    return !reads(Values, Input);
  bool Alone = true;
  forEachTerm(Values, [&](const Term *T) { Alone &= T->From != Input || T->At == Written->At; });
  return Alone && size_of(Input->Type) == size_of(Output->Type);
}

} // namespace clinker
