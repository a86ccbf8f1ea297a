#include "passes/ShareLaunches.h"

#include "compiler/schedule/Attention.h"
#include "compiler/schedule/Contraction.h"
#include "compiler/schedule/Cost.h"
#include "passes/Fusion.h"

#include "llvm/ADT/MapVector.h"

#include <fmt/core.h>

namespace clinker {
namespace {

/// A longer stage gains little from a saved launch, and would suffer from another's registers.
constexpr double MostSharedLaunchTimes = 4;
/// A group takes this many groups' work in turn in less time than a launch.
constexpr int64_t MostChainedGroups = 8;
/// Keeps a shared kernel quick to compile, and the search for a launch short.
constexpr size_t MostStages = 24, MostLaunchesTried = 16, MostTwins = 4;

/// A smaller variable is better written to a second buffer than made to wait for another launch.
constexpr double LeastBytesInPlace = 64 << 10;

Expr groupsOf(llvm::ArrayRef<Step> Chain) { return Chain.size() == 1 ? Chain[0].Own->Groups : 1; }

/// A sort has barriers in loops, which PoCL compiles wrongly inside another stage's branch or loop.
bool needsOwnLaunch(const PlannedKernel &K, const TargetInfo &Target) {
  return K.Nests.Sort && !Target.serial();
}

/// PoCL miscompiles barriers that only some groups meet, so generic code has none.
bool mayLieBeside(llvm::ArrayRef<Step> Chain, const TargetInfo &Target) {
  if (Target.Id != format::Target::generic)
    return true;
  if (Chain.size() > 1)
    return false;
  HelperLibrary Helpers(Target);
  std::vector<std::string> Faults;
  const Stage &S = *Chain[0].Own;
  Evaluator Trial({Helpers, Faults}, S.GroupSize, S.WideIndices);
  S.Emit(Trial, Trial.group(S.Groups));
  return Trial.barrierCount() == 0;
}

class Sharer {
public:
  explicit Sharer(const TargetInfo &Target) : Target(Target) {}

  void add(PlannedKernel &K) {
    double Work = timeOf(K.Nests, Target) / Target.LaunchTime - 1;
    size_t First = 0;
    for (const Buffer *Old : K.Replaces)
      if (estimated(Old->Count) * double(size_of(Old->Type)) >= LeastBytesInPlace)
        First = std::max(First, ReadUntil.lookup(Old));
    std::optional<size_t> Twin = twinOf(K, First);
    for (const Stage &S : K.Stages) {
      Placed New{{&K, &S}};
      New.Launch = First;
      New.Shares = S.When.empty() && S.Groups.constant() && S.GroupSize == Target.GroupSize &&
                   !S.WideIndices && Work < MostSharedLaunchTimes && !needsOwnLaunch(K, Target);
      New.Tiny =
          New.Shares && knownAtLeast(MostChainedGroups, S.Groups) && Work * Target.Processors < 2;
      llvm::SmallVector<size_t> Needs = needsOf(K);
      if (&S != &K.Stages.front())
        Needs.push_back(Steps.size() - 1);
      if (Twin)
        join(New, Steps[(*Twin)++].Launch, {});
      else
        place(New, Needs);
      K.LastLaunch = Steps.back().Launch;
      if (&S == &K.Stages.front())
        K.FirstLaunch = K.LastLaunch;
    }
    noteAccesses(K);
    if (!K.Stages.empty() && matchContraction(K.Nests.Main))
      for (const Buffer *Read : K.Reads)
        LastReaders[Read] = Steps.size() - K.Stages.size();
  }

  /// Follows the kernels that it stands in for, and counts as the last launch of each.
  void add(const SharedLaunch &StandIn, llvm::MutableArrayRef<PlannedKernel> Kernels) {
    size_t Launch = Launches.size();
    for (PlannedKernel &K : Kernels) {
      join({{&K, K.Beside.data()}}, K.LastLaunch = Launch, {});
      noteAccesses(K);
    }
    Launches[Launch].StandIn = StandIn;
  }

  std::vector<SharedLaunch> finish() const {
    std::vector<SharedLaunch> Result;
    for (const Open &L : Launches) {
      if (L.StandIn) {
        Result.push_back(*L.StandIn);
        continue;
      }
      llvm::MapVector<size_t, std::vector<Step>> Chains;
      for (size_t Member : L.Members)
        Chains[Steps[Member].Chain].push_back(Steps[Member].What);
      SharedLaunch Together;
      for (std::vector<Step> &Chain : llvm::make_second_range(Chains))
        if (Chains.size() > 1 && !mayLieBeside(Chain, Target))
          Result.push_back({{std::move(Chain)}});
        else
          Together.Chains.push_back(std::move(Chain));
      if (!Together.Chains.empty())
        Result.push_back(std::move(Together));
    }
    return Result;
  }

private:
  struct Placed {
    Step What;
    bool Shares = false, Tiny = false;
    size_t Launch = 0, Chain = 0;
  };
  struct Open {
    std::vector<size_t> Members;
    size_t Buffers = 0;
    std::optional<SharedLaunch> StandIn = {};
  };

  /// The kernel ends with the latest step.
  void noteAccesses(const PlannedKernel &K) {
    for (const Buffer *Read : K.Reads)
      ReadUntil[Read] = std::max(ReadUntil[Read], std::min(K.LastLaunch + 1, Launches.size()));
    if (K.Stages.empty())
      return;
    for (const Buffer *Written : K.Writes) {
      Writers[Written] = Steps.size() - 1;
      ReadBy.erase(Written);
    }
    for (const Buffer *Read : K.Reads)
      ReadBy[Read].push_back(Steps.size() - 1);
  }

  /// A stage may have a few temporaries besides its kernel's operands and results.
  static size_t buffersOf(const PlannedKernel &K) { return K.Reads.size() + K.Writes.size() + 2; }

  /// The steps that write what the kernel reads, or read what it overwrites.
  llvm::SmallVector<size_t> needsOf(const PlannedKernel &K) const {
    llvm::SmallVector<size_t> Needs;
    for (const Buffer *Read : K.Reads)
      if (auto Writer = Writers.find(Read); Writer != Writers.end())
        Needs.push_back(Writer->second);
    for (const Buffer *Written : K.Writes)
      llvm::append_range(Needs, ReadBy.lookup(Written));
    return Needs;
  }

  /// The first step of a kernel that reads a value that this one reads, and has the same stages
  /// under the same guards, as the projections of attention do. Each stage can join its twin.
  std::optional<size_t> twinOf(const PlannedKernel &K, size_t Earliest) const {
    for (size_t Need : needsOf(K))
      Earliest = std::max(Earliest, Steps[Need].Launch + 1);
    auto HasRoom = [&](const Placed &Each) {
      const Open &L = Launches[Each.Launch];
      return !Each.Shares && L.Members.size() < MostTwins &&
             L.Buffers + buffersOf(K) <= MostBuffers;
    };
    for (const Buffer *Read : K.Reads)
      if (auto Found = LastReaders.find(Read); Found != LastReaders.end()) {
        const PlannedKernel &Other = *Steps[Found->second].What.Kernel;
        if (Other.FirstLaunch >= Earliest &&
            std::ranges::equal(K.Stages, Other.Stages, &Stage::launchesLike) &&
            llvm::all_of(llvm::ArrayRef(Steps).slice(Found->second, K.Stages.size()), HasRoom))
          return Found->second;
      }
    return std::nullopt;
  }

  void place(Placed New, llvm::ArrayRef<size_t> Needs) {
    size_t Earliest =
        Launches.size() - std::min(Launches.size(), New.Shares ? MostLaunchesTried : 0);
    Earliest = std::max(Earliest, New.Launch);
    for (size_t Need : Needs)
      Earliest = std::max(Earliest, Steps[Need].Launch + !(New.Tiny && Steps[Need].Tiny));
    auto Full = [&](const Open &L) {
      return !Steps[L.Members[0]].Shares || L.Members.size() == MostStages ||
             L.Buffers + buffersOf(*New.What.Kernel) > MostBuffers;
    };
    join(New,
         std::find_if_not(Launches.begin() + Earliest, Launches.end(), Full) - Launches.begin(),
         Needs);
  }

  void join(Placed New, size_t Launch, llvm::ArrayRef<size_t> Needs) {
    New.Launch = Launch;
    if (New.Launch == Launches.size())
      Launches.emplace_back();
    Open &Into = Launches[New.Launch];
    New.Chain = Steps.size();
    for (size_t Need : Needs)
      for (size_t Joined = Steps[Need].Chain; size_t Member : Into.Members)
        if (Steps[Member].Chain == Joined)
          Steps[Member].Chain = New.Chain;
    Into.Members.push_back(Steps.size());
    Into.Buffers += buffersOf(*New.What.Kernel);
    Steps.push_back(New);
  }

  const TargetInfo &Target;
  std::vector<Placed> Steps;
  std::vector<Open> Launches;
  llvm::DenseMap<const Buffer *, size_t> Writers;
  llvm::DenseMap<const Buffer *, size_t> LastReaders; ///< the first step of a contraction
  llvm::DenseMap<const Buffer *, size_t> ReadUntil;   ///< the launch after its last reader so far
  /// The steps that must be done before an update may write to the buffer again.
  llvm::DenseMap<const Buffer *, llvm::SmallVector<size_t, 2>> ReadBy;
};

void emitChain(Evaluator &E, llvm::ArrayRef<Step> Chain, Expr Group) {

  for (const Step &S : Chain) {
    E.comment(S.Own->Description);
    E.reusingLocalMemory([&] {
      E.block("", [&] {
        if (Chain.size() == 1)
          return S.Own->Emit(E, Group);
        E.loop("turn", S.Own->Groups, [&](Expr Turn) {
          unsigned Before = E.barrierCount();
          S.Own->Emit(E, Turn);
          if (E.barrierCount() > Before && S.Own->Groups != 1)
            E.barrier();
        });
      });
    });
    if (&S != &Chain.back())
      E.barrier(true);
  }
}

void emitChoice(Evaluator &E, llvm::ArrayRef<std::vector<Step>> Chains, Expr Group) {
  Expr Own = groupsOf(Chains[0]);
  auto First = [&] { emitChain(E, Chains[0], E.define("own_group", Group, Own)); };
  if (Chains.size() == 1)
    return First();
  E.when({Own - 1 - Group}, First, [&] { emitChoice(E, Chains.drop_front(), Group - Own); });
}

/// The whole graph as one work-group, for the run-time sizes at which that pays.
std::optional<SharedLaunch> wholeGraph(llvm::MutableArrayRef<PlannedKernel> Kernels,
                                       const TargetInfo &Target) {
  /// One processor steps through this many elements in about the time of a launch.
  constexpr int64_t MostElements = 1 << 14;
  auto IsFixed = [](const PlannedKernel &K) {
    return llvm::all_of(K.Nests.Reach, [](Expr Size) { return Size.constant(); });
  };
  if (Kernels.size() < 2 || Kernels.size() > MostStages / 2 || llvm::all_of(Kernels, IsFixed))
    return std::nullopt;
  SharedLaunch Whole{{{}}};
  size_t Buffers = 0;
  for (PlannedKernel &K : Kernels) {
    if (K.Nests.Repeats || holdsLoop(valuesOf(K.Nests.Main.Stores)))
      return std::nullopt;
    Buffers += K.Reads.size() + K.Writes.size();
    K.Compact = planCompactly(K.Nests, Target, /*OneGroup=*/true);
    for (const Nest *N : K.Nests.nests())
      Whole.Small.push_back(MostElements - N->rowCount() * N->rowLength());
    for (Expr Size : K.Nests.Reach)
      Whole.Small.push_back(INT32_MAX / 2 - Size);
    for (const Stage &S : K.Compact) {
      if (!S.When.empty() || S.GroupSize != Target.GroupSize || needsOwnLaunch(K, Target))
        return std::nullopt;
      Whole.Small.push_back(MostChainedGroups - S.Groups);
      Whole.Chains[0].push_back({&K, &S});
    }
  }
  // A graph that is large even where every size is 1 has no use for it.
  auto Possible = [](Expr Guard) { return estimate(Guard, [](const Atom &) { return 1; }) >= 0; };
  if (Buffers > MostBuffers / 2 || Whole.Chains[0].size() < 2 ||
      !llvm::all_of(Whole.Small, Possible))
    return std::nullopt;
  return Whole;
}

/// The longest run-time batch that a kernel sums over beside others, or 0 if it is no such sum.
int64_t shortBatchOf(PlannedKernel &K, const TargetInfo &Target) {
  /// The general plan does this much in about the time of a launch.
  constexpr int64_t Longest = 512, MostElements = 1 << 20, WorthAVariant = 32;
  const Group &G = K.Nests;
  int64_t Rows = G.Main.rowCount().constant().value_or(0);
  if (Target.serial() || Rows == 0 || Rows > MostElements / WorthAVariant ||
      G.Main.rowLength().constant() || G.nests().size() > 1 || G.Repeats || G.Main.hasSweep() ||
      holdsLoop(valuesOf(G.Main.Stores)) || matchAttention(G.Main))
    return 0;
  K.Beside = planCompactly(G, Target, /*OneGroup=*/false);
  if (K.Beside.size() != 1)
    return 0;
  const Stage &S = K.Beside[0];
  bool Fits =
      S.When.empty() && S.GroupSize == Target.GroupSize && mayLieBeside(Step{&K, &S}, Target);
  return Fits ? std::min(Longest, MostElements / Rows) : 0;
}

/// The leading kernels side by side, as far as they are independent sums over a short batch, such
/// as the gradients of biases and of small layers.
SharedLaunch shortSums(llvm::MutableArrayRef<PlannedKernel> Kernels, const TargetInfo &Target) {
  SharedLaunch Together;
  llvm::SmallVector<const Buffer *> Touched, Written;
  for (PlannedKernel &K : Kernels.take_front(MostStages)) {
    int64_t Longest = shortBatchOf(K, Target);
    auto Meets = [](llvm::ArrayRef<const Buffer *> A, llvm::ArrayRef<const Buffer *> B) {
      return std::ranges::find_first_of(A, B) != A.end();
    };
    if (Longest == 0 || Meets(K.Reads, Written) || Meets(K.Writes, Touched) ||
        Touched.size() + K.Reads.size() + K.Writes.size() > MostBuffers / 2)
      break;
    llvm::append_range(Touched, llvm::concat<const Buffer *>(K.Reads, K.Writes));
    llvm::append_range(Written, K.Writes);
    Together.Chains.push_back({{&K, K.Beside.data()}});
    Together.Small.push_back(Longest - K.Nests.Main.rowLength());
    for (Expr Size : K.Nests.Reach)
      Together.Small.push_back(INT32_MAX / 2 - Size);
  }
  return Together;
}

} // namespace

Stage SharedLaunch::combined(std::vector<const Buffer *> OnChip) const {
  Stage All = *first().Own;
  All.When.append(When);
  if (Chains.size() == 1 && Chains[0].size() == 1)
    return All;
  All.When.append(Small);
  size_t Count = 0;
  All.Groups = 0;
  for (const std::vector<Step> &Chain : Chains) {
    Count += Chain.size();
    All.Groups = All.Groups + groupsOf(Chain);
  }
  All.Description =
      fmt::format("{} stages in {}", Count, Chains.size() == 1 ? "one work-group" : "one launch");
  All.Emit = [this, OnChip = std::move(OnChip)](Evaluator &E, Expr Group) {
    for (const Buffer *Kept : OnChip)
      E.keepOnChip(Kept);
    emitChoice(E, Chains, Group);
  };
  return All;
}

std::vector<SharedLaunch> shareLaunches(llvm::MutableArrayRef<PlannedKernel> Kernels,
                                        const TargetInfo &Target) {
  std::optional<SharedLaunch> Whole = wholeGraph(Kernels, Target);
  Sharer S(Target);
  while (!Kernels.empty()) {
    SharedLaunch Sums = shortSums(Kernels, Target);
    auto Run = Kernels.take_front(std::max<size_t>(Sums.Chains.size(), 1));
    Kernels = Kernels.drop_front(Run.size());
    if (Whole)
      Sums.When = {shortfallOf(Whole->Small) - 1};
    for (PlannedKernel &K : Run) {
      for (Stage &Each : K.Stages) {
        Each.When.append(Sums.When);
        if (Run.size() > 1)
          Each.When.push_back(shortfallOf(Sums.Small) - 1);
      }
      S.add(K);
    }
    if (Run.size() > 1)
      S.add(Sums, Run);
  }
  std::vector<SharedLaunch> Launches = S.finish();
  if (Whole)
    Launches.push_back(std::move(*Whole));
  return Launches;
}

} // namespace clinker
