// Stores each constant that a product reads in the order in which tiles read it: panels of a few
// columns, each with the whole depth. One layout serves all targets, so a module holds a weight
// once. Its other readers, such as a lookup in a tied embedding, see it through a view.
//
// Precondition: activations are laid out and views are folded.

#include "compiler/ir/Builder.h"
#include "compiler/schedule/Cost.h"
#include "passes/ConstantReader.h"
#include "passes/Passes.h"
#include "passes/Products.h"
#include "passes/Queries.h"

#include "llvm/ADT/STLExtras.h"

#include <cstring>

namespace clinker {
namespace {

/// A vector of a CPU, and for 16-bit floats the line that tensor cores read.
int64_t panelWidth(DType Type) { return is_storage_float(Type) ? 64 : 16; }

struct Layout {
  unsigned Columns;                  ///< the axis that is cut into panels
  llvm::SmallVector<unsigned> Depth; ///< the other axes, outermost first
};

/// How far a variable moves through a factor's source.
double stepOf(const Product &P, unsigned Side, const Atom *Variable) {
  Expr Offset = flatten(P.indexOf(Side), P.sourceOf(Side)->shape());
  auto At = [&](Expr Value) { return Substitution(Expr::of(Variable), Value)(Offset); };
  return estimated(At(1) - At(0));
}

std::optional<Layout> layoutFor(const Product &P, unsigned Side) {
  const Node &Weight = *P.sourceOf(Side);
  if (Weight.Kind != Op::Constant || !is_float(Weight.dtype()))
    return std::nullopt;
  Index At = P.indexOf(Side);
  llvm::SmallVector<unsigned> Columns, Depth;
  for (auto [Axis, Position] : llvm::enumerate(At))
    if (Weight.shape()[Axis] != 1)
      (P.sumsAlong(Position) ? Depth : Columns).push_back(Axis);
  if (Columns.size() != 1 || Depth.empty() || At[Columns[0]].constantTerm() != 0 ||
      Weight.shape()[Columns[0]].constantTerm() < panelWidth(Weight.dtype()))
    return std::nullopt;
  // The depth runs as it does in the other factor, so that both are read in order.
  auto Step = [&](unsigned Axis) { return stepOf(P, 1 - Side, At[Axis].variables().back()); };
  llvm::sort(Depth,
             [&](unsigned A, unsigned B) { return std::pair(Step(A), B) > std::pair(Step(B), A); });
  return Layout{Columns[0], Depth};
}

/// A view, in the weight's own shape, of its copy in panels.
Node *inPanels(Builder &B, const Node &Weight, const Layout &L) {
  int64_t Width = panelWidth(Weight.dtype()), Columns = Weight.shape()[L.Columns].constantTerm();
  Index Own = axesOf(Weight.shape());
  Shape Sizes{ceilDiv(Columns, Width)};
  IndexMap Read{{floorDiv(Own[L.Columns], Width)}};
  for (unsigned Axis : L.Depth) {
    Sizes.push_back(Weight.shape()[Axis]);
    Read.Results.push_back(Own[Axis]);
  }
  Sizes.push_back(Width);
  Read.Results.push_back(mod(Own[L.Columns], Width));

  size_t Element = size_of(Weight.dtype()), Rows = Weight.Type.count().constantTerm() / Columns;
  auto Data = std::make_shared<std::vector<std::byte>>(product(Sizes).constantTerm() * Element);
  Node Source = Weight;
  for (int64_t First = 0; First < Columns; First += Width) {
    int64_t Count = std::min(Width, Columns - First);
    Shape Panel(llvm::drop_begin(Sizes));
    Panel.back() = Count;
    Index At = axesOf(Panel), From(Own.size());
    for (auto [Axis, Position] : llvm::zip(L.Depth, At))
      From[Axis] = Position;
    From[L.Columns] = At.back() + First;
    Bytes Dense =
        ConstantReader::of({Op::View, {Weight.dtype(), Panel}, {&Source}, IndexMap{From}})->copy();
    for (size_t Row = 0; Row < Rows; ++Row)
      std::memcpy(&(*Data)[(First * Rows + Row * Width) * Element],
                  &Dense.view[Row * Count * Element], Count * Element);
  }
  Node *Panels = B.constant({Weight.dtype(), Sizes}, Bytes{*Data, Data});
  Panels->Name = Weight.Name;
  return B.view(Panels, Weight.shape(), Read);
}

} // namespace

void layOutWeights(Graph &G) {
  llvm::DenseMap<unsigned, Layout> Layouts;
  for (const auto &N : G.Nodes)
    if (std::optional<Product> P = Product::of(*N))
      for (unsigned Side : {1, 0})
        if (std::optional<Layout> L = layoutFor(*P, Side))
          Layouts.try_emplace(P->sourceOf(Side)->Id, *L);
  if (Layouts.empty())
    return;
  rewrite(G, [&](Builder &B, const Node &N, llvm::ArrayRef<Node *>) {
    auto Found = Layouts.find(N.Id);
    return Found == Layouts.end() ? nullptr : inPanels(B, N, Found->second);
  });
  foldViews(G);
  eliminateDeadCode(G);
}

} // namespace clinker
