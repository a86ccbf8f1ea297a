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
    return lowerAndCheck(std::move(P), R, Options);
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
  CLINKER_TRY(Lowered Result, lowerAndCheck(std::move(P), R, Options));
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

/// The runner's own message would say -D, which here fixes a size.
static llvm::Error checkSizes(const format::Module &Module, const Request &R) {
  std::set<std::string> Given;
  for (llvm::StringRef Size : R.Sizes) {
    auto [Name, Value] = Size.split('=');
    if (uint64_t Number = 0; Value.getAsInteger(10, Number))
      return errorAt({},
                     "--size takes NAME=NUMBER, as in --size N=128, but got '" + Size.str() + "'");
    auto Has = [Name = Name](const format::Entry &E) {
      return llvm::is_contained(E.symbols, Name);
    };
    if (llvm::none_of(Module.entries, Has) &&
        !(Module.state && llvm::is_contained(Module.state->sizes, Name)))
      return errorAt({}, "--size " + Size.str() + ": the model has no run-time size of that name");
    Given.insert(Name.str());
  }
  const format::Entry &First = Module.entries.front();
  if (R.Inputs.empty() && First.graph == Module.entries.back().graph)
    for (const std::string &Name : First.symbols)
      if (!Given.contains(Name) && !Name.starts_with(format::selector_prefix))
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
    CLINKER_TRY(R.Targets.emplace_back(), targetOfDevice(R));
  }
  format::Candidates Offered;
  llvm::append_range(Offered.coarsest, llvm::map_range(Source.Built.Graphs, coarsestIn));
  // Clang would take longer over the candidates than the driver does over those that are tried.
  Tuning T{.OffersCandidates = true};
  CLINKER_TRY(Lowered Model, lowerProgram(std::move(Source.Built), targetsOf(R), {.Tuned = &T}));
  llvm::for_each(Model.Module.entries, format::add_selectors);
  Offered.list = std::move(T.Entries);
  format::attach_candidates(Model.Module, Offered);
  if (!Chains)
    return writeModule(Model.Module, R.ModuleFile, Source.FilesRead);

  CLINKER_CHECK(checkSizes(Model.Module, R));
  if (R.Output.empty()) {
    llvm::SmallString<128> Beside(R.Model);
    llvm::sys::path::replace_extension(Beside, "tuning");
    R.Output = Beside.str();
  }
  return runModule("tune", Model.Module, R);
}

} // namespace clinker
