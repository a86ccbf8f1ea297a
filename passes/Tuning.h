// Plans kernels again with other choices: those of a tuning file, or all the candidates that
// `clinker tune` times. Both come after launches are shared and leave the sharing as it is, so the
// model that a file gives is the one that was timed.
#pragma once

#include "compiler/codegen/Choices.h"
#include "passes/KernelKey.h"
#include "passes/Lowering.h"
#include "passes/ShareLaunches.h"
#include "runtime/format/tuning_file.h"

#include <deque>

namespace clinker {

struct Tuning {
  /// Lowering then fills `Entries` with the candidates, as format::Candidates describes.
  bool OffersCandidates = false;
  /// The run-time sizes at which the candidates will be timed, as far as those are known.
  Substitution Timed = {};
  /// For each target, those of one device. No two have the same subject.
  std::vector<format::TunedKernel> Entries = {};
  std::set<size_t> UsedLines = {};
};

class LaunchTuner {
public:
  /// `Emit` gives a launch's code. The launches that `tuned` gives live as long as this does.
  LaunchTuner(Tuning &T, const TargetInfo &Target, std::vector<KernelReport> &Reports,
              std::function<EmittedKernel(const SharedLaunch &)> Emit)
      : T(T), Target(Target), Reports(Reports), Emit(std::move(Emit)) {}

  std::vector<SharedLaunch> tuned(llvm::ArrayRef<SharedLaunch> Launches);

private:
  /// Kernels that lie side by side in all their launches, or most often just one.
  struct Unit {
    std::vector<const PlannedKernel *> Kernels;
    std::vector<SharedLaunch> Launches;
    /// Guards that all its launches have besides their own.
    Index When;
  };

  struct Replanned {
    Choices Chosen;
    TargetInfo Target;
    std::deque<PlannedKernel> Kernels = {};
    std::vector<SharedLaunch> Launches = {};
  };

  /// Null unless the planners offer each choice, and the kernels can still share their launches.
  const Replanned *replan(const Unit &U, const format::NamedNumbers &Wanted);
  std::vector<const format::TunedKernel *> entriesFor(const KernelKey &Key) const;
  /// These two add the unit's other launches, and give the guards for its default ones, if any run.
  std::optional<Index> addCandidates(const Unit &U, const KernelKey &Key,
                                     std::vector<SharedLaunch> &To);
  std::optional<Index> addEntries(const Unit &U, const KernelKey &Key,
                                  std::vector<SharedLaunch> &To);
  void listCandidates(const Unit &U, const KernelKey &Key);
  std::string codeOf(llvm::ArrayRef<SharedLaunch> Launches) const;
  void report(const Replanned &Plan, const format::TunedKernel &Entry);

  Tuning &T;
  const TargetInfo &Target;
  std::vector<KernelReport> &Reports;
  std::function<EmittedKernel(const SharedLaunch &)> Emit;
  std::deque<Replanned> Plans;
};

} // namespace clinker
