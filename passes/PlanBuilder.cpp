#include "passes/PlanBuilder.h"

#include "compiler/ir/Loop.h"
#include "compiler/schedule/Cost.h"
#include "passes/EqualLaunches.h"
#include "passes/PlanMemory.h"
#include "passes/Report.h"
#include "passes/Tuning.h"

#include "llvm/ADT/MapVector.h"

#include <deque>
#include <fmt/core.h>

namespace clinker {
namespace {

using format::ArgumentKind;

/// The least CL_DEVICE_MAX_PARAMETER_SIZE that a device may have.
constexpr size_t MostArgumentBytes = 1024;

class PlanBuilder {
public:
  explicit PlanBuilder(PlanContext Context) : C(Context), Target(C.Library.Helpers.Target) {
    if (C.Tuned)
      Tuner.emplace(*C.Tuned, Target, Report.Kernels,
                    [this](const SharedLaunch &L) { return codeOf(L); });
  }

  llvm::Expected<PlanReport> run(const Fused &F) {
    Stem = identifierText(F.G.Name);
    HasLoops = !F.Loops.empty();
    Block &Top = Blocks.emplace_back(Block{F});
    for (auto [Number, Input] : llvm::enumerate(F.G.Inputs)) {
      bool IsTensor = Input->get<ParameterKind>() == ParameterKind::tensor;
      Top.Inputs.push_back(bind(
          Input, "in", {IsTensor ? ArgumentKind::input : ArgumentKind::scalar, uint32_t(Number)}));
    }
    CLINKER_TRY(Plan.in_place, planBlock(Top, {ArgumentKind::output, 0}));
    // A variable that is written in part has no buffer but its own.
    for (auto [Number, Out] : llvm::enumerate(F.G.Outputs))
      if (auto Old = llvm::find(F.G.Inputs, F.storageOf(Out.Value)); Old != F.G.Inputs.end())
        Plan.in_place.push_back({uint32_t(Old - F.G.Inputs.begin()), uint32_t(Number)});
    placeScratch();
    for (const std::string &Symbol : C.Entry.symbols)
      Report.AssumedSizes.emplace_back(Symbol, AssumedSize);
    C.Entry.plans.push_back(std::move(Plan));
    return std::move(Report);
  }

private:
  /// The whole graph, or a loop's body.
  struct Block {
    const Fused &F;
    std::vector<const Buffer *> Inputs = {};
    std::vector<PlannedKernel> Kernels = {}; ///< and its loops, which have no stages
    size_t Launched = 0;                     ///< how many of those are in the plan
  };

  const Buffer *bind(const Node *N, llvm::StringRef Role, format::Argument Where) {
    const Buffer *New = Buffers[N] = bufferFor(*N, Role);
    Bound[New] = Where;
    return New;
  }

  const Buffer *bufferOf(const Block &B, const Node *N) {
    N = B.F.storageOf(N);
    const Buffer *&Known = Buffers[N];
    return Known = Known ? Known : bufferFor(*N, N->Kind == Op::Constant ? "const" : "tmp");
  }

  /// Gives the pairs of an input and an output that may share a buffer.
  llvm::Expected<std::vector<format::InPlace>> planBlock(Block &B, format::Argument FirstOutput) {
    std::vector<const Buffer *> Outputs;
    for (auto [Number, Out] : llvm::enumerate(B.F.G.Outputs)) {
      const Node *Storage = B.F.storageOf(Out.Value);
      format::Argument Where{FirstOutput.kind, uint32_t(FirstOutput.index + Number)};
      Outputs.push_back(Storage->Kind == Op::Input ? nullptr : bind(Storage, "out", Where));
    }
    describeKernels(B);
    const HostLoop *NextLoop = B.F.Loops.data();
    std::vector<size_t> Numbers;
    for (PlannedKernel &K : B.Kernels) {
      if (K.Of->Kind == Op::Loop) {
        CLINKER_CHECK(launchKernels(B, &K - B.Kernels.data()));
        CLINKER_CHECK(planLoop(B, K, *NextLoop++));
        ++B.Launched;
      } else {
        planKernel(B, K);
        Numbers.push_back(K.Number);
      }
    }
    CLINKER_CHECK(launchKernels(B, B.Kernels.size()));
    for (auto [Own, Boundaries] : llvm::zip_equal(Numbers, B.F.Boundaries))
      for (const auto &[Other, Reason] : Boundaries)
        Report.Kernels[Own].Boundaries.push_back(
            fmt::format("apart from kernel {}: {}", Numbers[Other] + 1, Reason));
    return planInPlace(B.Kernels, B.Inputs, Outputs);
  }

  /// Lists what each kernel and each loop reads and writes.
  void describeKernels(Block &B) {
    for (const auto &N : B.F.G.Nodes) {
      if (N->Kind == Op::Result)
        B.Kernels.back().Writes.push_back(bufferOf(B, N.get()));
      if (B.F.Overwritten.contains(N.get()))
        Rewritten.insert(bufferOf(B, N.get()));
      if (!N->Body)
        continue;
      PlannedKernel &K = B.Kernels.emplace_back(PlannedKernel{N.get()});
      for (const Node *Operand : N->Operands)
        ++Readers[K.Reads.emplace_back(bufferOf(B, Operand))];
    }
  }

  llvm::Error launchKernels(Block &B, size_t End) {
    auto Run = llvm::MutableArrayRef(B.Kernels).slice(B.Launched, End - B.Launched);
    std::vector<SharedLaunch> Launches = shareLaunches(Run, Target);
    if (Tuner)
      Launches = Tuner->tuned(Launches);
    for (PlannedKernel &K : Run) {
      K.FirstLaunch += ScratchUses.size();
      K.LastLaunch += ScratchUses.size();
    }
    for (const SharedLaunch &L : Launches)
      CLINKER_CHECK(addLaunch(L));
    B.Launched = End;
    return llvm::Error::success();
  }

  llvm::Error planLoop(const Block &Outer, PlannedKernel &K, const HostLoop &Own) {
    const Fused &Body = *Own.Body;
    auto Number = uint32_t(Plan.loops.size()), First = uint32_t(Plan.carried.size());
    uint32_t Count = carriedCount(*K.Of);
    Plan.carried.resize(First + Count);
    Plan.loops.emplace_back();
    Report.Loops.push_back(
        {K.Of->Loc, Own.Reason, conditionOf(*K.Of).has_value(), Report.Kernels.size()});
    format::Loop L{.launches = {uint32_t(Plan.launches.size())}, .carried = {First, First + Count}};
    if (std::optional<unsigned> Condition = conditionOf(*K.Of))
      L.condition = First + *Condition;

    Block &Inner = Blocks.emplace_back(Block{Body});
    Inner.Inputs.push_back(bind(Body.G.Inputs[0], "in", {ArgumentKind::round, Number}));
    for (auto [Position, Input] : llvm::enumerate(llvm::drop_begin(Body.G.Inputs)))
      Inner.Inputs.push_back(
          Position < Count ? bind(Input, "in", {ArgumentKind::carried, uint32_t(First + Position)})
                           : Buffers[Input] = K.Reads[Position + 1]);
    K.FirstLaunch = ScratchUses.size();
    ScratchUses.emplace_back();
    CLINKER_TRY(std::vector<format::InPlace> Pairs, planBlock(Inner, {ArgumentKind::next, First}));

    // All that the loop touches lives from its first round to its last.
    K.LastLaunch = ScratchUses.size();
    ScratchUses.emplace_back();
    for (const Buffer *Read : llvm::drop_begin(K.Reads))
      useMemory(Read);
    L.count = countOf(Outer, K.Of->Operands[0]);
    planCarried(K, Body, Pairs, First);
    ScratchUses[K.FirstLaunch] = ScratchUses.back();
    L.launches.end = Plan.launches.size();
    L.inner_end = Plan.loops.size();
    Plan.loops[Number] = std::move(L);
    Report.Loops[Number].EndKernel = Report.Kernels.size();
    return llvm::Error::success();
  }

  format::Count countOf(const Block &B, const Node *Rounds) {
    Affine Form = affineOf(Rounds);
    format::Count Count{C.Sizes.of(Form.Constant), {}};
    for (auto [Value, Factor] : Form.Terms)
      Count.terms.push_back({useMemory(bufferOf(B, Value)), C.Sizes.of(Factor)});
    return Count;
  }

  void planCarried(const PlannedKernel &K, const Fused &Body, llvm::ArrayRef<format::InPlace> Pairs,
                   uint32_t First) {
    for (const Ring &R : planRings(Body, Pairs)) {
      const Buffer *Like = K.Writes[R.Members[0]];
      std::vector<format::Argument> Turns;
      for (unsigned Member : R.Members)
        Turns.push_back(useMemory(K.Writes[Member]));
      if (R.NeedsSpare)
        Turns.push_back(useMemory(Buffer::create("spare", Like->Type, Like->Count)));
      for (auto [Member, Result] : llvm::zip(R.Members, Turns)) {
        format::Carried &Value = Plan.carried[First + Member];
        Value = {useMemory(K.Reads[Member + 1]),
                 Result,
                 C.Sizes.of(Like->Count * int64_t(size_of(Like->Type))),
                 {},
                 Turns};
        if (std::optional<unsigned> Source = Body.sourceOf(Member))
          Value.source = First + *Source;
      }
    }
  }

  /// Notes that the latest step touches the buffer. The number of a scratch buffer is its place
  /// among `Tenants`, until `placeScratch` makes it a slot's.
  format::Argument useMemory(const Buffer *B) {
    if (B->Data.view.data())
      return {ArgumentKind::constant, constantNumber(B->Data)};
    if (Bound.contains(B))
      return Bound[B];
    if (!llvm::is_contained(ScratchUses.back(), B))
      ScratchUses.back().push_back(B);
    Tenants.push_back(B);
    return {ArgumentKind::scratch, uint32_t(Tenants.size() - 1)};
  }

  uint32_t constantNumber(const Bytes &Data) {
    auto [It, IsNew] = C.Pool.ByAddress.try_emplace({Data.view.data(), Data.view.size()});
    if (IsNew) {
      It->second = C.Pool.ByContent.try_emplace(format::hash_of(Data.view), C.Pool.Constants.size())
                       .first->second;
      if (It->second == C.Pool.Constants.size())
        C.Pool.Constants.push_back(Data);
    }
    return It->second;
  }

  void planKernel(const Block &B, PlannedKernel &Own) {
    const Graph &Body = *Own.Of->Body;
    llvm::SmallVector<Root> Roots;
    for (auto [Out, Written] : llvm::zip_equal(Body.Outputs, Own.Writes))
      Roots.push_back({Out.Value, Written});
    for (const Output &Out : B.F.G.Outputs)
      if (Out.Value->Kind == Op::Result && Out.Value->Operands[0] == Own.Of)
        if (const Node *Old = replacedBy(B.F.G, Out))
          Own.Replaces.push_back(bufferOf(B, Old));
    for (const Node *Effect : Body.Effects)
      Roots.push_back({Effect, nullptr});
    llvm::stable_sort(Roots,
                      [](const Root &A, const Root &B) { return A.Value->Id < B.Value->Id; });
    Own.Nests = llvm::cantFail(lowerGroup(
        Roots, [&](const Node *N) { return N->Kind == Op::Input ? Own.Reads[N->Id] : nullptr; }));

    Own.Name = Stem.empty() ? "graph" : Stem;
    if (std::string Value = identifierText(Roots.back().Value->Name); !Value.empty())
      Own.Name += "_" + Value;
    Own.Stages = planGroup(Own.Nests, Target);
    Own.Number = Report.Kernels.size();
    Report.Kernels.push_back(reportOf(Own));
    if (C.ForProfile)
      Plan.work.push_back(profiledWork(Own, Report.Kernels.back(), C.Sizes));
  }

  /// The intermediate values that only one chain of the launch touches.
  std::vector<const Buffer *> valuesWithin(const SharedLaunch &L) const {
    std::vector<const Buffer *> Found;
    for (const std::vector<Step> &Chain : L.Chains) {
      llvm::MapVector<const Buffer *, unsigned> Unread;
      for (auto [K, S] : Chain) {
        if (K->Stages.size() > 1 || K->Compact.size() > 1)
          continue;
        for (const Buffer *Read : K->Reads)
          if (Unread.contains(Read) && --Unread[Read] == 0)
            Found.push_back(Read);
        for (const Buffer *Written : K->Writes)
          if (!Bound.contains(Written) && !Rewritten.contains(Written) && Written->Count.constant())
            Unread[Written] = Readers.lookup(Written);
      }
    }
    return Found;
  }

  EmittedKernel emit(const Stage &S) {
    Evaluator E({C.Library.Helpers, C.Entry.faults}, S.GroupSize, S.WideIndices);
    S.Emit(E, E.group(S.Groups));
    return E.finish();
  }

  EmittedKernel codeOf(const SharedLaunch &Shared) {
    std::vector<const Buffer *> OnChip = valuesWithin(Shared);
    return Equal.emitted(Shared, OnChip, [&] {
      EmittedKernel Code = emit(Shared.combined(OnChip));
      return OnChip.empty() || Code.LocalBytes <= Target.LocalBytes ? Code
                                                                    : emit(Shared.combined({}));
    });
  }

  llvm::Error addLaunch(const SharedLaunch &Shared) {
    Stage S = Shared.combined({});
    EmittedKernel Emitted = codeOf(Shared);
    format::Launch L{.kernel = kernelNumber(Emitted, S, Shared.Chains.back().back().Kernel->Name),
                     .when = C.Sizes.allHold(S.When),
                     .groups = {C.Sizes.of(S.Groups), C.Sizes.of(1), C.Sizes.of(1)},
                     .group_size = {S.GroupSize, 1, 1}};
    size_t Bytes = 0;
    ScratchUses.emplace_back();
    for (KernelParameter &P : Emitted.Parameters) {
      Bytes += P.K == KernelParameter::Memory || P.K == KernelParameter::Faults || P.Wide ? 8 : 4;
      // A launch that stands in for all others shares no scratch with them, unless a loop follows.
      if (P.Of && Shared.isWholeGraph() && !HasLoops && !P.Of->Data.view.data() &&
          !Bound.contains(P.Of))
        P.Of = onlyWhere(Shared.Small, P.Of->Name, P.Of->Type, P.Of->Count);
      L.arguments.push_back(argumentOf(P));
    }
    if (Bytes > MostArgumentBytes)
      return errorAt(Shared.first().Kernel->Of->Loc,
                     "this needs too many different run-time sizes for one kernel; "
                     "fix some of them with -D");
    Report.Launches += isExpected(S);
    for (const std::vector<Step> &Chain : Shared.Chains)
      for (const Step &Each : Chain) {
        size_t Number = Each.Kernel->Number;
        if (Report.Kernels[Number].Name.empty() && isExpected(S))
          Report.Kernels[Number].Name = C.Library.Kernels[L.kernel].name;
        if (C.ForProfile)
          Plan.work[Number].launches.push_back(Plan.launches.size());
      }
    Plan.launches.push_back(std::move(L));
    return llvm::Error::success();
  }

  format::Argument argumentOf(const KernelParameter &P) {
    ArgumentKind Size = P.Wide ? ArgumentKind::size64 : ArgumentKind::size32;
    switch (P.K) {
    case KernelParameter::Memory:
      return useMemory(P.Of);
    case KernelParameter::Faults:
      return {ArgumentKind::faults};
    case KernelParameter::Size:
      return {Size, C.Sizes.of(P.Value)};
    case KernelParameter::Multiplier:
      return {Size, C.Sizes.step(format::SizeOp::divide_multiplier, C.Sizes.of(P.Value),
                                 P.Wide ? 64 : 32)};
    case KernelParameter::Shift:
      return {Size, C.Sizes.step(format::SizeOp::divide_shift, C.Sizes.of(P.Value))};
    }
    llvm_unreachable("every parameter has an argument");
  }

  uint32_t kernelNumber(const EmittedKernel &Emitted, const Stage &S, const std::string &Own) {
    KernelLibrary &Library = C.Library;
    auto [It, IsNew] =
        Library.ByText.try_emplace(Emitted.Attributes + Emitted.Definition, Library.Kernels.size());
    if (IsNew) {
      std::string Name = fmt::format("{}_k{}", Own, Library.NameCounts[Own]++);
      std::string Text = fmt::format("// {}{}\nkernel {}\nvoid {}{}", S.Description,
                                     S.WideIndices ? ", 64-bit indices" : "", Emitted.Attributes,
                                     Name, Emitted.Definition);
      Library.Kernels.push_back(
          {Name, Text, {Emitted.Helpers.begin(), Emitted.Helpers.end()}, Emitted.NeedsF64});
    }
    return It->second;
  }

  void placeScratch() {
    ScratchPlan Scratch = planScratch(ScratchUses);
    auto Place = [&](format::Argument &A) {
      if (A.kind == ArgumentKind::scratch)
        A.index = Scratch.SlotOf[Tenants[A.index]];
    };
    for (format::Launch &L : Plan.launches)
      llvm::for_each(L.arguments, Place);
    for (format::Loop &L : Plan.loops)
      for (format::CountTerm &Part : L.count.terms)
        Place(Part.value);
    for (format::Carried &Value : Plan.carried) {
      Place(Value.initial);
      Place(Value.result);
      llvm::for_each(Value.ring, Place);
    }
    for (const Index &Sizes : Scratch.Slots) {
      Plan.scratch.push_back(C.Sizes.largest(Sizes));
      Report.ScratchBytes += estimated(*std::ranges::max_element(Sizes, {}, estimated));
    }
  }

  PlanContext C;
  const TargetInfo &Target;
  std::string Stem; ///< of the kernels' names
  bool HasLoops = false;
  format::Plan Plan;
  PlanReport Report;
  std::deque<Block> Blocks;
  EqualLaunches Equal;
  std::optional<LaunchTuner> Tuner;
  llvm::DenseMap<const Node *, const Buffer *> Buffers;
  llvm::DenseMap<const Buffer *, format::Argument> Bound; ///< inputs and outputs
  llvm::DenseSet<const Buffer *> Rewritten; ///< those that hold one value after another
  llvm::DenseMap<const Buffer *, unsigned> Readers;
  /// By step: each launch is one, and so is each end of a loop.
  std::vector<std::vector<const Buffer *>> ScratchUses;
  std::vector<const Buffer *> Tenants;
};

} // namespace

llvm::Expected<PlanReport> buildPlan(const Fused &F, PlanContext Context) {
  return PlanBuilder(Context).run(F);
}

} // namespace clinker
