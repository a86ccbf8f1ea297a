// Computes at compile time what depends on no input: elementwise nodes, views, joins and reductions
// of splats and constants, empty tensors, and reductions of no element or one. It never stores a
// broadcast, and it makes a large constant only to replace one that is no smaller.

#include "compiler/ir/Builder.h"
#include "passes/ConstantReader.h"
#include "passes/ConstantValue.h"
#include "passes/Passes.h"
#include "passes/Queries.h"

#include "llvm/ADT/STLExtras.h"

#include <cmath>
#include <cstring>

namespace clinker {
namespace {

/// A page: a constant of this size costs nothing to keep beside those that it was made from.
constexpr int64_t SmallBytes = 4096;

int64_t bytesOf(const Node &N) {
  return N.Type.count().constantTerm() * static_cast<int64_t>(size_of(N.dtype()));
}

/// A Scalar does not keep every bit of a NaN, which a bitcast would show.
bool isNaN(Scalar Value) { return is_float(Value.dtype()) && std::isnan(Value.real()); }

class ConstantFolder {
public:
  ConstantFolder(Builder &B, const Node &N, llvm::ArrayRef<Node *> Operands,
                 llvm::ArrayRef<unsigned> Uses)
      : B(B), N(N), Operands(Operands), Uses(Uses) {}

  Node *run() {
    if (N.Body || N.Kind == Op::Result)
      return nullptr;
    if (llvm::is_contained(N.shape(), Expr(0)))
      return B.splat(N.Type, 0);
    switch (N.Kind) {
    case Op::Constant:
      return constant(N.get<Bytes>());
    case Op::Index:
      return foldIndex();
    case Op::Elementwise:
      return N.is(Fn::Threefry) ? nullptr : foldElementwise();
    case Op::Reshape:
    case Op::View:
      return foldView();
    case Op::Place:
      return foldWhole();
    case Op::Reduce:
    case Op::Scan:
      if (Node *Trivial = foldReduction())
        return Trivial;
      return foldWhole();
    default:
      return nullptr;
    }
  }

private:
  /// A Splat where all elements are the same.
  Node *constant(Bytes Data) {
    std::span<const std::byte> All = Data.view;
    size_t Width = size_of(N.dtype());
    Scalar First = Scalar::load(N.dtype(), All.data());
    if (!isNaN(First) && std::memcmp(All.data() + Width, All.data(), All.size() - Width) == 0)
      return B.splat(N.Type, First);
    return B.constant(N.Type, std::move(Data));
  }

  /// Whether this node's value may be stored in place of that operand's.
  bool mayReplace(size_t Operand, const ConstantReader &Reader) const {
    if (bytesOf(N) <= SmallBytes)
      return true;
    const Node *Old = N.Operands[Operand];
    bool Alone = Uses[Old->Id] == 1 && (!isPlainView(*Old) || Uses[Old->Operands[0]->Id] == 1);
    return Alone && bytesOf(N) <= bytesOf(Reader.source());
  }

  Node *foldIndex() {
    std::optional<int64_t> Value = N.get<Expr>().constant();
    return Value ? B.splat(N.Type, Scalar::fromInteger(DType::i64, *Value)) : nullptr;
  }

  Node *foldView() {
    Node *X = Operands[0];
    if (Operands.size() > 1)
      return nullptr;
    if (const Scalar *Value = splatValue(*X))
      return B.splat(N.Type, *Value);
    if (X->Kind != Op::Constant)
      return nullptr;
    IndexMap Map = mapOf(N);
    std::optional<ConstantReader> Reader = ConstantReader::of({Op::View, N.Type, {X}, Map});
    if (!Reader || broadcasts(Map.Results, N.shape()) || bytesOf(N) > bytesOf(*X))
      return nullptr;
    if (!mayReplace(0, *Reader))
      return nullptr;
    std::optional<Bytes> Shared = Reader->contiguous();
    return constant(Shared ? *Shared : Reader->copy());
  }

  /// Nothing where it would lose a NaN's bits.
  std::optional<Scalar> apply(llvm::MutableArrayRef<Scalar> Values) const {
    if (!N.is(Fn::Bitcast))
      return fold(N.get<Fn>(), Values, N.dtype());
    Scalar Result = fold(Fn::Bitcast, Values[0].convertedTo(Operands[0]->dtype()), N.dtype());
    return isNaN(Result) || isNaN(Values[0]) ? std::nullopt : std::optional(Result);
  }

  Node *foldElementwise() {
    // Arithmetic in f16 or bf16 waits for specialize-dtypes, which decides where it is rounded.
    if (is_storage_float(Operands.back()->dtype()) && !N.is(Fn::Cast) && !N.is(Fn::Bitcast))
      return nullptr;
    llvm::SmallVector<Scalar, 3> Values(Operands.size());
    llvm::SmallVector<std::pair<size_t, ConstantReader>, 3> Readers;
    Index Reads;
    for (auto [I, Operand] : llvm::enumerate(Operands)) {
      if (const Scalar *Value = splatValue(*Operand)) {
        Values[I] = *Value;
        continue;
      }
      std::optional<ConstantReader> Reader = ConstantReader::of(*Operand);
      if (!Reader)
        return nullptr;
      Readers.emplace_back(I, std::move(*Reader));
      Reads.append(isPlainView(*Operand) ? mapOf(*Operand).Results : axesOf(N.shape()));
    }
    if (Readers.empty()) {
      std::optional<Scalar> Value = apply(Values);
      return Value ? B.splat(N.Type, *Value) : nullptr;
    }
    auto Replaceable = [&](const auto &Entry) { return mayReplace(Entry.first, Entry.second); };
    if (broadcasts(Reads, N.shape()) || llvm::none_of(Readers, Replaceable))
      return nullptr;
    return constant(constantValue(renewed()));
  }

  /// The node, on its new operands.
  Node renewed() const { return {N.Kind, N.Type, llvm::to_vector<3>(Operands), N.Attr}; }

  /// Whether nothing else needs the constants that a node is made of.
  bool ownsOperands(const Node &Old) const {
    return llvm::all_of(Old.Operands, [&](const Node *X) {
      return splatValue(*X) || (Uses[X->Id] == 1 && ownsOperands(*X));
    });
  }

  /// A join or a reduction, with the steps before it that were too large to store by themselves.
  Node *foldWhole() {
    Node New = renewed();
    std::optional<ConstantWork> Work = constantWork(New);
    if (!Work)
      return nullptr;
    int64_t Elements = 0, SourceBytes = 0;
    for (const Node *Source : Work->Sources) {
      Elements += Source->Type.count().constantTerm();
      SourceBytes += bytesOf(*Source);
    }
    bool Replaces = bytesOf(N) <= SourceBytes && (N.Kind == Op::Reduce || ownsOperands(N));
    if (Work->MostElements > std::max(Elements, SmallBytes) ||
        (bytesOf(N) > SmallBytes && !Replaces))
      return nullptr;
    return constant(constantValue(New));
  }

  Node *foldReduction() {
    const auto &R = N.get<Reduction>();
    Node *X = Operands[0];
    Expr Count = 1;
    for (unsigned Axis : R.Axes)
      Count = Count * X->shape()[Axis];
    if (Count != 0 && Count != 1)
      return nullptr;
    if (givesPosition(R.How))
      return B.splat(N.Type, 0);
    if (Count == 0)
      return B.splat(N.Type, identityOf(R.How, N.dtype()));
    if (N.Kind == Op::Scan)
      return X;
    IndexMap Map{axesOf(N.shape())};
    for (unsigned Axis : R.Axes)
      Map.Results.insert(Map.Results.begin() + Axis, 0);
    return B.view(X, N.shape(), std::move(Map));
  }

  Builder &B;
  const Node &N;
  llvm::ArrayRef<Node *> Operands;
  llvm::ArrayRef<unsigned> Uses;
};

} // namespace

void foldConstants(Graph &G) {
  std::vector<unsigned> Uses = countUses(G);
  rewrite(G, [&](Builder &B, const Node &N, llvm::ArrayRef<Node *> Operands) {
    return ConstantFolder(B, N, Operands, Uses).run();
  });
}

} // namespace clinker
