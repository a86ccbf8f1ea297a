// Turns each Reshape into a View and composes chains of views into one index map, so that schedules
// see how a tensor is really read. It also computes an elementwise node before a broadcast that all
// its operands share. A cast that widens f16 or bf16 stays after its views: what a kernel reads is
// then 16 bits wide.

#include "compiler/ir/Builder.h"
#include "passes/Passes.h"
#include "passes/Queries.h"

#include "llvm/ADT/STLExtras.h"

namespace clinker {
namespace {

/// Each reshape that follows a permutation may double a map. Views stay apart past this many
/// factors, which is several times what a pixel shuffle or a window partition needs.
constexpr size_t MostFactors = 160;

size_t countFactors(Expr E) {
  size_t Count = 0;
  for (const Monomial &M : E.terms())
    for (const Atom *A : M.Factors) {
      bool Compound = A->K == Atom::Quotient || A->K == Atom::Positive;
      Count += 1 + (Compound ? countFactors(A->A) + countFactors(A->B) : 0);
    }
  return Count;
}

/// `Inner`, which is written over X's axes, at the index `At`; nothing if that grows too large.
std::optional<Index> compose(llvm::ArrayRef<Expr> Inner, const Node &X, llvm::ArrayRef<Expr> At) {
  Index Results = Substitution(axesOf(X.shape()), At)(Inner);
  size_t Factors = 0;
  for (Expr E : Results)
    Factors += countFactors(E);
  if (Factors > MostFactors || llvm::any_of(Results, std::mem_fn(&Expr::overflowed)))
    return std::nullopt;
  return Results;
}

/// A View that is not yet a node.
struct Access {
  Node *Source;
  Shape Sizes;
  IndexMap Map;
  llvm::SmallVector<Node *, 2> Indices = {};
};

/// The value of an index tensor as an expression over its axes, where it is one.
std::optional<Expr> knownIndex(const Node &N) {
  if (const Scalar *Value = splatValue(N))
    return Expr(Value->integer());
  if (N.Kind == Op::Index && N.dtype() == DType::i64)
    return N.get<Expr>();
  return std::nullopt;
}

/// Drops the index tensors that are unused or known, and gives the others standard names.
void tidyLookups(Access &A) {
  if (A.Indices.empty())
    return;
  Access Old = A;
  A.Indices.clear();
  A.Map.Lookups.clear();
  Substitution Renamed;
  for (auto [Lookup, Tensor] : llvm::zip_equal(Old.Map.Lookups, Old.Indices)) {
    if (!anyUses(A.Map.Results, Lookup))
      continue;
    std::optional<Expr> Value = knownIndex(*Tensor);
    if (!Value) {
      Value = Expr::variable("k" + std::to_string(A.Indices.size()), Lookup.atom()->A);
      A.Map.Lookups.push_back(*Value);
      A.Indices.push_back(Tensor);
    }
    Renamed.set(Lookup, *Value);
  }
  A.Map.Results = Renamed(A.Map.Results);
}

class ViewFolder {
public:
  explicit ViewFolder(Builder &B) : B(B) {}

  Node *view(Access A) {
    if (isWidening(*A.Source)) {
      A.Source = A.Source->Operands[0];
      return B.cast(view(std::move(A)), DType::f32);
    }
    tidyLookups(A);
    // A gather that is broadcast stays a value of its own, which fusion may choose to store.
    if (A.Source->Kind == Op::View && !isPlainView(*A.Source) && A.Indices.empty() &&
        !broadcasts(A.Map.Results, A.Sizes))
      absorbGather(A);
    return viewWithoutGathers(std::move(A));
  }

  Node *place(Node *X, Node *Base, IndexMap Map) {
    absorbPlainView(X, Map);
    const Scalar *Value = splatValue(*X), *Fill = splatValue(*Base);
    return Value && Fill && *Value == *Fill ? Base : B.place(X, Base, std::move(Map));
  }

  /// Null where there is no axis along which all operands are broadcast.
  Node *computeBeforeBroadcast(const Node &N, llvm::ArrayRef<Node *> Operands) {
    Index Reads;
    for (const Node *Operand : Operands)
      if (!collectReads(*Operand, Reads))
        return nullptr;
    if (!broadcasts(Reads, N.shape()))
      return nullptr;

    Shape Small;
    IndexMap Expand;
    Index Axes = axesOf(N.shape());
    for (auto [Axis, Size] : llvm::zip_equal(Axes, N.shape()))
      if (anyUses(Reads, Axis)) {
        Small.push_back(Size);
        Expand.Results.push_back(Axis);
      }
    IndexMap Shrink;
    Substitution ToSmall(Expand.Results, axesOf(Small));
    for (Expr Axis : Axes)
      Shrink.Results.push_back(anyUses(Reads, Axis) ? ToSmall(Axis) : Expr(0));

    llvm::SmallVector<Node *, 3> Shrunk;
    for (Node *Operand : Operands)
      Shrunk.push_back(view({Operand, Small, Shrink}));
    Node *Computed = B.clone(N, Shrunk);
    Computed->Type.Sizes = Small;
    return B.view(Computed, N.shape(), std::move(Expand));
  }

  /// Null unless the node's one operand that varies only rearranges a computed value. The node can
  /// then be stored as that value lies, by the kernel that computes it.
  Node *computeBeforeRearranging(const Node &N, llvm::ArrayRef<Node *> Operands) {
    auto Varies = [](const Node *X) { return !splatValue(*X); };
    if (llvm::count_if(Operands, Varies) != 1)
      return nullptr;
    Node *Moved = *llvm::find_if(Operands, Varies);
    if (!isPlainView(*Moved))
      return nullptr;
    Node *X = Moved->Operands[0];
    const auto &Map = Moved->get<IndexMap>();
    if ((X->Kind != Op::Elementwise && X->Kind != Op::Reduce) ||
        X->Type.count() != N.Type.count() || broadcasts(Map.Results, N.shape()))
      return nullptr;
    llvm::SmallVector<Node *, 3> Before;
    for (const Node *Each : Operands)
      Before.push_back(Each == Moved ? X
                                     : B.splat({Each->dtype(), X->shape()}, *splatValue(*Each)));
    Node *Computed = B.clone(N, Before);
    Computed->Type.Sizes = X->shape();
    return B.view(Computed, N.shape(), Map);
  }

private:
  /// Adds the expressions that a node's elements depend on; false if that is all of its axes.
  static bool collectReads(const Node &N, Index &Reads) {
    const Node &X = isWidening(N) ? *N.Operands[0] : N;
    if (isPlainView(X))
      Reads.append(X.get<IndexMap>().Results);
    else if (X.Kind == Op::Index)
      Reads.push_back(X.get<Expr>());
    else
      return X.Kind == Op::Splat;
    return true;
  }

  static void absorbPlainView(Node *&X, IndexMap &Map) {
    if (!isPlainView(*X))
      return;
    if (std::optional<Index> Results = compose(X->get<IndexMap>().Results, *X, Map.Results)) {
      Map.Results = std::move(*Results);
      X = X->Operands[0];
    }
  }

  /// Makes a plain view of a gather a gather, by viewing its index tensors.
  void absorbGather(Access &A) {
    const Node &Gather = *A.Source;
    const auto &Inner = Gather.get<IndexMap>();
    std::optional<Index> Results = compose(Inner.Results, Gather, A.Map.Results);
    if (!Results)
      return;
    for (Node *Tensor : llvm::drop_begin(Gather.Operands))
      A.Indices.push_back(viewWithoutGathers({Tensor, A.Sizes, A.Map}));
    A.Map = {std::move(*Results), {}, Inner.Lookups};
    A.Source = Gather.Operands[0];
  }

  /// Never looks into a gather, whose index tensors may be a long chain of gathers.
  Node *viewWithoutGathers(Access A) {
    absorbPlainView(A.Source, A.Map);
    tidyLookups(A);
    Node &X = *A.Source;
    if (const Scalar *Value = splatValue(X))
      return B.splat({X.dtype(), A.Sizes}, *Value);
    if (X.Kind == Op::Index && A.Indices.empty())
      if (std::optional<Index> Value = compose(X.get<Expr>(), X, A.Map.Results))
        return B.index({X.dtype(), A.Sizes}, Value->front());
    return B.view(&X, std::move(A.Sizes), std::move(A.Map), A.Indices);
  }

  Builder &B;
};

/// An index tensor that folding drops must still report an index that is out of range.
void keepIndexChecks(Graph &G, const Node &Gather, const Node &Source) {
  const auto &Map = Gather.get<IndexMap>();
  for (auto [Lookup, Tensor] : llvm::zip_equal(Map.Lookups, llvm::drop_begin(Gather.Operands)))
    if (splatValue(Source) || !anyUses(Map.Results, Lookup) ||
        (isPlainView(Source) && broadcasts(Source.get<IndexMap>().Results, Source.shape())))
      G.Effects.push_back(Tensor);
}

} // namespace

void foldViews(Graph &G) {
  rewrite(G, [](Builder &B, const Node &N, llvm::ArrayRef<Node *> Operands) -> Node * {
    ViewFolder Folder(B);
    if (N.Kind == Op::View && !isPlainView(N))
      keepIndexChecks(B.G, N, isWidening(*Operands[0]) ? *Operands[0]->Operands[0] : *Operands[0]);
    switch (N.Kind) {
    case Op::Reshape:
    case Op::View:
      return Folder.view(
          {Operands[0], N.shape(), mapOf(N), llvm::to_vector<2>(Operands.drop_front())});
    case Op::Place:
      return Folder.place(Operands[0], Operands[1], mapOf(N));
    case Op::Elementwise:
    case Op::Extern:
      if (isWidening(N))
        return nullptr;
      if (Node *Smaller = Folder.computeBeforeBroadcast(N, Operands))
        return Smaller;
      return Folder.computeBeforeRearranging(N, Operands);
    default:
      return nullptr;
    }
  });
}

} // namespace clinker
