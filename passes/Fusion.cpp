// Merges the seeds' kernels: producers into consumers, and siblings that read the same values. A
// merge happens when the result is one loop nest, makes no cycle, and takes less time.

#include "passes/Fusion.h"

#include "compiler/codegen/Statement.h"
#include "compiler/ir/Builder.h"
#include "compiler/schedule/Cost.h"
#include "compiler/schedule/Rounds.h"
#include "passes/FusionOrder.h"
#include "passes/Queries.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"

#include <deque>
#include <map>

namespace clinker {

const Buffer *bufferFor(const Node &N, llvm::StringRef Role) {
  bool ByValue = passedAs(N) != ParameterKind::tensor;
  std::string Stem = identifierText(N.Name);
  return Buffer::create((Stem.empty() ? "t" : Stem) + "_" + Role.str(), N.dtype(), N.Type.count(),
                        ByValue ? Space::Argument : Space::Global,
                        N.Kind == Op::Constant ? N.get<Bytes>() : Bytes{});
}

const Node *replacedBy(const Graph &G, const Output &Out) {
  for (const Node *Input : llvm::reverse(G.Inputs))
    if (Input->Name == Out.Name && Input->Type == Out.Value->Type)
      return Input;
  return nullptr;
}

namespace {

/// Past this many terms a kernel takes a driver long to compile, and spills its registers.
constexpr size_t MostTerms = 1536;
/// A guard may be tested, and what is under it loaded, lane by lane.
constexpr size_t TermsPerGuard = 48;
/// Of the kernels that read a value, only the latest few are tried as siblings.
constexpr size_t SiblingsPerValue = 3, MostSiblings = 8;

bool older(const Node *A, const Node *B) { return A->Id < B->Id; }
using NodeList = llvm::SmallVector<const Node *, 4>;

struct Cluster {
  NodeList Seeds;
  NodeList Reads; ///< inputs, constants and other clusters' seeds
  double Time = 0;
  /// Above that of every cluster that it reads from.
  unsigned Level = 0;
  /// The seeds that read what its updates destroy.
  NodeList Follows = {};
  /// Clusters that read what this one is to overwrite. Set once all have merged.
  llvm::SmallVector<Cluster *, 0> After = {};
};

class Fuser {
public:
  Fuser(const Prepared &P, const TargetInfo &Target)
      : P(P), G(P.G), Target(Target), IsSeed(P.IsSeed), Owner(G.Nodes.size()),
        Readers(G.Nodes.size()), Followers(G.Nodes.size()), Buffers(G.Nodes.size()) {
    for (const Output &Out : G.Outputs)
      Outputs.insert(Out.Value);
    Effects.insert(G.Effects.begin(), G.Effects.end());
  }

  Fused run(bool Merges) {
    std::vector<NodeList> First = firstClusters();
    for (const NodeList &Seeds : First)
      start(Seeds);
    for (const NodeList &Seeds : First)
      if (Merges)
        grow(Seeds.back());
    delayOverwrites();
    return outlined();
  }

private:
  /// Each seed alone, but a loop's results together, in the order of their last seeds.
  std::vector<NodeList> firstClusters() const {
    std::vector<NodeList> Found;
    llvm::MapVector<const Node *, NodeList> Results;
    for (const auto &N : G.Nodes)
      if (N->Kind == Op::Result)
        Results[N->Operands[0]].push_back(N.get());
      else if (P.Loops.contains(N.get()))
        Results[N.get()].push_back(N.get());
      else if (IsSeed[N->Id])
        Found.push_back({N.get()});
    for (const auto &[Loop, Own] : Results)
      if (P.Loops.contains(Loop))
        Found.push_back(Own);
      else
        llvm::append_range(Found, resultGroups(Own));
    std::ranges::sort(Found, older, [](const NodeList &Seeds) { return Seeds.back(); });
    return Found;
  }

  void start(const NodeList &Seeds) {
    Cluster &C = Clusters.emplace_back(Cluster{Seeds, contentsOf(Seeds).second});
    for (const Node *Seed : Seeds) {
      Owner[Seed->Id] = &C;
      if (const Node *Old = P.overwrittenBy(Seed))
        C.Follows.append(Readers[Old->Id]);
    }
    for (const Node *Reader : C.Follows)
      Followers[Reader->Id].push_back(Seeds.back());
    for (const Node *Read : C.Reads)
      Readers[Read->Id].push_back(Seeds.back());
  }

  static bool isHostLoop(const Cluster *C) { return C->Seeds[0]->Kind == Op::Loop; }

  bool inMemory(const Node *N, const NodeList &Seeds) const {
    return isLeaf(*N) || (IsSeed[N->Id] && !std::ranges::binary_search(Seeds, N, older));
  }

  /// The nodes that the seeds' kernel computes, and those that it reads.
  std::pair<NodeList, NodeList> contentsOf(const NodeList &Seeds) const {
    llvm::SetVector<const Node *> Seen(Seeds.begin(), Seeds.end());
    NodeList Inside, Reads;
    for (size_t I = 0; I < Seen.size(); ++I) {
      const Node *N = Seen[I];
      (inMemory(N, Seeds) ? Reads : Inside).push_back(N);
      if (!inMemory(N, Seeds))
        Seen.insert(N->Operands.begin(), N->Operands.end());
    }
    llvm::sort(Inside, older);
    llvm::sort(Reads, older);
    return {Inside, Reads};
  }

  bool isStored(const Node *Seed, const NodeList &Seeds) const {
    return Outputs.contains(Seed) || P.overwrittenBy(Seed) ||
           llvm::any_of(Readers[Seed->Id], [&](const Node *Reader) {
             return !std::ranges::binary_search(Seeds, Reader, older);
           });
  }

  const Buffer *bufferOf(const Node *N) {
    if (const Node *Old = P.overwrittenBy(N); !Buffers[N->Id])
      Buffers[N->Id] = Old ? bufferOf(Old) : bufferFor(*N, "");
    return Buffers[N->Id];
  }

  llvm::Expected<double> timeOf(const NodeList &Seeds, size_t Reads, bool IsMerge = true) {
    llvm::SmallVector<Root> Roots;
    for (const Node *Seed : Seeds)
      if (bool Stored = isStored(Seed, Seeds); Stored || Effects.contains(Seed))
        Roots.push_back({Seed, Stored ? bufferOf(Seed) : nullptr});
    if (IsMerge && Roots.size() + Reads > MostBuffers)
      return llvm::createStringError("one kernel would have too many arguments");
    auto HasOwnKernel = [](const Node *Seed) { return needsOwnKernel(*Seed); };
    if (IsMerge && llvm::any_of(Seeds, HasOwnKernel))
      return llvm::createStringError("a loop over rows stores only its own results");
    if (llvm::any_of(llvm::drop_end(Seeds), [](const Node *N) { return N->Kind == Op::Scatter; }))
      return llvm::createStringError("a scatter stores only its own result");
    auto Stored = [&](const Node *N) { return inMemory(N, Seeds) ? bufferOf(N) : nullptr; };
    CLINKER_TRY(Group Lowered, lowerGroup(Roots, Stored));
    size_t Size = 0;
    forEachTerm(valuesOf(Lowered.Main.Stores),
                [&](const Term *T) { Size += T->K == Term::Guarded ? TermsPerGuard : 1; });
    if (IsMerge && Size > MostTerms)
      return llvm::createStringError("one kernel would be too long");
    return clinker::timeOf(Lowered, Target);
  }

  llvm::SmallSetVector<Cluster *, 8> producersOf(const Cluster &C) const {
    llvm::SmallSetVector<Cluster *, 8> Found;
    for (const Node *Read : llvm::reverse(C.Reads))
      if (Owner[Read->Id])
        Found.insert(Owner[Read->Id]);
    for (const Node *Reader : C.Follows)
      if (Owner[Reader->Id] != &C)
        Found.insert(Owner[Reader->Id]);
    Found.insert(C.After.begin(), C.After.end());
    return Found;
  }

  /// Whether one of the clusters needs another by way of one that is not among them.
  bool isCyclic(llvm::ArrayRef<Cluster *> All) const {
    llvm::SmallSetVector<Cluster *, 8> Seen;
    unsigned Lowest = UINT_MAX;
    for (const Cluster *C : All) {
      Seen.set_union(producersOf(*C));
      Lowest = std::min(Lowest, C->Level);
    }
    Seen.set_subtract(All);
    for (size_t I = 0; I < Seen.size(); ++I) {
      if (llvm::is_contained(All, Seen[I]))
        return true;
      if (Seen[I]->Level > Lowest)
        Seen.set_union(producersOf(*Seen[I]));
    }
    return false;
  }

  /// Restores the order of levels among the clusters that have been reached.
  void raiseLevels(Cluster &Merged, const Node *Reached) {
    for (llvm::SmallVector<Cluster *> Work{&Merged}; !Work.empty();) {
      Cluster *C = Work.pop_back_val();
      for (const Node *Seed : C->Seeds)
        for (const Node *Reader :
             llvm::concat<const Node *>(Readers[Seed->Id], Followers[Seed->Id]))
          if (Cluster *User = Owner[Reader->Id];
              Reader->Id <= Reached->Id && User != C && User->Level <= C->Level) {
            User->Level = C->Level + 1;
            Work.push_back(User);
          }
    }
  }

  llvm::Error merge(Cluster &Into, llvm::ArrayRef<Cluster *> Others, const Node *Reached) {
    llvm::SmallVector<Cluster *> All(Others);
    All.push_back(&Into);
    if (llvm::any_of(All, isHostLoop))
      return llvm::createStringError("the host repeats a loop");
    if (isCyclic(All))
      return llvm::createStringError("another kernel must run between them");
    Cluster Merged;
    double Apart = 0;
    for (const Cluster *C : All) {
      Merged.Seeds.append(C->Seeds);
      Merged.Reads.append(C->Reads);
      Merged.Follows.append(C->Follows);
      Merged.Level = std::max(Merged.Level, C->Level);
      Apart += C->Time;
    }
    llvm::sort(Merged.Seeds, older);
    llvm::sort(Merged.Reads, older);
    Merged.Reads.erase(llvm::unique(Merged.Reads), Merged.Reads.end());
    llvm::erase_if(Merged.Reads, [&](const Node *Read) { return !inMemory(Read, Merged.Seeds); });
    CLINKER_TRY(Merged.Time, timeOf(Merged.Seeds, Merged.Reads.size()));
    if (Merged.Time > Apart)
      return llvm::createStringError("one kernel would repeat more work than it saves");
    for (const Node *Seed : Merged.Seeds)
      Owner[Seed->Id] = &Into;
    for (Cluster *Other : Others)
      *Other = {};
    Into = std::move(Merged);
    raiseLevels(Into, Reached);
    return llvm::Error::success();
  }

  /// The clusters before `C` that take a maximum, and those that make what it is taken of. No two
  /// of attention's kernels are one nest, but all of them together are.
  llvm::SmallSetVector<Cluster *, 8> scoresBefore(Cluster &C) const {
    llvm::SmallSetVector<Cluster *, 8> Found;
    Expr Scores = 0;
    auto Takes = [&](const Node *Seed) {
      if (Seed->Kind == Op::Reduce && Seed->get<Reduction>().How == Reducer::Max && Scores == 0)
        Scores = Seed->Operands[0]->Type.count();
      return (Seed->Kind == Op::Reduce ? Seed->Operands[0] : Seed)->Type.count() == Scores;
    };
    for (Cluster *Producer : producersOf(C))
      if (llvm::any_of(Producer->Seeds, Takes))
        Found.insert(Producer);
    for (size_t I = 0; I < Found.size() && I < MostSiblings; ++I)
      for (const Node *Read : Found[I]->Reads)
        if (Owner[Read->Id] && Read->Type.count() == Scores)
          Found.insert(Owner[Read->Id]);
    return Found;
  }

  llvm::SmallSetVector<Cluster *, 8> neighboursOf(Cluster &C, const Node *Reached) const {
    llvm::SmallSetVector<Cluster *, 8> Found = producersOf(C);
    size_t Most = Found.size() + MostSiblings;
    NodeList Reads = C.Reads;
    llvm::stable_sort(Reads, [](const Node *A, const Node *B) {
      return estimated(A->Type.count()) > estimated(B->Type.count());
    });
    for (const Node *Read : Reads) {
      llvm::ArrayRef<const Node *> Earlier = Readers[Read->Id];
      Earlier = Earlier.take_front(llvm::lower_bound(Earlier, Reached, older) - Earlier.begin());
      for (const Node *Reader : llvm::reverse(Earlier.take_back(SiblingsPerValue)))
        if (Owner[Reader->Id] != &C && Found.size() < Most)
          Found.insert(Owner[Reader->Id]);
    }
    return Found;
  }

  void grow(const Node *Seed) {
    Cluster &C = *Owner[Seed->Id];
    for (const Cluster *Producer : producersOf(C))
      C.Level = std::max(C.Level, Producer->Level + 1);
    if (isHostLoop(&C))
      return;
    C.Time = llvm::cantFail(timeOf(C.Seeds, C.Reads.size(), /*IsMerge=*/false));
    // A neighbour that was refused may fit once another has joined, so each merge starts over.
    auto Joins = [&](Cluster *Other) {
      llvm::Error Refusal = merge(C, Other, Seed);
      if (!Refusal)
        return true;
      Refusals[{Seed->Id, Other->Seeds.back()->Id}] = llvm::toString(std::move(Refusal));
      return false;
    };
    while (llvm::any_of(neighboursOf(C, Seed), Joins)) {}
    if (auto Scores = scoresBefore(C); Scores.size() > 1)
      llvm::consumeError(merge(C, Scores.getArrayRef(), Seed));
  }

  bool mustFollow(Cluster *Later, Cluster *Earlier) const {
    llvm::SetVector<Cluster *> Seen;
    Seen.insert(Later);
    for (size_t I = 0; I < Seen.size() && !Seen.contains(Earlier); ++I)
      Seen.set_union(producersOf(*Seen[I]));
    return Seen.contains(Earlier);
  }

  /// Lets a variable be updated in place: its other readers go first, wherever they can.
  void delayOverwrites() {
    for (const Output &Out : G.Outputs)
      if (const Node *Old = Owner[Out.Value->Id] ? replacedBy(G, Out) : nullptr)
        for (const Node *Reader : Readers[Old->Id])
          if (Cluster *Writer = Owner[Out.Value->Id]; !mustFollow(Owner[Reader->Id], Writer))
            Writer->After.push_back(Owner[Reader->Id]);
  }

  /// The clusters, each after those that it reads from, and otherwise in the order of the source.
  std::vector<Cluster *> ordered() {
    std::vector<Cluster *> Order;
    llvm::DenseSet<Cluster *> Placed;
    for (Cluster &Next : Clusters)
      for (llvm::SmallVector<Cluster *> Stack{&Next}; !Next.Seeds.empty() && !Stack.empty();) {
        size_t Depth = Stack.size();
        for (Cluster *Producer : producersOf(*Stack.back()))
          if (!Placed.contains(Producer))
            Stack.push_back(Producer);
        if (Stack.size() == Depth)
          if (Cluster *Ready = Stack.pop_back_val(); Placed.insert(Ready).second)
            Order.push_back(Ready);
      }
    return Order;
  }

  /// Also takes what the host works the count out from.
  void outlineLoop(Builder &B, const Cluster &C, std::vector<Node *> &Outside, Fused &Into) const {
    const HostLoop &Own = Into.Loops.emplace_back(P.Loops.at(C.Seeds[0]));
    for (const Node *N : contentsOf(C.Seeds).first) {
      auto Operands = llvm::map_range(N->Operands, [&](const Node *X) { return Outside[X->Id]; });
      Outside[N->Id] = B.clone(*N, llvm::to_vector(Operands));
    }
    Outside[C.Seeds[0]->Id]->Body = {Own.Body, &Own.Body->G};
  }

  void outline(Builder &B, const Cluster &C, std::vector<Node *> &Outside) const {
    Node Kernel{.Kind = Op::Kernel, .Body = std::make_shared<Graph>(), .Loc = C.Seeds.back()->Loc};
    Builder Inner(*Kernel.Body);
    llvm::DenseMap<const Node *, Node *> Within;
    for (const Node *Read : C.Reads) {
      Kernel.Operands.push_back(Outside[Read->Id]);
      Within[Read] = Inner.input(Read->Name, Read->Type, passedAs(*Read));
    }
    for (const Node *N : contentsOf(C.Seeds).first) {
      llvm::SmallVector<Node *> Operands;
      for (const Node *Operand : N->Operands)
        Operands.push_back(Within.at(Operand));
      Within[N] = Inner.clone(*N, Operands);
    }
    Node *Added = B.add(std::move(Kernel));
    for (const Node *Seed : C.Seeds) {
      if (isStored(Seed, C.Seeds)) {
        Inner.G.Outputs.push_back({Seed->Name, Within[Seed]});
        Outside[Seed->Id] = B.result(Added, Inner.G.Outputs.size() - 1);
        Outside[Seed->Id]->Name = Seed->Name;
      } else if (Effects.contains(Seed)) {
        Inner.G.Effects.push_back(Within[Seed]);
      }
    }
  }

  Fused outlined() {
    Fused Result{{G.Name, G.Loc, G.DTypeArguments, G.Requirements}, {}};
    Builder B(Result.G);
    std::vector<Node *> Outside(G.Nodes.size());
    for (const auto &N : G.Nodes)
      if (isLeaf(*N))
        Outside[N->Id] = B.clone(*N, {});
    llvm::DenseMap<const Cluster *, size_t> Numbers;
    for (const Cluster *C : ordered()) {
      if (isHostLoop(C)) {
        outlineLoop(B, *C, Outside, Result);
      } else {
        Numbers.try_emplace(C, Numbers.size());
        outline(B, *C, Outside);
      }
      for (const Node *Seed : C->Seeds)
        if (const Node *Old = P.overwrittenBy(Seed))
          Result.Overwritten[Outside[Seed->Id]] = Outside[Old->Id];
    }
    for (const Output &Out : G.Outputs)
      Result.G.Outputs.push_back({Out.Name, Outside[Out.Value->Id]});

    std::map<std::pair<size_t, size_t>, std::string> Latest;
    for (const auto &[Pair, Reason] : Refusals) {
      const Cluster *A = Owner[Pair.first], *Z = Owner[Pair.second];
      if (A != Z && !isHostLoop(Z))
        Latest[std::minmax(Numbers[A], Numbers[Z])] = Reason;
    }
    Result.Boundaries.resize(Numbers.size());
    for (const auto &[Pair, Reason] : Latest)
      for (auto [Own, Other] : {Pair, std::pair(Pair.second, Pair.first)})
        Result.Boundaries[Own].emplace_back(Other, Reason);
    return Result;
  }

  const Prepared &P;
  const Graph &G;
  const TargetInfo &Target;
  const std::vector<bool> &IsSeed;
  std::deque<Cluster> Clusters;
  std::vector<Cluster *> Owner;
  std::vector<NodeList> Readers;   ///< the seeds whose own kernels read each node
  std::vector<NodeList> Followers; ///< the seeds that destroy what each seed reads
  std::vector<const Buffer *> Buffers;
  llvm::DenseSet<const Node *> Outputs, Effects;
  std::map<std::pair<unsigned, unsigned>, std::string> Refusals;
};

} // namespace

const Node *Fused::storageOf(const Node *N) const {
  while (const Node *Old = Overwritten.lookup(N))
    N = Old;
  return N;
}

std::optional<unsigned> Fused::sourceOf(unsigned Output) const {
  auto Found = llvm::find(G.Inputs, storageOf(G.Outputs[Output].Value));
  return Found == G.Inputs.end() ? std::nullopt
                                 : std::optional<unsigned>(Found - G.Inputs.begin() - 1);
}

Fused fuse(const Graph &G, const TargetInfo &Target, bool Merges) {
  return Fuser(prepare(G, Target, /*IsBody=*/false, Merges), Target).run(Merges);
}

Fused fuseBody(const Graph &Body, const TargetInfo &Target, bool Merges) {
  return Fuser(prepare(Body, Target, /*IsBody=*/true, Merges), Target).run(Merges);
}

} // namespace clinker
