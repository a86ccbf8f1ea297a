// Keeps the channels last in the values between convolutions, whatever order the source gave them.
// A window then reads whole vectors that share their guards, and a result's lanes are its filters.
// Each such node is computed with its axes permuted, under a view that permutes them back.
//
// Precondition: views are folded. It folds them again, which cancels the permutations.

#include "compiler/ir/Builder.h"
#include "passes/Passes.h"
#include "passes/Products.h"
#include "passes/Queries.h"

#include "llvm/ADT/Sequence.h"

namespace clinker {
namespace {

/// Fewer channels fill no vector of a CPU, and a row of pixels does.
constexpr int64_t FewestChannels = 16;

/// For each node, the axis that is to lie last in memory, if that is chosen.
using Choices = std::vector<std::optional<unsigned>>;

bool isLong(Expr Size) { return !knownAtLeast(FewestChannels - 1, Size); }

/// The one long axis of a View or a Place that moves along an axis of its operand.
std::optional<unsigned> throughMap(const Node &N, unsigned OperandAxis) {
  Expr Result = N.get<IndexMap>().Results[OperandAxis];
  std::optional<unsigned> Found;
  for (auto [Position, Axis] : llvm::enumerate(axesOf(N.shape())))
    if (Result.uses(Axis))
      Found = Position;
  return Found && isLong(N.shape()[*Found]) ? Found : std::nullopt;
}

/// The filters of a convolution, or of any product whose other operand has its channels last.
std::optional<unsigned> filterAxis(const Product &P, const Choices &Last) {
  for (unsigned Side : {0, 1}) {
    const Node *Image = P.Factors[Side];
    if (Image->Kind != Op::View || !(Last[Image->Operands[0]->Id] || P.readsWindows(Side)))
      continue;
    std::optional<unsigned> Found;
    for (auto [Position, Axis] : llvm::enumerate(P.Axes))
      if (!P.sums(Axis) && !P.reads(Side, Axis) && isLong(Image->shape()[Position]))
        Found = Position;
    if (Found)
      return Found;
  }
  return std::nullopt;
}

std::optional<unsigned> choose(const Node &N, Choices &Last) {
  switch (N.Kind) {
  case Op::View:
  case Op::Place:
    if (std::optional<unsigned> Axis = Last[N.Operands[0]->Id])
      return throughMap(N, *Axis);
    return N.Kind == Op::Place ? Last[N.Operands[1]->Id] : std::nullopt;
  case Op::Elementwise:
    for (const Node *X : N.Operands)
      if (Last[X->Id])
        return Last[X->Id];
    return std::nullopt;
  case Op::Reduce: {
    llvm::ArrayRef<unsigned> Reduced = N.get<Reduction>().Axes;
    std::optional<unsigned> Axis = Last[N.Operands[0]->Id];
    if (Axis && llvm::is_contained(Reduced, *Axis))
      Axis.reset();
    if (std::optional<Product> P = Product::of(N)) {
      if (std::optional<unsigned> Filters = filterAxis(*P, Last))
        Axis = Filters;
      for (const Node *Part : P->Terms)
        Last[Part->Id] = Axis;
    }
    if (!Axis)
      return std::nullopt;
    return *Axis - (llvm::lower_bound(Reduced, *Axis) - Reduced.begin());
  }
  default:
    return std::nullopt;
  }
}

llvm::SmallVector<unsigned> orderWithLast(size_t Rank, unsigned Axis) {
  auto Order = llvm::to_vector(llvm::seq<unsigned>(Rank));
  std::rotate(Order.begin() + Axis, Order.begin() + Axis + 1, Order.end());
  return Order;
}

/// The node's value with one axis moved to the end.
Node *permuted(Builder &B, const Node &N, llvm::ArrayRef<Node *> Operands, unsigned Axis) {
  auto Moved = [&](Node *X, unsigned From) {
    return B.permute(X, orderWithLast(X->Type.rank(), From));
  };
  if (N.Kind == Op::Reduce) {
    Reduction R = N.get<Reduction>();
    for (unsigned Reduced : R.Axes)
      Axis += Reduced <= Axis;
    for (unsigned &Reduced : R.Axes)
      Reduced -= Reduced > Axis;
    return B.reduce(Moved(Operands[0], Axis), R);
  }
  if (N.Kind == Op::Place) {
    Node *Base = Moved(Operands[1], Axis);
    Index Old = axesOf(N.shape());
    std::rotate(Old.begin() + Axis, Old.begin() + Axis + 1, Old.end());
    Substitution Renamed(Old, axesOf(Base->shape()));
    const auto &Map = N.get<IndexMap>();
    return B.place(Operands[0], Base, {Renamed(Map.Results), Renamed(Map.Guards)});
  }
  llvm::SmallVector<Node *, 3> All;
  for (Node *X : Operands)
    All.push_back(Moved(X, Axis));
  Node *Computed = B.clone(N, All);
  Computed->Type.Sizes = All[0]->shape();
  return Computed;
}

} // namespace

void layOutActivations(Graph &G) {
  Choices Last(G.Nodes.size());
  for (const auto &N : G.Nodes)
    Last[N->Id] = choose(*N, Last);
  if (llvm::all_of(Last, [](std::optional<unsigned> Axis) { return !Axis; }))
    return;
  rewrite(G, [&](Builder &B, const Node &N, llvm::ArrayRef<Node *> Operands) -> Node * {
    std::optional<unsigned> Axis = Last[N.Id];
    if (!Axis || *Axis + 1 == N.Type.rank() || N.Kind == Op::View)
      return nullptr;
    auto Back = llvm::to_vector(llvm::seq<unsigned>(N.Type.rank()));
    std::rotate(Back.begin() + *Axis, Back.end() - 1, Back.end());
    Node *Value = permuted(B, N, Operands, *Axis);
    Value->Name = N.Name;
    return B.permute(Value, Back);
  });
  foldViews(G);
  eliminateCommonSubexpressions(G);
  eliminateDeadCode(G);
}

} // namespace clinker
