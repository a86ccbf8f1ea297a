// `clinker run --check`. One unfused run gives every named value. To store those in the optimized
// run would change what is optimized, so that run is instead cut short at one value after another,
// by bisection, until the first that differs is found.

#include "tools/clinker/Commands.h"
#include "tools/clinker/Trace.h"

#include "compiler/check/Check.h"
#include "runtime/format/tensors/difference.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"

#include <fmt/format.h>

namespace clinker {
namespace {

using format::HostTensor;
using Results = std::vector<HostTensor>;

struct NamedValue {
  Output Out;
  Location Loc;
  bool IsResult = false; ///< or a variable's new value
};

/// Takes all of the graph's outputs from it, in the order in which they are computed.
std::vector<NamedValue> takeValues(Graph &G) {
  std::vector<NamedValue> Values;
  llvm::ArrayRef<Output> Traced = tracesOf(G);
  for (const Output &Out : G.Outputs) {
    bool IsResult = &Out < Traced.begin() || &Out >= Traced.end();
    Values.push_back({Out, IsResult ? Out.Value->Loc : G.Traces[&Out - Traced.begin()], IsResult});
  }
  llvm::stable_sort(Values, [](const NamedValue &A, const NamedValue &B) {
    return A.Out.Value->Id < B.Out.Value->Id;
  });
  G.Outputs.clear();
  G.StateOutputs.clear();
  G.Traces.clear();
  return Values;
}

void give(Graph &G, const NamedValue &V) {
  G.Outputs.push_back({V.Out.Name, V.IsResult ? V.Out.Value : observed(G, V.Out.Value)});
}

/// Ends the graph after `Count` values, with those that the rest of it would go on from. Past the
/// last value it is the graph as it is always compiled.
void cut(Graph &G, size_t Count) {
  std::vector<NamedValue> Values = takeValues(G);
  std::vector<bool> IsWanted(G.Nodes.size());
  if (Count <= Values.size()) {
    Values.resize(Count);
    const Node *Last = Values.back().Out.Value;
    IsWanted[Last->Id] = true;
    for (const auto &Later : llvm::drop_begin(G.Nodes, Last->Id + 1))
      for (const Node *Operand : Later->Operands)
        IsWanted[Operand->Id] = true;
    G.Effects.clear();
  }
  for (const NamedValue &V : Values)
    if (V.IsResult || IsWanted[V.Out.Value->Id])
      give(G, V);
}

const HostTensor *find(const Results &All, const std::string &Name) {
  auto Found = std::ranges::find(All, Name, &HostTensor::name);
  return Found == All.end() ? nullptr : &*Found;
}

size_t countOf(const HostTensor &T) { return T.data.view.size() / size_of(T.dtype); }
Scalar elementOf(const HostTensor &T, size_t Position) {
  return Scalar::load(T.dtype, &T.data.view[Position * size_of(T.dtype)]);
}

std::string indexText(size_t Position, llvm::ArrayRef<int64_t> Sizes) {
  std::vector<int64_t> At(Sizes.size());
  for (auto [Coordinate, Size] : llvm::reverse(llvm::zip_equal(At, Sizes))) {
    Coordinate = int64_t(Position) % Size;
    Position /= Size;
  }
  return fmt::format("[{}]", fmt::join(At, ", "));
}

/// How a value differs from the unfused run's; empty if it does not.
std::string differenceOf(const HostTensor &Fast, const HostTensor &Plain, double Tolerance) {
  auto [Count, First] = format::difference_of(Fast, Plain, Tolerance);
  if (Count == 0)
    return "";
  return fmt::format("in {} of {} elements; at {} it is {} optimized and {} unfused", Count,
                     countOf(Plain), indexText(First, Plain.shape), elementOf(Fast, First).str(),
                     elementOf(Plain, First).str());
}

class Comparison {
public:
  explicit Comparison(const Request &R) : R(R) {}

  llvm::Error run() {
    CLINKER_CHECK(runUnfused());
    size_t Agrees = 0, Differs = Values.size() + 1;
    CLINKER_TRY(Difference Whole, firstDifference(Differs));
    if (!Whole) {
      llvm::errs() << fmt::format("the optimized and the unfused run agree to within {}\n",
                                  Tolerance);
      return llvm::Error::success();
    }
    Diagnostic::Remark First = *Whole;
    while (Agrees + 1 < Differs) {
      size_t Middle = (Agrees + Differs) / 2;
      CLINKER_TRY(Difference Found, firstDifference(Middle));
      (Found ? Differs : Agrees) = Middle;
      First = Found.value_or(First);
    }
    Diagnostic Failure(First.Loc, First.Message);
    if (First.Loc != Whole->Loc)
      Failure.Notes.push_back({Whole->Loc, "so " + Whole->Message});
    return llvm::make_error<Diagnostic>(std::move(Failure));
  }

private:
  using Difference = std::optional<Diagnostic::Remark>;

  llvm::Expected<Program> tracedProgram() const {
    CLINKER_TRY(FrontendResult Source, readModel(R, /*Traces=*/true));
    const Graph &G = Source.Built.Graphs.front();
    if (G.Name != Source.Built.Graphs.back().Name)
      return errorAt({}, "--check compares one graph; choose it, as in --graph " + G.Name);
    if (Source.Built.Graphs.size() == 1)
      return std::move(Source.Built);
    std::string Example;
    for (const auto &[Name, Type] : G.DTypeArguments)
      Example += fmt::format(" -D {}={}", Name, name_of(Type));
    return errorAt({}, "--check compares one choice of dtypes; make it, as in" + Example);
  }

  /// Runs once, and leaves the file of --state as it is.
  llvm::Expected<Results> resultsOf(Program P, LoweringOptions Options) const {
    CLINKER_TRY(Lowered Model, Options.Optimizes
                                   ? lowerTuned(std::move(P), R, Options, /*Notes=*/false)
                                   : lowerProgram(std::move(P), targetsOf(R), Options));
    CLINKER_CHECK(checkEmittedCode(Model.Module));
    llvm::FileRemover Saved, State;
    Request Once = R;
    Once.Steps = Once.StateFile = "";
    CLINKER_TRY(Once.Output, temporaryFile("safetensors", Saved));
    if (llvm::sys::fs::exists(R.StateFile)) {
      CLINKER_TRY(Once.StateFile, temporaryFile("safetensors", State));
      if (std::error_code Problem = llvm::sys::fs::copy_file(R.StateFile, Once.StateFile))
        return errorAt({}, "cannot copy '" + R.StateFile + "': " + Problem.message());
    }
    CLINKER_CHECK(runModule("run", Model.Module, Once));
    return format::read_tensors(Once.Output, [](const std::string &) { return true; });
  }

  llvm::Error runUnfused() {
    CLINKER_TRY(Program P, tracedProgram());
    Graph &G = P.Graphs.front();
    for (const NamedValue &V : takeValues(G)) {
      give(G, V);
      Values.emplace_back(V.Out.Name, V.Loc);
    }
    for (const auto &N : G.Nodes)
      Tolerance = std::max(Tolerance, format::tolerance_of(N->dtype()));
    Tolerance = R.Tolerance.value_or(Tolerance);
    CLINKER_TRY(Unfused, resultsOf(std::move(P), {.Optimizes = false}));
    return llvm::Error::success();
  }

  llvm::Expected<Difference> firstDifference(size_t Count) const {
    CLINKER_TRY(Program P, tracedProgram());
    cut(P.Graphs.front(), Count);
    CLINKER_TRY(Results Optimized, resultsOf(std::move(P), {}));
    for (const auto &[Name, Loc] : Values)
      if (const HostTensor *Fast = find(Optimized, Name))
        if (std::string How = differenceOf(*Fast, *find(Unfused, Name), Tolerance); !How.empty())
          return Diagnostic::Remark{Loc, fmt::format("'{}' differs {}", Name, How)};
    return std::nullopt;
  }

  const Request &R;
  std::vector<std::pair<std::string, Location>> Values;
  Results Unfused;
  double Tolerance = 0;
};

} // namespace

llvm::Error compareWithUnfused(const Request &R) { return Comparison(R).run(); }

} // namespace clinker
