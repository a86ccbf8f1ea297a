// Planners choose how a nest runs, as launches whose code is emitted later. Where the choice
// depends on run-time sizes they give several sequences of launches, under guards.
#pragma once

#include "compiler/codegen/Evaluator.h"
#include "compiler/schedule/Nest.h"

namespace clinker {

struct Stage {
  std::string Description;
  Expr Groups;
  unsigned GroupSize;
  /// Emits the work of one group.
  std::function<void(Evaluator &, Expr Group)> Emit;
  /// Guards on sizes, under which it is launched.
  Index When = {};
  bool WideIndices = false;
  /// Those of all the stages that were planned with it.
  std::shared_ptr<const std::vector<const Buffer *>> Temporaries = {};

  /// Whether both are the same kind of plan, under the same guards.
  bool launchesLike(const Stage &Other) const {
    return std::tie(Description, When, GroupSize, WideIndices) ==
           std::tie(Other.Description, Other.When, Other.GroupSize, Other.WideIndices);
  }
};

/// Collects stages under the guards that have been chosen so far. Copies share their stages.
class Planner {
public:
  Planner(const TargetInfo &Target, std::vector<Stage> &Stages) : Target(Target), Stages(Stages) {}

  const TargetInfo &Target;
  /// Offer only what is needed to be right: the sizes are rare, and each variant costs text.
  bool GeneralOnly = false;
  bool WideIndices = false;
  /// The work is small, and one group will do all of it.
  bool OneGroup = false;
  /// Start the groups from the last.
  bool Backwards = false;

  /// A planner for the sizes at which all guards hold, unless there are none. This one is left with
  /// the other sizes.
  std::optional<Planner> split(Index Guards);
  /// Likewise, but for a case that is only faster, and so may be passed over.
  std::optional<Planner> option(Index Guards);
  std::optional<Planner> optionMultiples(llvm::ArrayRef<Expr> Sizes, int64_t Factor,
                                         Index Guards = {});
  /// Whether the splits have taken all sizes.
  bool done() const { return Done; }

  void add(Stage S) const;
  /// A buffer for the stages to pass values in, which is empty where they are not launched.
  const Buffer *temporary(llvm::StringRef Name, DType Type, Expr Count) const;
  /// The guards that all temporaries fit 32-bit indices. A padded copy can outgrow every operand.
  const Index &temporariesFit() const { return *TemporariesFit; }

private:
  std::vector<Stage> &Stages;
  std::shared_ptr<std::vector<const Buffer *>> Temporaries =
      std::make_shared<std::vector<const Buffer *>>();
  std::shared_ptr<Index> TemporariesFit = std::make_shared<Index>();
  Index When;
  llvm::SmallVector<std::pair<Expr, int64_t>> Multiples;
  bool Done = false;
};

std::vector<Stage> planGroup(const Group &G, const TargetInfo &Target);
/// The fewest stages that are right for all sizes that are small.
std::vector<Stage> planCompactly(Group G, const TargetInfo &Target, bool OneGroup);
/// A buffer that is empty unless the guards hold.
const Buffer *onlyWhere(llvm::ArrayRef<Expr> Guards, llvm::StringRef Name, DType Type, Expr Count);
/// 0 where all guards hold, and more elsewhere.
Expr shortfallOf(llvm::ArrayRef<Expr> Guards);
/// Whether a group's output may overwrite one of its inputs.
bool mayOverwrite(const Group &G, const Buffer *Input, const Buffer *Output);

void planPointwise(Planner P, Nest N);
/// Plans the sizes at which a tiled transpose pays, and leaves the others to `P`.
void planTranspose(Planner &P, const Nest &N);
void planRows(Planner P, const Nest &N, bool MaySplit = true);
/// Runs each level of reductions as a launch over parts of rows, and one that combines the parts.
/// `Make` gives the first from its stores and the variable for a part. With `PartsOutside`, the
/// results of neighbouring rows lie side by side.
void planInParts(const Planner &P, Nest N, Expr Parts, bool PartsOutside,
                 llvm::function_ref<Stage(std::vector<Store>, Expr Part)> Make);
void planRowsAndColumns(Planner P, const Nest &Main, const Nest &Across);
void planRounds(Planner P, const Nest &N, const Rounds &R);
void planScans(Planner P, Nest N);
/// Plans the sizes at which a team holds a row with scans, and leaves the others to `P`.
void planResidentScans(Planner &P, const Nest &N);
void planSort(Planner P, const Nest &Results, const Sorting &S);
void planScatter(Planner P, const Nest &Base, const Scattering &S);

/// The lanes of 16 bytes of the widest element that is accessed in a run along the axis.
unsigned lanesFor(const TargetInfo &Target, llvm::ArrayRef<const Term *> Accesses, Expr Axis);
/// Likewise for all that the stores access, and enough to use each word that a random draw gives.
unsigned lanesFor(const TargetInfo &Target, const std::vector<Store> &Stores, Expr Axis);
/// The point of a grid that a flat number stands for, with a name for each coordinate.
Index namedPoint(Evaluator &E, Expr Flat, const Shape &Sizes);
/// The least power of two that is at least `Count`, up to `Most`.
Expr powerOfTwoFor(Expr Count, int64_t Most);
/// A stage in which each work-item does one of `Units`, or on a CPU a run of them: enough, at
/// `Elements` each, to be worth a work-group.
Stage stageOfUnits(const TargetInfo &Target, std::string Description, Expr Units, Expr Elements,
                   std::function<void(Evaluator &, Expr Unit)> Emit);

} // namespace clinker
