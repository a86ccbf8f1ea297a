#include "passes/PlanBuilder.h"

#include "compiler/schedule/Cost.h"
#include "passes/EqualLaunches.h"
#include "passes/PlanMemory.h"
#include "passes/Report.h"

#include "llvm/ADT/MapVector.h"

#include <fmt/core.h>

namespace clinker {
namespace {

using format::ArgumentKind;

/// The least CL_DEVICE_MAX_PARAMETER_SIZE that a device may have.
constexpr size_t MostArgumentBytes = 1024;

class PlanBuilder {
public:
  PlanBuilder(const Fused &F, PlanContext Context)
      : F(F), C(Context), Target(C.Library.Helpers.Target) {}

  llvm::Expected<PlanReport> run() {
    std::vector<const Buffer *> Inputs, Outputs;
    for (const Node *Input : F.G.Inputs)
      Inputs.push_back(
          bind(Input, "in",
               {Input->get<ParameterKind>() == ParameterKind::tensor ? ArgumentKind::input
                                                                     : ArgumentKind::scalar,
                uint32_t(Inputs.size())}));
    for (const Output &Out : F.G.Outputs)
      Outputs.push_back(bind(Out.Value, "out", {ArgumentKind::output, uint32_t(Outputs.size())}));
    for (const auto &N : F.G.Nodes)
      if (N->Kind == Op::Result)
        Results[N->Operands[0]].push_back(N.get());
    for (const auto &N : F.G.Nodes)
      if (N->Kind == Op::Kernel)
        planKernel(*N);
    for (const SharedLaunch &L : shareLaunches(Kernels, Target))
      CLINKER_CHECK(addLaunch(L));

    Plan.in_place = planInPlace(Kernels, Inputs, Outputs);
    placeScratch();
    for (const std::string &Symbol : C.Entry.symbols)
      Report.AssumedSizes.emplace_back(Symbol, AssumedSize);
    C.Entry.plans.push_back(std::move(Plan));
    return std::move(Report);
  }

private:
  const Buffer *bind(const Node *N, llvm::StringRef Role, format::Argument Where) {
    const Buffer *New = Buffers[N] = bufferFor(*N, Role);
    Bound[New] = Where;
    return New;
  }

  const Buffer *bufferOf(const Node *N) {
    const Buffer *&Known = Buffers[N];
    return Known = Known ? Known : bufferFor(*N, N->Kind == Op::Constant ? "const" : "tmp");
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

  void planKernel(const Node &Kernel) {
    const Graph &Body = *Kernel.Body;
    PlannedKernel &Own = Kernels.emplace_back(PlannedKernel{&Kernel});
    llvm::SmallVector<Root> Roots;
    for (const Node *Operand : Kernel.Operands)
      Own.Reads.push_back(bufferOf(Operand));
    for (const Node *Result : Results[&Kernel]) {
      Own.Writes.push_back(bufferOf(Result));
      Roots.push_back({Body.Outputs[Result->get<unsigned>()].Value, Own.Writes.back()});
    }
    for (const Output &Out : F.G.Outputs)
      if (const Node *Old = Out.Value->Operands[0] == &Kernel ? replacedBy(F.G, Out) : nullptr)
        Own.Replaces.push_back(bufferOf(Old));
    for (const Node *Effect : Body.Effects)
      Roots.push_back({Effect, nullptr});
    llvm::stable_sort(Roots,
                      [](const Root &A, const Root &B) { return A.Value->Id < B.Value->Id; });
    Own.Nests = llvm::cantFail(lowerGroup(
        Roots, [&](const Node *N) { return N->Kind == Op::Input ? Own.Reads[N->Id] : nullptr; }));

    for (const Buffer *Read : Own.Reads)
      ++Readers[Read];

    std::string Name = identifierText(F.G.Name);
    Own.Name = Name.empty() ? "graph" : Name;
    if (std::string Value = identifierText(Roots.back().Value->Name); !Value.empty())
      Own.Name += "_" + Value;
    Own.Stages = planGroup(Own.Nests, Target);
    Report.Kernels.push_back(reportOf(Own));
    Report.Kernels.back().Boundaries = F.Boundaries[Kernels.size() - 1];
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
          if (!Bound.contains(Written) && Written->Count.constant())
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

  llvm::Error addLaunch(const SharedLaunch &Shared) {
    std::vector<const Buffer *> OnChip = valuesWithin(Shared);
    Stage S = Shared.combined(OnChip);
    EmittedKernel Emitted = Equal.emitted(Shared, OnChip, [&] {
      EmittedKernel Code = emit(S);
      return OnChip.empty() || Code.LocalBytes <= Target.LocalBytes ? Code
                                                                    : emit(Shared.combined({}));
    });
    format::Launch L{.kernel = kernelNumber(Emitted, S, Shared.Chains.back().back().Kernel->Name),
                     .when = C.Sizes.allHold(S.When),
                     .groups = {C.Sizes.of(S.Groups), C.Sizes.of(1), C.Sizes.of(1)},
                     .group_size = {S.GroupSize, 1, 1}};
    size_t Bytes = 0;
    std::vector<const Buffer *> &Scratch = ScratchUses.emplace_back();
    for (const KernelParameter &P : Emitted.Parameters) {
      Bytes += P.K == KernelParameter::Memory || P.K == KernelParameter::Faults || P.Wide ? 8 : 4;
      L.arguments.push_back(argumentOf(P));
      if (L.arguments.back().kind == ArgumentKind::scratch)
        Scratch.push_back(Shared.Small.empty()
                              ? P.Of
                              : onlyWhere(Shared.Small, P.Of->Name, P.Of->Type, P.Of->Count));
    }
    if (Bytes > MostArgumentBytes)
      return errorAt(Shared.first().Kernel->Of->Loc,
                     "this needs too many different run-time sizes for one kernel; "
                     "fix some of them with -D");
    Report.Launches += isExpected(S);
    for (const std::vector<Step> &Chain : Shared.Chains)
      for (const Step &Each : Chain)
        if (std::string &Name = Report.Kernels[Each.Kernel - Kernels.data()].Name;
            Name.empty() && isExpected(S))
          Name = C.Library.Kernels[L.kernel].name;
    if (C.ForProfile)
      for (const std::vector<Step> &Chain : Shared.Chains)
        for (const Step &Each : Chain)
          Plan.work[Each.Kernel - Kernels.data()].launches.push_back(Plan.launches.size());
    Plan.launches.push_back(std::move(L));
    return llvm::Error::success();
  }

  format::Argument argumentOf(const KernelParameter &P) {
    ArgumentKind Size = P.Wide ? ArgumentKind::size64 : ArgumentKind::size32;
    switch (P.K) {
    case KernelParameter::Memory:
      if (P.Of->Data.view.data())
        return {ArgumentKind::constant, constantNumber(P.Of->Data)};
      return Bound.contains(P.Of) ? Bound[P.Of] : format::Argument{ArgumentKind::scratch};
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

  uint32_t kernelNumber(const EmittedKernel &Emitted, const Stage &S, const std::string &Stem) {
    KernelLibrary &Library = C.Library;
    auto [It, IsNew] =
        Library.ByText.try_emplace(Emitted.Attributes + Emitted.Definition, Library.Kernels.size());
    if (IsNew) {
      std::string Name = fmt::format("{}_k{}", Stem, Library.NameCounts[Stem]++);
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
    for (auto [L, Uses] : llvm::zip_equal(Plan.launches, ScratchUses)) {
      auto Next = Uses.begin();
      for (format::Argument &A : L.arguments)
        if (A.kind == ArgumentKind::scratch)
          A.index = Scratch.SlotOf[*Next++];
    }
    for (const Index &Tenants : Scratch.Slots) {
      Plan.scratch.push_back(C.Sizes.largest(Tenants));
      Report.ScratchBytes += estimated(*std::ranges::max_element(Tenants, {}, estimated));
    }
  }

  const Fused &F;
  PlanContext C;
  const TargetInfo &Target;
  format::Plan Plan;
  PlanReport Report;
  EqualLaunches Equal;
  llvm::DenseMap<const Node *, const Buffer *> Buffers;
  llvm::DenseMap<const Buffer *, format::Argument> Bound; ///< inputs and outputs
  llvm::DenseMap<const Node *, llvm::SmallVector<const Node *>> Results;
  llvm::DenseMap<const Buffer *, unsigned> Readers;
  std::vector<PlannedKernel> Kernels;
  std::vector<std::vector<const Buffer *>> ScratchUses;
};

} // namespace

llvm::Expected<PlanReport> buildPlan(const Fused &F, PlanContext Context) {
  return PlanBuilder(F, Context).run();
}

} // namespace clinker
