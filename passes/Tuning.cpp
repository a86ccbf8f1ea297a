#include "passes/Tuning.h"

#include "passes/Report.h"
#include "runtime/format/candidates.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringSet.h"

#include <fmt/core.h>

namespace clinker {
namespace {

using format::NamedNumbers;
using format::TunedKernel;
using Kernels = std::vector<const PlannedKernel *>;

/// A minute times a few hundred candidates at best, so a graph's kernels share about this many.
constexpr size_t CandidatesOfGraph = 768, FewestCandidates = 12, MostCandidates = 64;
/// A candidate changes this many choices at most.
constexpr size_t MostChanges = 2;

/// Empty if some run in turn.
Kernels sideBySideIn(const SharedLaunch &L) {
  Kernels Found;
  for (const std::vector<Step> &Chain : L.Chains) {
    if (Chain.size() > 1)
      return {};
    Found.push_back(Chain[0].Kernel);
  }
  return Found;
}

void append(std::vector<SharedLaunch> &To, llvm::ArrayRef<SharedLaunch> Launches,
            llvm::ArrayRef<Expr> Guards) {
  for (const SharedLaunch &L : Launches)
    llvm::append_range(To.emplace_back(L).When, Guards);
}

/// From two thirds to three halves of each size that was timed, and no nearer to another entry's.
Index rangeOf(const TunedKernel &Entry, const KernelKey &Key,
              llvm::ArrayRef<const TunedKernel *> All) {
  Index Guards;
  for (const auto &[Name, Size] : Key.Sizes) {
    int64_t Timed = Entry.sizes.at(Name), Least = Timed - Timed / 3, Most = Timed + Timed / 2;
    for (const TunedKernel *Other : All) {
      int64_t Theirs = Other->sizes.at(Name), Middle = (Timed + Theirs) / 2;
      Least = Theirs < Timed ? std::max(Least, Middle + 1) : Least;
      Most = Theirs > Timed ? std::min(Most, Middle) : Most;
    }
    Guards.append({Size - Least, Most - Size});
  }
  return Guards;
}

} // namespace

const LaunchTuner::Replanned *LaunchTuner::replan(const Unit &U, const NamedNumbers &Wanted) {
  Replanned &Plan = Plans.emplace_back(Replanned{{Wanted}, Target});
  Plan.Target.Tuning = &Plan.Chosen;
  for (const PlannedKernel *K : U.Kernels) {
    PlannedKernel &Own = Plan.Kernels.emplace_back(*K);
    Own.Stages = planGroup(K->Nests, Plan.Target);
    Own.Choices = format::to_text(Wanted);
  }
  for (const auto &[Name, Value] : Wanted)
    if (!Plan.Chosen.Offered[Name].contains(Value))
      return nullptr;
  auto MayShare = [](const Stage &A, const Stage &B) {
    return std::tie(A.When, A.GroupSize, A.WideIndices) ==
           std::tie(B.When, B.GroupSize, B.WideIndices);
  };
  Plan.Launches.resize(Plan.Kernels[0].Stages.size(), {.When = U.When});
  for (const PlannedKernel &K : Plan.Kernels) {
    if (!std::ranges::equal(K.Stages, Plan.Kernels[0].Stages, MayShare))
      return nullptr;
    for (auto [L, S] : llvm::zip_equal(Plan.Launches, K.Stages))
      L.Chains.push_back({{&K, &S}});
  }
  // Variants for other sizes would only take time to write, and crowd out other candidates.
  if (T.OffersCandidates)
    llvm::erase_if(Plan.Launches, [&](const SharedLaunch &L) {
      return llvm::any_of(T.Timed(L.first().Own->When),
                          [](Expr Guard) { return knownAtLeast(-1, Guard); });
    });
  return &Plan;
}

std::vector<const TunedKernel *> LaunchTuner::entriesFor(const KernelKey &Key) const {
  std::vector<const TunedKernel *> Found;
  for (const TunedKernel &Entry : T.Entries)
    if (Entry.target == Target.Id && Entry.key == Key.Hash &&
        llvm::equal(llvm::make_first_range(Entry.sizes), llvm::make_first_range(Key.Sizes)))
      Found.push_back(&Entry);
  return Found;
}

std::string LaunchTuner::codeOf(llvm::ArrayRef<SharedLaunch> Launches) const {
  std::string Text;
  for (const SharedLaunch &L : Launches) {
    EmittedKernel Code = Emit(L);
    Text += Code.Attributes + Code.Definition;
    for (const KernelParameter &P : Code.Parameters)
      Text += fmt::format(" {}", size_t(hash_value(T.Timed(P.Value))));
    const Stage S = L.combined({});
    Text += fmt::format(
        " {}", size_t(llvm::hash_combine(T.Timed(S.Groups), T.Timed(shortfallOf(S.When)))));
  }
  return Text;
}

/// Each change of one choice, and then of two. A change may bring new choices with it.
void LaunchTuner::listCandidates(const Unit &U, const KernelKey &Key) {
  const KernelReport &Shown = Reports[U.Kernels[0]->Number];
  TunedKernel Entry{.target = Target.Id, .key = Key.Hash};
  Entry.comment = Shown.Lines.empty() ? U.Kernels[0]->Name : briefLine(Shown.Lines.back());
  Entry.comment +=
      ", " +
      llvm::StringRef(Shown.Schedule).take_until([](char C) { return C == ',' || C == ';'; }).str();
  for (const std::string &Name : llvm::make_first_range(Key.Sizes))
    Entry.sizes[Name] = 0;

  size_t End = T.Entries.size() +
               std::clamp(CandidatesOfGraph / Reports.size(), FewestCandidates, MostCandidates);
  std::deque<NamedNumbers> Waiting(1);
  std::set<NamedNumbers> Tried;
  llvm::StringSet<> Codes;
  for (; !Waiting.empty() && T.Entries.size() < End; Waiting.pop_front()) {
    Entry.choices = Waiting.front();
    const Replanned *Plan = Tried.insert(Entry.choices).second ? replan(U, Entry.choices) : nullptr;
    if (!Plan || !Codes.insert(codeOf(Plan->Launches)).second)
      continue;
    if (!Entry.choices.empty())
      T.Entries.push_back(Entry);
    if (Entry.choices.size() < MostChanges)
      for (const auto &[Name, Values] : Plan->Chosen.Offered)
        for (int64_t Value : Values)
          Waiting.emplace_back(Entry.choices).emplace(Name, Value);
  }
}

std::optional<Index> LaunchTuner::addCandidates(const Unit &U, const KernelKey &Key,
                                                std::vector<SharedLaunch> &To) {
  if (entriesFor(Key).empty())
    listCandidates(U, Key);
  Expr Selector = Expr::symbol(std::string(format::selector_prefix) + Key.Hash);
  int64_t Number = 0;
  for (const TunedKernel *Entry : entriesFor(Key)) {
    const Replanned *Plan = replan(U, Entry->choices);
    ++Number;
    append(To, Plan ? Plan->Launches : U.Launches, {Selector - Number, Number - Selector});
  }
  return Number == 0 ? Index{} : Index{-Selector};
}

void LaunchTuner::report(const Replanned &Plan, const TunedKernel &Entry) {
  for (const PlannedKernel &K : Plan.Kernels) {
    KernelReport &Shown = Reports[K.Number], Own = reportOf(K);
    if (Entry.sizes.empty()) {
      Shown = std::move(Own);
      Shown.Schedule += "; tuned: " + K.Choices;
    } else {
      Shown.Variants += Own.Variants;
      Shown.Schedule += fmt::format("; tuned near {}: {}", format::to_text(Entry.sizes), K.Choices);
    }
  }
}

std::optional<Index> LaunchTuner::addEntries(const Unit &U, const KernelKey &Key,
                                             std::vector<SharedLaunch> &To) {
  std::vector<const TunedKernel *> All = entriesFor(Key);
  Index Elsewhere;
  for (const TunedKernel *Entry : All) {
    const Replanned *Plan = replan(U, Entry->choices);
    if (!Plan)
      continue;
    T.UsedLines.insert(Entry->line);
    if (Entry->choices.empty())
      continue;
    Index Near = rangeOf(*Entry, Key, All);
    append(To, Plan->Launches, Near);
    report(*Plan, *Entry);
    if (Near.empty())
      return std::nullopt;
    Elsewhere.push_back(shortfallOf(Near) - 1);
  }
  return Elsewhere;
}

std::vector<SharedLaunch> LaunchTuner::tuned(llvm::ArrayRef<SharedLaunch> Launches) {
  // A launch that stands in for others at small sizes is never tuned.
  llvm::DenseMap<const PlannedKernel *, Index> Large;
  llvm::DenseMap<const PlannedKernel *, std::vector<SharedLaunch>> LaunchesOf;
  for (const SharedLaunch &L : Launches)
    for (const std::vector<Step> &Chain : L.Chains)
      for (const Step &Each : Chain)
        if (L.Small.empty())
          LaunchesOf[Each.Kernel].push_back(L);
        else if (Expr Guard = shortfallOf(L.Small) - 1;
                 !llvm::is_contained(Large[Each.Kernel], Guard))
          Large[Each.Kernel].push_back(Guard);

  // On `generic`, another plan might bring a barrier beside other kernels, which PoCL miscompiles.
  auto IsUnit = [&](const Kernels &Some) {
    return !Some.empty() && (Some.size() == 1 || Target.Id != format::Target::generic) &&
           llvm::all_of(Some, [&](const PlannedKernel *K) {
             return llvm::all_of(LaunchesOf[K],
                                 [&](const SharedLaunch &L) { return sideBySideIn(L) == Some; });
           });
  };
  std::vector<SharedLaunch> Result;
  llvm::DenseMap<const PlannedKernel *, std::optional<Index>> DefaultGuards;
  for (const SharedLaunch &L : Launches) {
    Kernels Some = L.Small.empty() ? sideBySideIn(L) : Kernels();
    if (!IsUnit(Some)) {
      Result.push_back(L);
      continue;
    }
    // All that a kernel needs is ready by its first launch, so its other plans go there.
    auto [Guards, IsFirst] = DefaultGuards.try_emplace(Some[0]);
    if (IsFirst) {
      KernelKey Key(llvm::map_to_vector(
          Some, [](const PlannedKernel *K) -> const Graph * { return K->Of->Body.get(); }));
      Unit U{Some, LaunchesOf[Some[0]], Large[Some[0]]};
      Guards->second =
          T.OffersCandidates ? addCandidates(U, Key, Result) : addEntries(U, Key, Result);
    }
    if (Guards->second)
      append(Result, L, *Guards->second);
  }
  return Result;
}

} // namespace clinker
