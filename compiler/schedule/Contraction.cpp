#include "compiler/schedule/Contraction.h"

#include "compiler/schedule/Accumulator.h"
#include "compiler/schedule/Cost.h"
#include "compiler/schedule/Walk.h"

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

Operand Operand::of(const Term *Value, const Dimension &Side, const Dimension &Depth) {
  /// A shorter run, such as a window's width, is not worth following.
  constexpr int64_t ShortestRun = 8;
  auto Scattered = [&](const Dimension &D) {
    Expr Flat = Expr::variable("flat", D.count());
    Substitution Whole;
    D.place(Whole, Flat);
    double Bytes = scatteredBytes(loadsOf(Rewriter(Whole)(Value)), Flat);
    bool Long = estimated(D.Axes.back().atom()->A) >= ShortestRun;
    return Long ? std::min(Bytes, scatteredBytes(loadsOf(Value), D.Axes.back())) : Bytes;
  };
  return {Value, Side, Depth, Scattered(Depth) < Scattered(Side)};
}

const Term *Operand::at(Substitution Outer, Expr InSide, Expr InDepth, unsigned Lanes) const {
  Side.place(Outer, InSide);
  Depth.place(Outer, InDepth);
  Index Inside{Side.count() - 1 - InSide, Depth.count() - 1 - InDepth};
  return guarded(Padded ? laneOf(Inside, Lanes, 0) : Inside, Rewriter(Outer)(Value),
                 literal(Value->Type, 0));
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
  return Reduction->How == Combiner::Sum && Body->Type == DType::f32 && Body->is(Fn::Mul) &&
         Left.size() == 1 && Right.size() == 1 &&
         llvm::is_contained(Body->Operands, Left[0].Value) &&
         llvm::is_contained(Body->Operands, Right[0].Value);
}

const Term *Contraction::step(const Substitution &Outer, const Term *Running, const Terms &Lefts,
                              const Terms &Rights) const {
  Rewriter Given(Outer);
  for (auto [Of, Value] : llvm::zip_equal(Left, Lefts))
    Given.replace(Of.Value, Value);
  for (auto [Of, Value] : llvm::zip_equal(Right, Rights))
    Given.replace(Of.Value, Value);
  return Accumulator(Reduction).combine({Running}, Given(Reduction->Operands))[0];
}

std::vector<Store> Contraction::finish(Substitution Outer, Expr Row, Expr Column,
                                       const Term *Value) const {
  Rows.place(Outer, Row);
  Columns.place(Outer, Column);
  Rewriter Placed(Outer, {Rows.count() - 1 - Row, Columns.count() - 1 - Column});
  Placed.replace(result(), Value);
  return Placed(Stores);
}

Expr TileGrid::tiles(const Contraction &C) const {
  return C.Batch.count() * ceilDiv(C.Rows.count(), Rows) * ceilDiv(C.Columns.count(), Columns);
}

TileGrid::Position TileGrid::locate(Evaluator &E, const Contraction &C, Expr Group) const {
  Shape Sizes{Parts, C.Batch.count(), Expr::alias("row_tiles", ceilDiv(C.Rows.count(), Rows)),
              Expr::alias("column_tiles", ceilDiv(C.Columns.count(), Columns))};
  Index At = unflatten(Group, Sizes);
  const char *Names[] = {"part", "batch", "row_tile", "column_tile"};
  for (auto [Value, Size, Name] : llvm::zip_equal(At, Sizes, Names))
    Value = E.define(Name, Value, Size);
  Expr Steps = Expr::alias("steps", ceilDiv(C.Depth.count(), Depth));
  Expr Share = Parts == 1 ? Steps : Expr::alias("share", ceilDiv(Steps, Parts));
  Position Found{Substitution(Part, At[0]),       At[2] * Rows, At[3] * Columns, At[0] * Share,
                 min((At[0] + 1) * Share, Steps), Steps - 1};
  C.Batch.place(Found.Outer, At[1]);
  return Found;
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

std::optional<Contraction> matchContraction(const Nest &N) {
  Terms Reductions = reductionsIn(valuesOf(N.Stores));
  if (N.Running || Reductions.size() != 1 || Reductions[0]->Operands.size() != 1 ||
      Reductions[0]->K != Term::Reduce ||
      llvm::any_of(N.Stores, [&](const Store &S) { return N.sweeps(S); }) ||
      estimated(N.rowLength()) < ShortestSide ||
      estimated(N.rowCount() * N.rowLength()) < FewestMultiplications)
    return std::nullopt;
  Contraction C{.Depth = {N.Along}, .Reduction = Reductions[0], .Stores = N.Stores};
  const Terms &Body = C.Reduction->Operands;
  if (!findSides(N, loadsOf(Body), C))
    return std::nullopt;
  Terms Written = llvm::to_vector<4>(
      llvm::map_range(N.Stores, [](const Store &S) { return S.To ? load(S.To, S.At) : S.Value; }));
  Written = loadsOf(Written);
  if (putContiguousAxisLast(C.Rows.Axes, Written) < putContiguousAxisLast(C.Columns.Axes, Written))
    std::swap(C.Rows, C.Columns);
  // The depth ends in a long run of memory if it has one, as the channels of an NHWC image are.
  if (Index Order = C.Depth.Axes; putContiguousAxisLast(Order, loadsOf(Body)) == 0)
    C.Depth.Axes = Order;

  auto OnBoth = [&](const Term *T) {
    return T->usesAny(C.Rows.Axes) && T->usesAny(C.Columns.Axes);
  };
  for (const Term *T :
       outermost(Body, [&](const Term *T) { return !OnBoth(T) || !T->isFunction(); })) {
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
  int64_t Wanted = P.Target.EnoughGroups / 4;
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
  if (!C)
    return;
  std::optional<Planner> Tiled = P.option(
      {C->Rows.count() - ShortestSide, C->Columns.count() - ShortestSide, C->Depth.count() - 1,
       P.Target.serial() ? 0 : C->multiplications() - FewestGpuMultiplications});
  if (!Tiled)
    return;
  if (P.Target.Id == format::Target::nvidia)
    planOnTensorCores(*Tiled, *C);
  if (!Tiled->done())
    (P.Target.serial() ? planInPanels : planInLocalTiles)(*Tiled, *C);
}

} // namespace clinker
