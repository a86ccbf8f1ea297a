#include "passes/Lowering.h"

#include "passes/Passes.h"
#include "passes/PlanBuilder.h"

namespace clinker {

static format::Parameter parameterOf(const std::string &Name, const TensorType &Type,
                                     ParameterKind Kind, SizeProgram &Sizes) {
  format::Parameter P{Name, Kind, Type.Element, {}, Type.str()};
  for (Expr Size : Type.Sizes)
    P.shape.push_back(Sizes.of(Size));
  if (Kind == ParameterKind::scalar)
    P.declared = name_of(Type.Element);
  if (Kind == ParameterKind::size) {
    P.declared = "size";
    Sizes.of(Expr::symbol(Name));
  }
  return P;
}

static void describe(const Graph &G, format::Entry &Entry, SizeProgram &Sizes) {
  Entry.graph = G.Name;
  Entry.dtype_arguments = G.DTypeArguments;
  Entry.state_inputs = G.StateInputs;
  Entry.state_outputs = G.StateOutputs;
  llvm::append_range(Entry.traces, llvm::map_range(G.Traces, std::mem_fn(&Location::brief)));
  for (const Node *Input : G.Inputs)
    Entry.inputs.push_back(
        parameterOf(Input->Name, Input->Type, Input->get<ParameterKind>(), Sizes));
  for (const Output &Out : G.Outputs)
    Entry.outputs.push_back(parameterOf(Out.Name, Out.Value->Type, ParameterKind::tensor, Sizes));
  for (const Requirement &R : G.Requirements) {
    format::Requirement Checked{Sizes.of(R.Condition), R.Loc.brief() + ": " + R.Message, {}};
    for (Expr Value : R.Values)
      Checked.values.push_back(Sizes.of(Value));
    Entry.requirements.push_back(std::move(Checked));
  }
}

static llvm::Expected<std::vector<PlanReport>>
lowerGraph(Graph &G, format::Entry &Entry, SizeProgram &Sizes,
           llvm::MutableArrayRef<KernelLibrary> Libraries, ConstantPool &Pool,
           LoweringOptions Options) {
  (Options.Optimizes ? optimize : legalize)(G);
  describe(G, Entry, Sizes);
  std::vector<PlanReport> Reports;
  for (KernelLibrary &Library : Libraries) {
    auto F = std::make_shared<Fused>(fuse(G, Library.Helpers.Target, Options.Optimizes));
    CLINKER_TRY(Reports.emplace_back(),
                buildPlan(*F, {Entry, Sizes, Library, Pool, Options.ForProfile, Options.Tuned}));
    Reports.back().Fused = {F, &F->G};
  }
  return Reports;
}

llvm::Expected<Lowered> lowerProgram(Program P, llvm::ArrayRef<format::Target> Targets,
                                     LoweringOptions Options) {
  Lowered Result{{.name = P.Name}, {}};
  std::vector<KernelLibrary> Libraries;
  for (format::Target Id : Targets)
    Libraries.emplace_back(infoOf(Id));
  ConstantPool Pool;
  for (Graph &G : P.Graphs) {
    format::Entry &Entry = Result.Module.entries.emplace_back();
    SizeProgram Sizes(Entry);
    CLINKER_TRY(Result.Reports.emplace_back(),
                lowerGraph(G, Entry, Sizes, Libraries, Pool, Options));
  }
  if (P.State) {
    format::State &State = Result.Module.state.emplace(format::State{P.State->Sizes});
    SizeProgram Sizes(State.initializer);
    for (const auto &[Name, Type] : P.State->Variables)
      State.variables.push_back(parameterOf(Name, Type, ParameterKind::tensor, Sizes));
    CLINKER_CHECK(lowerGraph(P.State->Initializer, State.initializer, Sizes, Libraries, Pool, {})
                      .takeError());
  }
  for (KernelLibrary &Library : Libraries)
    Result.Module.code.push_back({Library.Helpers.Target.Id, HelperLibrary::prelude(),
                                  std::move(Library.Helpers.Texts), std::move(Library.Kernels)});
  Result.Module.constants = std::move(Pool.Constants);
  return Result;
}

} // namespace clinker
