#include "passes/EqualLaunches.h"

#include "passes/Queries.h"

namespace clinker {

EqualLaunches::Form::Form(const PlannedKernel &K) : Of(&K) {
  llvm::DenseMap<const Node *, size_t> Numbers;
  auto Reach = [&](const Node *N) {
    auto [Found, IsNew] = Numbers.try_emplace(N, Nodes.size());
    if (IsNew)
      Nodes.push_back(N);
    Links.push_back(Found->second);
  };
  for (const Output &Out : K.Of->Body->Outputs)
    Reach(Out.Value);
  llvm::for_each(K.Of->Body->Effects, Reach);
  for (size_t I = 0; I < Nodes.size(); ++I) {
    const Node *N = Nodes[I];
    llvm::for_each(N->Operands, Reach);
    Hash = llvm::hash_combine(Hash, hashOfOperation(*N));
    if (N->Kind == Op::Input) {
      Buffers.push_back(K.Reads[N->Id]);
      Links.push_back(Buffers.back()->Data.view.empty());
    }
  }
  Hash = llvm::hash_combine(Hash, K.Choices);
  llvm::append_range(Buffers, K.Writes);
  Links.push_back(K.Writes.size());
}

bool EqualLaunches::Form::isLike(const Form &Other) const {
  // A fault names its line.
  auto SameNode = [](const Node *A, const Node *B) {
    return sameOperation(*A, *B) && (A->Kind != Op::Check || A->Loc.brief() == B->Loc.brief());
  };
  auto SameStage = [](const Stage &A, const Stage &B) {
    return A.launchesLike(B) && A.Groups == B.Groups;
  };
  return Links == Other.Links && Of->Choices == Other.Of->Choices &&
         std::ranges::equal(Nodes, Other.Nodes, SameNode) &&
         std::ranges::equal(Of->Stages, Other.Of->Stages, SameStage);
}

const EqualLaunches::Form &EqualLaunches::formOf(const PlannedKernel &K) {
  auto [Found, IsNew] = Forms.try_emplace(&K, K);
  Form &Own = Found->second;
  if (!IsNew)
    return Own;
  for (auto [Unused, Earlier] : llvm::make_range(Distinct.equal_range(Own.Hash)))
    if (Earlier->isLike(Own)) {
      Own.Class = Earlier->Class;
      return Own;
    }
  Own.Class = Distinct.size();
  Distinct.emplace(Own.Hash, &Own);
  return Own;
}

EmittedKernel EqualLaunches::emitted(const SharedLaunch &L, llvm::ArrayRef<const Buffer *> OnChip,
                                     llvm::function_ref<EmittedKernel()> Emit) {
  if (!L.Small.empty())
    return Emit();
  // Each step is its kernel's class, its stage, and which of the launch's buffers it has.
  std::vector<size_t> Key;
  std::vector<const Buffer *> Buffers;
  for (const std::vector<Step> &Chain : L.Chains) {
    Key.push_back(Chain.size());
    for (auto [K, S] : Chain) {
      const Form &Own = formOf(*K);
      Key.insert(Key.end(), {Own.Class, size_t(S - K->Stages.data())});
      for (const Buffer *B : llvm::concat<const Buffer *const>(Own.Buffers, *S->Temporaries)) {
        Key.push_back(llvm::find(Buffers, B) - Buffers.begin());
        Key.push_back(llvm::is_contained(OnChip, B));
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
