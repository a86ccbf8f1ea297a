// `clinker explain`: what each kernel computes and costs, and why it ends where it does.

#include "tools/clinker/Commands.h"
#include "tools/clinker/Drawing.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/JSON.h"

#include <fmt/format.h>

#include <cmath>

namespace clinker {

namespace json = llvm::json;

/// "12 B", "1.5 kB", "268 MB"
static std::string quantity(double Value, llvm::StringRef Unit) {
  static constexpr const char *Prefixes[] = {"", "k", "M", "G", "T", "P"};
  size_t Step = 0;
  for (; Value >= 999.5 && Step + 1 < std::size(Prefixes); ++Step)
    Value /= 1000;
  return fmt::format("{:.3g} {}{}", Value, Prefixes[Step], Unit.str());
}

static std::string launches(unsigned Count) {
  return fmt::format("{} {}", Count, Count == 1 ? "launch" : "launches");
}

static void printKernel(llvm::raw_ostream &OS, size_t Number, const KernelReport &Kernel) {
  OS << "\n  kernel " << Number << ", " << Kernel.Name << ": " << Kernel.Schedule << "\n    "
     << launches(Kernel.Launches) << ", " << quantity(Kernel.Bytes, "B") << " moved, "
     << quantity(Kernel.Flops, "FLOP");
  if (Kernel.Variants > 1)
    OS << "; the sizes at each call choose among " << Kernel.Variants << " variants";
  OS << "\n";
  for (const std::string &Value : Kernel.Reads)
    OS << "    reads   " << Value << "\n";
  for (const std::string &Value : Kernel.Writes)
    OS << "    writes  " << Value << "\n";
  for (Location Loc : Kernel.Lines)
    OS << "    " << Loc.File->Path << ":" << Loc.Line << ": " << Loc.File->line(Loc.Line).trim()
       << "\n";
  for (const std::string &Reason : Kernel.Boundaries)
    OS << "    ends    " << Reason << "\n";
}

static void printEntry(llvm::raw_ostream &OS, const format::Entry &Entry, const PlanReport &Plan,
                       llvm::StringRef Target) {
  OS << "graph " << titleOf(Entry) << " (" << Target << "): " << launches(Plan.Launches) << ", "
     << quantity(Plan.ScratchBytes, "B") << " of scratch\n";
  for (const auto &[Name, Size] : Plan.AssumedSizes)
    OS << "  " << Name << " is a run-time size; the figures assume " << Size << "\n";
  for (const LoopReport &Loop : Plan.Loops) {
    OS << "  the loop at " << Loop.Loc.File->Path << ":" << Loop.Loc.Line << " repeats ";
    if (Loop.EndKernel > Loop.FirstKernel + 1)
      OS << "kernels " << Loop.FirstKernel + 1 << " to " << Loop.EndKernel;
    else
      OS << (Loop.EndKernel == Loop.FirstKernel ? "no kernel"
                                                : "kernel " + std::to_string(Loop.EndKernel));
    OS << " from the host" << (Loop.Waits ? ", which waits for its condition" : "") << ": "
       << Loop.Reason << "\n";
  }
  for (auto [Position, Kernel] : llvm::enumerate(Plan.Kernels))
    printKernel(OS, Position + 1, Kernel);
}

static json::Array jsonTexts(llvm::ArrayRef<std::string> Texts) {
  return json::Array(llvm::map_range(Texts, asUTF8));
}

static json::Value kernelJson(const KernelReport &Kernel) {
  json::Array Lines;
  for (Location Loc : Kernel.Lines)
    Lines.push_back(json::Object{{"file", asUTF8(Loc.File->Path)}, {"line", Loc.Line}});
  return json::Object{
      {"name", asUTF8(Kernel.Name)},       {"schedule", Kernel.Schedule},
      {"launches", Kernel.Launches},       {"variants", Kernel.Variants},
      {"bytes", std::round(Kernel.Bytes)}, {"flops", std::round(Kernel.Flops)},
      {"reads", jsonTexts(Kernel.Reads)},  {"writes", jsonTexts(Kernel.Writes)},
      {"lines", std::move(Lines)},         {"boundaries", jsonTexts(Kernel.Boundaries)}};
}

static json::Value loopJson(const LoopReport &Loop) {
  return json::Object{{"file", asUTF8(Loop.Loc.File->Path)},
                      {"line", Loop.Loc.Line},
                      {"first_kernel", Loop.FirstKernel + 1},
                      {"last_kernel", Loop.EndKernel},
                      {"waits", Loop.Waits},
                      {"reason", Loop.Reason}};
}

static json::Object entryJson(const format::Entry &Entry, const PlanReport &Plan) {
  json::Object DTypes, Sizes;
  for (const auto &[Name, Type] : Entry.dtype_arguments)
    DTypes[asUTF8(Name)] = std::string(name_of(Type));
  for (const auto &[Name, Size] : Plan.AssumedSizes)
    Sizes[asUTF8(Name)] = Size;
  return json::Object{{"graph", asUTF8(Entry.graph)},
                      {"dtypes", std::move(DTypes)},
                      {"assumed_sizes", std::move(Sizes)},
                      {"launches", Plan.Launches},
                      {"scratch_bytes", std::round(Plan.ScratchBytes)},
                      {"loops", json::Array(llvm::map_range(Plan.Loops, loopJson))},
                      {"kernels", json::Array(llvm::map_range(Plan.Kernels, kernelJson))}};
}

static json::Object modelJson(const Lowered &Model, const std::string &Target) {
  json::Array Graphs;
  unsigned Launches = 0;
  double ScratchBytes = 0;
  for (auto [Entry, Plans] : llvm::zip_equal(Model.Module.entries, Model.Reports)) {
    Graphs.push_back(entryJson(Entry, Plans.front()));
    Launches = std::max(Launches, Plans.front().Launches);
    ScratchBytes = std::max(ScratchBytes, Plans.front().ScratchBytes);
  }
  return json::Object{{"target", Target},
                      {"launches", Launches},
                      {"scratch_bytes", std::round(ScratchBytes)},
                      {"graphs", std::move(Graphs)}};
}

llvm::Error explain(Request R) {
  if (R.Targets.empty())
    R.Targets = {"generic"};
  CLINKER_TRY(CompiledModel Model, compileModel(R));
  llvm::raw_ostream &OS = llvm::outs();
  if (R.Dot || R.GraphML) {
    (R.Dot ? printDot : printGraphML)(OS, Model);
    return llvm::Error::success();
  }
  if (R.Json) {
    json::OStream(OS, 2).value(modelJson(Model, R.Targets.front()));
    OS << "\n";
    return llvm::Error::success();
  }
  llvm::ListSeparator Gap("\n");
  for (auto [Entry, Plans] : llvm::zip_equal(Model.Module.entries, Model.Reports))
    printEntry(OS << Gap, Entry, Plans.front(), R.Targets.front());
  return llvm::Error::success();
}

} // namespace clinker
