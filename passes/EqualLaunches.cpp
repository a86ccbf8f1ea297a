#include "passes/EqualLaunches.h"

#include "passes/Queries.h"

namespace clinker {
namespace {

bool sameId(const Node *A, const Node *B) { return A->Id == B->Id; }

bool sameNode(const Node &A, const Node &B) {
  // A fault names its line.
  return sameOperation(A, B) && std::ranges::equal(A.Operands, B.Operands, sameId) &&
         (A.Kind != Op::Check || A.Loc.brief() == B.Loc.brief());
}

bool sameKernel(const PlannedKernel &A, const PlannedKernel &B) {
  const Graph &X = *A.Of->Body, &Y = *B.Of->Body;
  auto SameKind = [](const Buffer *P, const Buffer *Q) {
    return P->Where == Q->Where && P->Data.view.empty() == Q->Data.view.empty();
  };
  auto ValueOf = [](const Output &Out) { return Out.Value; };
  return std::ranges::equal(X.Nodes, Y.Nodes, [](auto &P, auto &Q) { return sameNode(*P, *Q); }) &&
         std::ranges::equal(X.Outputs, Y.Outputs, sameId, ValueOf, ValueOf) &&
         std::ranges::equal(X.Effects, Y.Effects, sameId) &&
         std::ranges::equal(A.Reads, B.Reads, SameKind) && A.Stages.size() == B.Stages.size();
}

} // namespace

const PlannedKernel *EqualLaunches::firstLike(const PlannedKernel &K) {
  const PlannedKernel *&First = Firsts[&K];
  if (First)
    return First;
  size_t Hash = 0;
  for (const auto &N : K.Of->Body->Nodes)
    Hash = llvm::hash_combine(Hash, hashOfOperation(*N));
  for (auto [Unused, Earlier] : llvm::make_range(Distinct.equal_range(Hash)))
    if (sameKernel(*Earlier, K))
      return First = Earlier;
  return First = Distinct.emplace(Hash, &K)->second;
}

EmittedKernel EqualLaunches::emitted(const SharedLaunch &L, llvm::ArrayRef<const Buffer *> OnChip,
                                     llvm::function_ref<EmittedKernel()> Emit) {
  if (!L.Small.empty())
    return Emit();
  // Each step is its kernel's class, its stage, and which of the launch's buffers it has.
  std::vector<uintptr_t> Key;
  std::vector<const Buffer *> Buffers;
  for (const std::vector<Step> &Chain : L.Chains) {
    Key.push_back(Chain.size());
    for (auto [K, S] : Chain) {
      Key.push_back(reinterpret_cast<uintptr_t>(firstLike(*K)));
      Key.push_back(S - K->Stages.data());
      for (const Buffer *B :
           llvm::concat<const Buffer *const>(K->Reads, K->Writes, *S->Temporaries)) {
        Key.push_back((llvm::find(Buffers, B) - Buffers.begin()) * 2 +
                      llvm::is_contained(OnChip, B));
        Buffers.push_back(B);
      }
    }
  }
  auto [Found, IsNew] = Known.try_emplace(std::move(Key));
  Written &First = Found->second;
  if (IsNew)
    First = {Emit(), Buffers};
  EmittedKernel Code = First.Code;
  for (KernelParameter &P : Code.Parameters)
    if (auto Own = llvm::find(First.Buffers, P.Of); Own != First.Buffers.end())
      P.Of = Buffers[Own - First.Buffers.begin()];
  return Code;
}

} // namespace clinker
