#include "passes/Lowering.h"

#include "passes/Passes.h"
#include "passes/PlanBuilder.h"

namespace clinker {

static format::Parameter parameterOf(const std::string &Name, const Node &N, ParameterKind Kind,
                                     SizeProgram &Sizes) {
  format::Parameter P{Name, Kind, N.dtype(), {}, N.Type.str()};
  for (Expr Size : N.shape())
    P.shape.push_back(Sizes.of(Size));
  if (Kind == ParameterKind::scalar)
    P.declared = name_of(N.dtype());
  if (Kind == ParameterKind::size) {
    P.declared = "size";
    Sizes.of(Expr::symbol(Name));
  }
  return P;
}

static void describe(const Graph &G, format::Entry &Entry, SizeProgram &Sizes) {
  Entry.graph = G.Name;
  Entry.dtype_arguments = G.DTypeArguments;
  for (const Node *Input : G.Inputs)
    Entry.inputs.push_back(parameterOf(Input->Name, *Input, Input->get<ParameterKind>(), Sizes));
  for (const Output &Out : G.Outputs)
    Entry.outputs.push_back(parameterOf(Out.Name, *Out.Value, ParameterKind::tensor, Sizes));
  for (const Requirement &R : G.Requirements) {
    format::Requirement Checked{Sizes.of(R.Condition), R.Loc.brief() + ": " + R.Message, {}};
    for (Expr Value : R.Values)
      Checked.values.push_back(Sizes.of(Value));
    Entry.requirements.push_back(std::move(Checked));
  }
}

llvm::Expected<Lowered> lowerProgram(Program P, llvm::ArrayRef<format::Target> Targets) {
  Lowered Result{{.name = P.Name}, {}};
  std::vector<KernelLibrary> Libraries;
  for (format::Target Id : Targets)
    Libraries.emplace_back(infoOf(Id));
  ConstantPool Pool;
  for (Graph &G : P.Graphs) {
    optimize(G);
    format::Entry &Entry = Result.Module.entries.emplace_back();
    SizeProgram Sizes(Entry);
    describe(G, Entry, Sizes);
    std::vector<PlanReport> &Reports = Result.Reports.emplace_back();
    for (KernelLibrary &Library : Libraries) {
      CLINKER_TRY(Reports.emplace_back(),
                  buildPlan(fuse(G, Library.Helpers.Target), {Entry, Sizes, Library, Pool}));
    }
  }
  for (KernelLibrary &Library : Libraries)
    Result.Module.code.push_back({Library.Helpers.Target.Id, HelperLibrary::prelude(),
                                  std::move(Library.Helpers.Texts), std::move(Library.Kernels)});
  Result.Module.constants = std::move(Pool.Constants);
  return Result;
}

} // namespace clinker
