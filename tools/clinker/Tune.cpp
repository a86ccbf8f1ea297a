// `clinker tune`, which writes the candidates that clinker-run times, and the reading of its file.

#include "tools/clinker/Commands.h"

#include "passes/Tuning.h"
#include "runtime/format/candidates.h"
#include "runtime/format/tensors/difference.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Support/Path.h"

#include <fmt/format.h>

namespace clinker {

using format::TunedKernel;

static void note(const std::string &File, const std::string &Message) {
  llvm::errs() << File << ": note: " << Message << "\n";
}

/// A stub has one plan for each target, so one device speaks for each.
static std::string deviceFor(format::Target Target, llvm::ArrayRef<TunedKernel> All,
                             const Request &R, bool Notes) {
  llvm::SmallSetVector<llvm::StringRef, 4> Devices;
  for (const TunedKernel &Entry : All)
    if (Entry.target == Target)
      Devices.insert(Entry.device);
  for (llvm::StringRef Device : Devices)
    if (Devices.size() == 1 || (!R.Device.empty() && Device.contains_insensitive(R.Device)))
      return Device.str();
  if (Devices.empty())
    return "";
  if (Notes)
    note(R.TuningFile,
         fmt::format("it has {} devices for the {} target, and the first is used: {}. Choose "
                     "one by a part of its name, with --device or CMake's TUNING_DEVICE",
                     Devices.size(), infoOf(Target).name(), Devices.front().str()));
  return Devices.front().str();
}

llvm::Expected<Lowered> lowerTuned(Program P, const Request &R, LoweringOptions Options,
                                   bool Notes) {
  if (R.TuningFile.empty())
    return lowerProgram(std::move(P), targetsOf(R), Options);
  std::vector<TunedKernel> All = format::TuningFile::read(R.TuningFile).kernels();
  Tuning T;
  std::set<size_t> Ignored;
  for (format::Target Target : targetsOf(R)) {
    std::string Device = deviceFor(Target, All, R, Notes);
    for (const TunedKernel &Entry : All) {
      if (Entry.target != Target || Entry.device != Device)
        continue;
      Ignored.insert(Entry.line);
      if (llvm::none_of(T.Entries,
                        [&](const TunedKernel &Earlier) { return Earlier.has_subject_of(Entry); }))
        T.Entries.push_back(Entry);
    }
  }
  Options.Tuned = &T;
  CLINKER_TRY(Lowered Result, lowerProgram(std::move(P), targetsOf(R), Options));
  std::erase_if(Ignored, [&](size_t Line) { return T.UsedLines.contains(Line); });
  if (Notes && !Ignored.empty())
    note(R.TuningFile,
         fmt::format("ignored line{} {}: no kernel compiled here has that hash and offers those "
                     "choices, or an earlier line is for the same. If the model has changed, "
                     "delete the line and run clinker tune",
                     Ignored.size() == 1 ? "" : "s", fmt::join(Ignored, ", ")));
  return Result;
}

static DType coarsestIn(const Graph &G) {
  DType Found = DType::f64;
  for (const auto &N : G.Nodes)
    Found = std::ranges::max({Found, N->Body ? coarsestIn(*N->Body) : N->dtype()}, {},
                             format::tolerance_of);
  return Found;
}

static bool takesSize(const Graph &G, Expr Size) {
  return llvm::any_of(G.Inputs, [&](const Node *Input) {
    if (Input->get<ParameterKind>() == ParameterKind::size)
      return Expr::symbol(Input->Name) == Size;
    return llvm::any_of(Input->shape(),
                        [&](Expr E) { return llvm::is_contained(E.symbols(), Size.atom()); });
  });
}

/// The values of --size. The graphs then refuse any others, for which they have no candidates.
static llvm::Expected<Substitution> requireSizes(Program &P, const Request &R) {
  Substitution Values;
  for (const std::string &Word : R.Sizes) {
    auto [Name, Digits] = llvm::StringRef(Word).split('=');
    int64_t Value = 0;
    if (Name.empty() || Digits.getAsInteger(10, Value) || Value < 0)
      return errorAt({}, "--size takes NAME=NUMBER, as in --size N=128, but got '" + Word + "'");
    Expr Size = Expr::symbol(Name);
    if (Values(Size) != Size)
      return errorAt({}, "--size gives " + Name.str() + " twice; tune once for each value");
    Values.set(Size, Value);
    bool IsUsed = P.State && llvm::is_contained(P.State->Sizes, Name);
    for (Graph &G : llvm::make_filter_range(
             P.Graphs, [&](const Graph &Each) { return takesSize(Each, Size); })) {
      IsUsed = true;
      for (Expr Condition : {Size - Value, Value - Size})
        G.Requirements.push_back(
            {Condition, "the candidates are for --size " + Word + ", but it is {}", {Size}, G.Loc});
    }
    if (!IsUsed)
      return errorAt({}, "--size " + Word + ": the model has no run-time size of that name");
  }
  return Values;
}

/// The runner's own message would say -D, which here fixes a size.
static llvm::Error checkSizesGiven(const format::Module &Module, const Substitution &Given) {
  const format::Entry &First = Module.entries.front();
  if (First.graph == Module.entries.back().graph)
    for (const std::string &Name : First.symbols)
      if (!Given(Expr::symbol(Name)).constant() && !Name.starts_with(format::selector_prefix))
        return errorAt(
            {}, fmt::format("{0} is a run-time size: tune for one value with --size {0}=VALUE, or "
                            "give -D {0}=VALUE if your build fixes it too",
                            Name));
  return llvm::Error::success();
}

llvm::Error tune(Request R) {
  CLINKER_TRY(FrontendResult Source, readModel(R, /*Traces=*/false));
  bool Chains = R.ModuleFile.empty();
  if (Chains && R.Targets.empty()) {
    CLINKER_TRY(std::string Target, targetOfDevice(R));
    if (!Target.empty()) // else the runner says what is wrong with the device
      R.Targets.push_back(Target);
  }
  format::Candidates Offered;
  llvm::append_range(Offered.coarsest, llvm::map_range(Source.Built.Graphs, coarsestIn));
  Tuning T{.OffersCandidates = true};
  CLINKER_TRY(T.Timed, requireSizes(Source.Built, R));
  // Clang would take longer over the candidates than the driver does over those that are tried.
  CLINKER_TRY(Lowered Model, lowerProgram(std::move(Source.Built), targetsOf(R), {.Tuned = &T}));
  llvm::for_each(Model.Module.entries, format::add_selectors);
  Offered.list = std::move(T.Entries);
  format::attach_candidates(Model.Module, Offered);
  if (!Chains)
    return writeModule(Model.Module, R.ModuleFile, Source.FilesRead);

  if (R.Inputs.empty())
    CLINKER_CHECK(checkSizesGiven(Model.Module, T.Timed));
  if (R.Output.empty()) {
    llvm::SmallString<128> Beside(R.Model);
    llvm::sys::path::replace_extension(Beside, "tuning");
    R.Output = Beside.str();
  }
  return runModule("tune", Model.Module, R);
}

} // namespace clinker
