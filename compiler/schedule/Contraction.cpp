#include "compiler/schedule/Contraction.h"

#include "compiler/schedule/Accumulator.h"
#include "compiler/schedule/Cost.h"
#include "compiler/schedule/Scan.h"
#include "compiler/schedule/Walk.h"

#include <fmt/core.h>

namespace clinker {

/// With a shorter side there is too little reuse to pay for tiles, and the row kernel is as good.
static constexpr int64_t ShortestSide = 4;
/// Below this the launch is all of the cost, and the row kernel can share its launch with others.
static constexpr int64_t FewestMultiplications = 1 << 16;
/// Below this a GPU has only a few tiles, while the row kernel spreads over all its processors.
static constexpr int64_t FewestGpuMultiplications = 1 << 19;

const Term *narrowed(const Term *T) {
  return T->is(Fn::Cast) && is_storage_float(T->Operands[0]->Type) ? T->Operands[0] : T;
}

void Dimension::place(Substitution &Into, Expr Flat) const {
  for (auto [Axis, At] : llvm::zip_equal(Axes, unflatten(Flat, extentsOf(Axes))))
    Into.set(Axis, At);
}

int64_t Dimension::tileSide(int64_t Least, int64_t Most) const {
  return std::clamp<int64_t>(llvm::PowerOf2Ceil(count().constant().value_or(Most)), Least, Most);
}

/// Whether a constant lies in aligned vectors along the side, the last of them whole too.
static bool liesInVectors(const Term *Value, const Dimension &Side) {
  const Term *Load = narrowed(Value);
  if (Load->K != Term::Load || Load->From->Data.view.empty() || !Load->Lookups.empty())
    return false;
  Expr Lane = laneVariable(CpuLanes);
  Substitution InVectors;
  Side.place(InVectors,
             Expr::variable("vector", ceilDiv(Side.count(), CpuLanes)) * CpuLanes + Lane);
  Expr Start = InVectors(Load->At) - Lane;
  return !Start.uses(Lane) && mod(Start, CpuLanes) == 0 && mod(Load->From->Count, CpuLanes) == 0;
}

Operand Operand::of(const Term *Value, const Dimension &Side, const Dimension &Depth) {
  if (liesInVectors(Value, Side))
    return {Value, Side, Depth, false, true};
  auto Scattered = [&](const Dimension &D) {
    Expr Flat = Expr::variable("flat", D.count());
    Substitution Whole;
    D.place(Whole, Flat);
    double Bytes = scatteredBytes(loadsOf(Rewriter(Whole)(Value)), Flat);
    bool Long = !D.Axes.empty() && estimated(extentOf(D.Axes.back())) >= ShortestRun;
    return Long ? std::min(Bytes, scatteredBytes(loadsOf(Value), D.Axes.back())) : Bytes;
  };
  return {Value, Side, Depth, Scattered(Depth) < Scattered(Side)};
}

const Term *Operand::at(Substitution Outer, Expr InSide, Expr InDepth, unsigned Lanes) const {
  Side.place(Outer, InSide);
  Depth.place(Outer, InDepth);
  Index Inside{Side.count() - 1 - InSide, Depth.count() - 1 - InDepth};
  if (Padded)
    Inside[AlongDepth] = laneOf(Inside[AlongDepth], Lanes, 0)[0];
  return amongZeros(Inside, Rewriter(Outer)(Value));
}

TileShare::Place TileShare::at(Expr Item, Expr Turn, Expr Lane) const {
  Expr Vector = Turn * GroupSize + Item;
  int64_t Run = AlongDepth ? Depth : Side, Width = Piece ? std::min(Piece, Run) : Run;
  Index At = unflatten(Vector, {Run / Width, Side * Depth / Run, Width / Lanes});
  Expr Fast = At[0] * Width + At[2] * Lanes + Lane, Slow = At[1];
  return {AlongDepth ? Slow : Fast, AlongDepth ? Fast : Slow, Side * Depth / Lanes - 1 - Vector};
}

Nest Contraction::nest() const {
  Index Axes = Batch.Axes;
  Axes.append(Rows.Axes);
  Axes.append(Columns.Axes);
  return {Axes, Depth.Axes, Stores};
}

bool Contraction::isProduct() const {
  const Term *Body = Reduction->Operands[0];
  if (Present)
    return true;
  return Reduction->How == Combiner::Sum && Body->Type == DType::f32 && Body->is(Fn::Mul) &&
         Left.size() == 1 && Right.size() == 1 &&
         llvm::is_contained(Body->Operands, Left[0].Value) &&
         llvm::is_contained(Body->Operands, Right[0].Value);
}

const Term *Contraction::step(const Substitution &Outer, const Term *Running, const Terms &Lefts,
                              const Terms &Rights) const {
  if (Present)
    return apply(Fn::Fma, {Lefts[0], Rights[0], Running});
  Rewriter Given(Outer);
  for (auto [Of, Value] : llvm::zip_equal(Left, Lefts))
    Given.replace(Of.Value, Value);
  for (auto [Of, Value] : llvm::zip_equal(Right, Rights))
    Given.replace(Of.Value, Value);
  return Accumulator(Reduction).combine({Running}, Given(Reduction->Operands))[0];
}

Index Contraction::place(Substitution &Outer, Expr Row, Expr Column) const {
  Rows.place(Outer, Row);
  Columns.place(Outer, Column);
  return {Rows.count() - 1 - Row, Columns.count() - 1 - Column};
}

const Term *Contraction::withoutFalseNaN(Evaluator &E, Substitution At, const Index &Mask,
                                         const Term *Value, Expr Begin, Expr End) const {
  const Term *Sum = E.declare("sum", Value, Value->lanes());
  E.block(fmt::format("if (any({}))", E.value(apply(Fn::Ne, {Sum, Sum}))), [&] {
    E.assign(Sum, literal(DType::f32, 0));
    E.loop("k", Begin, End, 1, Depth.count(), [&](Expr K) {
      Depth.place(At, K);
      Rewriter Placed(At, Mask);
      const Term *Next = apply(Fn::Fma, {convert(Placed(Left[0].whole()), DType::f32),
                                         convert(Placed(Right[0].whole()), DType::f32), Sum});
      E.assign(Sum, Present ? apply(Fn::Select, {Placed(Present), Next, Sum}) : Next);
    });
  });
  return E.freeze(Sum);
}

std::vector<Store> Contraction::finish(Substitution Outer, Expr Row, Expr Column,
                                       const Term *Value) const {
  Index Exists = place(Outer, Row, Column);
  Rewriter Placed(Outer, Exists);
  Placed.replace(result(), Value);
  return Placed(Stores);
}

/// The bands of rows of tiles, and the rows in each. Groups go down a band before they go across,
/// so that those in flight share a right operand that is too large for the cache.
static std::pair<Expr, Expr> bandsOf(const Contraction &C, int64_t TileRows) {
  constexpr double CachedBytes = 16 << 20;
  constexpr int64_t TallestBand = 16;
  Expr Count = Expr::alias("row_tiles", ceilDiv(C.Rows.count(), TileRows));
  if (estimated(C.Columns.count() * C.Depth.count()) * double(size_of(C.Right[0].whole()->Type)) <
      CachedBytes)
    return {Count, 1};
  Expr Bands = Expr::alias("bands", ceilDiv(Count, TallestBand));
  return {Bands, Expr::alias("band", ceilDiv(Count, max(Bands, 1)))};
}

Expr TileGrid::tiles(const Contraction &C) const {
  auto [Bands, Band] = bandsOf(C, Rows);
  return C.Batch.count() * Bands * Band * ceilDiv(C.Columns.count(), Columns);
}

TileGrid::Position TileGrid::locate(Evaluator &E, const Contraction &C, Expr Group) const {
  auto [Bands, Band] = bandsOf(C, Rows);
  Shape Sizes{Parts, C.Batch.count(), Bands,
              Expr::alias("column_tiles", ceilDiv(C.Columns.count(), Columns)), Band};
  Index At = unflatten(Group, Sizes);
  const char *Names[] = {"part", "batch", "band", "column_tile", "row_tile"};
  for (auto [Value, Size, Name] : llvm::zip_equal(At, Sizes, Names))
    Value = E.define(Name, Value, Size);
  Expr Steps = Expr::alias("steps", ceilDiv(C.Depth.count(), Depth));
  Expr Share = Parts == 1 ? Steps : Expr::alias("share", ceilDiv(Steps, Parts));
  Position Found{Substitution(Part, At[0]),
                 (At[2] * Band + At[4]) * Rows,
                 At[3] * Columns,
                 At[0] * Share,
                 min((At[0] + 1) * Share, Steps),
                 Steps - 1};
  C.Batch.place(Found.Outer, At[1]);
  return Found;
}

const Term *TileGrid::withoutFalseNaN(Evaluator &E, const Contraction &C, const Position &At,
                                      Expr Row, Expr Column, const Term *Value) const {
  Substitution Own = At.Outer;
  Index Exists = C.place(Own, Row, Column);
  return C.withoutFalseNaN(E, Own, Exists, Value, At.First * Depth,
                           min(At.End * Depth, C.Depth.count()));
}

/// Sorts the rows of a nest into two sides that no load joins, and a batch.
static bool findSides(const Nest &N, const Terms &Loads, Contraction &C) {
  auto Joined = [&](llvm::ArrayRef<Expr> Some, llvm::ArrayRef<Expr> Others) {
    return llvm::any_of(Loads,
                        [&](const Term *T) { return T->usesAny(Some) && T->usesAny(Others); });
  };
  double Best = 0;
  for (Expr First : N.Rows) {
    Index Far = N.Rows, Near = N.Rows;
    llvm::erase_if(Far, [&](Expr Axis) { return Axis == First || Joined(Axis, First); });
    llvm::erase_if(Near,
                   [&](Expr Axis) { return llvm::is_contained(Far, Axis) || Joined(Axis, Far); });
    double Reuse =
        std::min(estimated(product(extentsOf(Far))), estimated(product(extentsOf(Near))));
    if (Reuse > Best) {
      Best = Reuse;
      C.Rows.Axes = Near;
      C.Columns.Axes = Far;
    }
  }
  for (Expr Axis : N.Rows)
    if (!llvm::is_contained(C.Rows.Axes, Axis) && !llvm::is_contained(C.Columns.Axes, Axis))
      C.Batch.Axes.push_back(Axis);
  return Best >= ShortestSide;
}

/// The value, and 0 where a condition fails. Padding is that already.
static const Term *zeroUnless(const Term *Condition, const Term *Value) {
  const Term *Padding = narrowed(Value);
  auto Shared = [&](Expr Guard) { return llvm::is_contained(Padding->Guards, Guard); };
  if (isAmongZeros(Padding) && isAmongZeros(Condition) && Condition->Operands[0] == holds({}) &&
      llvm::all_of(Condition->Guards, Shared))
    return Value;
  return apply(Fn::Select, {Condition, Value, literal(Value->Type, 0)});
}

/// The body of the sum. Where that is a product under conditions that each concern one side, they
/// move into the factors, and into `C.Present`.
static const Term *withMaskedFactors(Contraction &C) {
  const Term *Whole = C.Reduction->Operands[0], *Body = Whole;
  Terms Conditions;
  for (; Body->is(Fn::Select) && Body->Operands[2] == literal(DType::f32, 0);
       Body = Body->Operands[1])
    Conditions.push_back(Body->Operands[0]);
  if (C.Reduction->How != Combiner::Sum || !Body->is(Fn::Mul) || Conditions.empty())
    return Whole;
  const Term *Left = Body->Operands[0], *Right = Body->Operands[1], *All = nullptr;
  if (Left->usesAny(C.Columns.Axes))
    std::swap(Left, Right);
  for (const Term *Each : Conditions) {
    bool OnRight = Each->usesAny(C.Columns.Axes) ||
                   (!Each->usesAny(C.Rows.Axes) && zeroUnless(Each, Right) == Right);
    const Term *&Factor = OnRight ? Right : Left;
    Factor = zeroUnless(Each, Factor);
    All = All ? apply(Fn::And, {All, Each}) : Each;
  }
  if (Left->usesAny(C.Columns.Axes) || Right->usesAny(C.Rows.Axes) || !Left->usesAny(C.Rows.Axes))
    return Whole;
  C.Present = All;
  return apply(Fn::Mul, {Left, Right});
}

/// Ends the depth in a long run of memory if it has one, as the channels of an NHWC image are. A
/// load that runs along a side has no say.
static void orderDepth(Contraction &C, Terms Loads) {
  auto RunsAlong = [](const Term *Load, Expr Axis) {
    return Load->uses(Axis) && scatteredBytes(Load, Axis) == 0;
  };
  llvm::erase_if(Loads, [&](const Term *Load) {
    return llvm::any_of(llvm::concat<Expr>(C.Rows.Axes, C.Columns.Axes),
                        [&](Expr Axis) { return RunsAlong(Load, Axis); });
  });
  Index &Axes = C.Depth.Axes, Long = Axes;
  llvm::erase_if(Long, [&](Expr Axis) {
    return estimated(extentOf(Axis)) < ShortestRun ||
           llvm::none_of(Loads, [&](const Term *Load) { return RunsAlong(Load, Axis); });
  });
  if (Long.empty())
    return;
  putContiguousAxisLast(Long, Loads);
  llvm::erase(Axes, Long.back());
  Axes.push_back(Long.back());
}

std::optional<Contraction> matchContraction(const Nest &N) {
  Terms Reductions = reductionsIn(valuesOf(N.Stores));
  if (!scansIn(valuesOf(N.Stores)).empty() || Reductions.size() != 1 || holdsLoop(Reductions) ||
      Reductions[0]->Operands.size() != 1 || Reductions[0]->K != Term::Reduce || N.hasSweep() ||
      estimated(N.rowLength()) < ShortestSide ||
      estimated(N.rowCount() * N.rowLength()) < FewestMultiplications)
    return std::nullopt;
  Contraction C{.Depth = {N.Along}, .Reduction = Reductions[0], .Stores = N.Stores};
  Terms Loads = loadsOf(C.Reduction->Operands);
  if (!findSides(N, Loads, C))
    return std::nullopt;
  Terms Written = llvm::to_vector<4>(
      llvm::map_range(N.Stores, [](const Store &S) { return S.To ? load(S.To, S.At) : S.Value; }));
  Written = loadsOf(Written);
  if (putContiguousAxisLast(C.Rows.Axes, Written) < putContiguousAxisLast(C.Columns.Axes, Written))
    std::swap(C.Rows, C.Columns);
  orderDepth(C, Loads);

  const Term *Body = withMaskedFactors(C);
  auto OnBoth = [&](const Term *T) {
    return T->usesAny(C.Rows.Axes) && T->usesAny(C.Columns.Axes);
  };
  /// A dearer function of the user's gains little from tiles. Each that has a loop is dearer, and
  /// may never end on the zeros that pad a tile.
  constexpr unsigned DearestCall = 24;
  auto Combines = [&](const Term *T) {
    return OnBoth(T) && T->isFunction() && (!T->Callee || T->Callee->Cost <= DearestCall);
  };
  for (const Term *T : outermost(Body, std::not_fn(Combines))) {
    if (OnBoth(T))
      return std::nullopt;
    if (T->usesAny(C.Columns.Axes))
      C.Right.push_back(Operand::of(T, C.Columns, C.Depth));
    else if (T->usesAny(C.Rows.Axes) || T->usesAny(C.Depth.Axes))
      C.Left.push_back(Operand::of(T, C.Rows, C.Depth));
  }
  /// Each has tiles of its own; this many fit in local memory and in registers.
  constexpr size_t MostOperands = 3;
  if (C.Left.empty() || C.Right.empty() || std::max(C.Left.size(), C.Right.size()) > MostOperands)
    return std::nullopt;
  return C;
}

double operationsOf(const Contraction &C, const TargetInfo &Target) {
  constexpr double TypicalTile = 64;
  double Steps = estimated(C.multiplications());
  auto Inner = [&](const Term *T) { return T->usesAny(C.Rows.Axes) && T->usesAny(C.Columns.Axes); };
  double Sum = Steps * (C.isProduct() ? productOperations(Target)
                                      : operationsIn(C.Reduction->Operands, Inner));
  for (const Operand &X : llvm::concat<const Operand>(C.Left, C.Right)) {
    double Other = estimated((X.Side.Axes == C.Rows.Axes ? C.Columns : C.Rows).count());
    Sum += Steps / std::min(Other, TypicalTile) * operationsIn(X.Value);
  }
  Rewriter Epilogue;
  Epilogue.replace(C.result(), literal(C.Reduction->Type, 0));
  return Sum + Steps / estimated(C.Depth.count()) * operationsIn(Epilogue(valuesOf(C.Stores)));
}

void addTiled(Planner P, const Contraction &C, TileGrid Grid, const TiledStage &Make) {
  /// A part of fewer steps is over before the launch that would combine the parts.
  constexpr int64_t FewestSteps = 16;
  Expr Tiles = Grid.tiles(C), Steps = floorDiv(C.Depth.count(), Grid.Depth);
  int64_t Wanted = P.Target.choose("groups", P.Target.EnoughGroups / 4, {1, 128, 512, 1024});
  Expr Parts =
      Expr::alias("parts", min(floorDiv(Wanted, max(Tiles, 1)), floorDiv(Steps, FewestSteps)));
  if (auto Cut = P.option({Wanted / 3 - Tiles, Steps - 2 * FewestSteps})) {
    planInParts(*Cut, C.nest(), Parts, true, [&](std::vector<Store> Partials, Expr Part) {
      Contraction Own = C;
      Own.Stores = std::move(Partials);
      TileGrid Each{Grid.Rows, Grid.Columns, Grid.Depth, Parts, Part};
      return Make(Own, Each);
    });
  }
  P.add(Make(C, Grid));
}

void planContraction(Planner &P, const Nest &N) {
  std::optional<Contraction> C = matchContraction(N);
  /// Past this the row kernel is too slow to be worth timing.
  constexpr double MostUntiled = 1 << 26;
  if (!C ||
      (estimated(C->multiplications()) <= MostUntiled && !P.Target.choose("tiled", true, {false})))
    return;
  std::optional<Planner> Tiled = P.option(
      {C->Rows.count() - ShortestSide, C->Columns.count() - ShortestSide, C->Depth.count() - 1,
       P.Target.serial() ? 0 : C->multiplications() - FewestGpuMultiplications});
  if (!Tiled)
    return;
  if (P.Target.Id == format::Target::nvidia && P.Target.choose("tensor_cores", true, {false}))
    planOnTensorCores(*Tiled, *C);
  if (!Tiled->done())
    (P.Target.serial() ? planInPanels : planInLocalTiles)(*Tiled, *C);
}

} // namespace clinker
