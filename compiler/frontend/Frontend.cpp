// Chooses the graphs to build and the dtypes to build them at, from the file and the options.

#include "compiler/frontend/Frontend.h"

#include "compiler/frontend/Evaluator.h"
#include "compiler/frontend/Limits.h"
#include "compiler/ir/KnownElements.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"

namespace clinker {
namespace {

using namespace frontend;
using DTypeArguments = decltype(Graph::DTypeArguments);

struct Definitions {
  FixedSizes Sizes;
  llvm::StringMap<DType> DTypes;
};

llvm::Error define(Definitions &Defined, llvm::ArrayRef<const Function *> Graphs,
                   llvm::ArrayRef<VariableSyntax> Variables, llvm::StringRef Name,
                   llvm::StringRef Text) {
  std::vector<llvm::StringRef> Names = sizeNames(Variables), DTypeNames;
  for (const Function *Graph : Graphs) {
    llvm::append_range(Names, llvm::make_first_range(sizeNames(*Graph)));
    for (const DTypeParameter &Generic : Graph->DTypes)
      DTypeNames.push_back(unquoted(Generic.Name));
  }
  llvm::transform(Names, Names.begin(), unquoted);
  bool IsSize = llvm::is_contained(Names, Name), IsDType = llvm::is_contained(DTypeNames, Name);
  if (std::optional<DType> Type = dtype_named(Text); Type && IsDType) {
    Defined.DTypes[Name] = *Type;
    return llvm::Error::success();
  }
  if (int64_t Size = 0; IsSize && !Text.getAsInteger(10, Size) && Size >= 0) {
    Defined.Sizes[Name] = Size;
    return llvm::Error::success();
  }
  llvm::append_range(Names, DTypeNames);
  std::string Reason =
      "no graph has a size or a dtype parameter of that name" + suggestion(Name, Names);
  if (IsSize || IsDType)
    Reason = IsSize ? "a size is a whole number, 0 or more" : "expected a dtype such as f32";
  return errorAt({}, fillIn("-D {}={}: {}", {Name, Text, Reason}));
}

llvm::Expected<std::vector<DTypeArguments>> dtypeChoices(const Function &Entry,
                                                         const Definitions &Defined) {
  std::vector<DTypeArguments> All(1);
  for (const DTypeParameter &Generic : Entry.DTypes) {
    llvm::StringRef Name = unquoted(Generic.Name);
    llvm::ArrayRef<DType> Choices = Generic.Choices;
    if (auto Fixed = Defined.DTypes.find(Name); Fixed != Defined.DTypes.end()) {
      if (!llvm::is_contained(Choices, Fixed->second))
        return errorAt(Generic.Loc, fillIn("-D {}={} is not among this parameter's dtypes",
                                           {Name, Fixed->second}));
      Choices = Fixed->second;
    }
    for (const DTypeArguments &Earlier : std::exchange(All, {}))
      for (DType Choice : Choices)
        All.emplace_back(Earlier).emplace_back(Name, Choice);
    if (All.size() > limits::DTypeChoices)
      return errorAt(Generic.Loc,
                     fillIn("a graph has at most {} choices of dtypes; fix some with -D",
                            {limits::DTypeChoices}));
  }
  return All;
}

llvm::Error keepNamed(std::vector<const Function *> &Graphs, llvm::StringRef Name,
                      llvm::StringRef Path) {
  std::vector<llvm::StringRef> Names;
  for (const Function *Graph : Graphs)
    Names.push_back(unquoted(Graph->Name));
  llvm::erase_if(Graphs, [&](const Function *Graph) { return unquoted(Graph->Name) != Name; });
  if (!Graphs.empty())
    return llvm::Error::success();
  return errorAt({},
                 fillIn("{} has no graph '{}'; it has {}", {Path, Name, llvm::join(Names, ", ")}));
}

/// What the graphs of one program are built with.
struct Workshop {
  Definitions Defined;
  Loader &Files;
  bool Traces;
  ModelState State = {};
};

llvm::Expected<std::vector<Graph>> buildGraphs(llvm::ArrayRef<const Function *> Entries,
                                               Workshop &W, Report Errors) {
  std::vector<Graph> Built;
  for (const Function *Entry : Entries) {
    CLINKER_TRY(std::vector<DTypeArguments> Choices, dtypeChoices(*Entry, W.Defined));
    size_t EarlierErrors = Errors.size();
    for (DTypeArguments &Choice : Choices) {
      Graph &G =
          Built.emplace_back(Graph{unquoted(Entry->Name).str(), Entry->Loc, std::move(Choice)});
      Evaluator(G, W.Files, W.State, Errors).buildEntry(*Entry, W.Defined.Sizes, W.Traces);
      if (Errors.size() > EarlierErrors)
        break;
    }
  }
  CLINKER_CHECK(Errors.take());
  return Built;
}

llvm::Expected<FrontendResult> buildWith(Loader &Files, const std::string &Path,
                                         const FrontendOptions &Options) {
  CLINKER_TRY(const Module *Root, Files.module(Path, {}));
  std::vector<const Function *> Graphs;
  for (const Function &F : Root->Files.front().Functions)
    if (F.IsGraph)
      Graphs.push_back(&F);
  if (Graphs.empty())
    return errorAt({},
                   Path + " has no graph; declare one as in: graph f(x: f32[N]) -> (y) { y = x }");
  std::vector<VariableSyntax> Variables = variablesOf(*Root);
  Workshop W{{}, Files, Options.Traces};
  for (const auto &[Name, Text] : Options.Definitions)
    CLINKER_CHECK(define(W.Defined, Graphs, Variables, Name, Text));
  std::vector<const Function *> Wanted = Graphs;
  if (!Options.GraphName.empty())
    CLINKER_CHECK(keepNamed(Wanted, Options.GraphName, Path));

  Report Errors;
  Graph Scratch;
  Evaluator(W.State.Built.Initializer, Files, W.State, Errors)
      .buildInitializer(Variables, W.Defined.Sizes);
  Evaluator(Scratch, Files, W.State, Errors).checkConstants(*Root);
  Program Built{llvm::sys::path::stem(Path).str()};
  CLINKER_TRY(Built.Graphs, buildGraphs(Wanted, W, std::move(Errors)));
  // The other graphs' optimizers declare variables too, and a checkpoint holds them all.
  for (const Function *Other : Graphs)
    if (!Variables.empty() && !llvm::is_contained(Wanted, Other))
      llvm::consumeError(buildGraphs(Other, W, {}).takeError());
  if (!Variables.empty() || W.State.IsRandom)
    Built.State = std::move(W.State.Built);
  return FrontendResult{std::move(Built), Files.FilesRead.takeVector()};
}

/// A shape, or one size, as the language writes it.
std::optional<std::string> sizesText(const Node &N) {
  constexpr int64_t MostSizes = limits::Rank;
  int64_t Count = N.Type.count().constant().value_or(0);
  if (N.dtype() != DType::i64 || N.Type.rank() > 1 || Count == 0 || Count > MostSizes)
    return std::nullopt;
  KnownElements Known = knownElements(N);
  if (!Known.Values)
    return std::nullopt;
  auto Spell = [](auto &Item) { return std::visit([](auto &V) { return V.str(); }, Item); };
  std::string Text = llvm::join(llvm::map_range(*Known.Values, Spell), ", ");
  return N.Type.rank() == 0 ? Text : "[" + Text + "]";
}

} // namespace

llvm::Expected<FrontendResult> buildProgram(const std::string &Path,
                                            const FrontendOptions &Options) {
  FrontendOptions Further = Options;
  {
    Loader Files(Options.IncludeFolders, Options.Onnx);
    llvm::Expected<FrontendResult> Result = buildWith(Files, Path, Options);
    if (Result || !Options.FindInput || !isOnnxFile(Path))
      return Result;
    for (const std::string &Name : Files.DecidingInputs)
      if (std::optional<format::HostTensor> Given = Options.FindInput(Name))
        Further.Onnx.Bound.insert({Name, {*Given, /*StaysParameter=*/true}});
    if (Further.Onnx.Bound.size() == Options.Onnx.Bound.size())
      return Result;
    llvm::consumeError(Result.takeError());
  }
  return buildProgram(Path, Further);
}

llvm::Expected<ImportedModel> importReadably(const std::string &Path, FrontendOptions Options,
                                             const std::string &WeightsFile) {
  {
    CLINKER_TRY(FrontendResult Checked, buildProgram(Path, Options));
    for (const auto &N : Checked.Built.Graphs.front().Nodes)
      if (std::optional<std::string> Text = N->Name.empty() ? std::nullopt : sizesText(*N))
        Options.Onnx.Folded[N->Name] = *Text;
  }
  for (const auto &[Name, Size] : Options.Definitions)
    Options.Onnx.Folded[Name] = Size;
  Options.Onnx.WeightsFile = WeightsFile;
  return importOnnx(Path, onnxOperators(), Options.Onnx, {});
}

} // namespace clinker
