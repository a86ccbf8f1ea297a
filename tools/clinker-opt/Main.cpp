// clinker-opt: runs the passes that its flags name, in their order, and prints the IR.

#include "compiler/frontend/Frontend.h"
#include "compiler/ir/Parser.h"
#include "compiler/ir/Printer.h"
#include "compiler/ir/Verifier.h"
#include "passes/Fusion.h"
#include "passes/Passes.h"

#include "llvm/Support/CommandLine.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/MemoryBuffer.h"

#include <deque>

using namespace clinker;
namespace cl = llvm::cl;

namespace {

struct Step {
  llvm::StringRef Name;
  std::function<void(Graph &)> Run;
};

class Options {
public:
  Options() {
    for (const Pass &P : allPasses())
      addFlag(P.Name, P.Summary, {&P});
    addFlag("optimize", "Run these passes as the compiler does", pipeline());
  }

  cl::OptionCategory Category{"Options"};
  cl::opt<std::string> Path{
      cl::Positional, cl::Required, cl::cat(Category),
      cl::desc("<file.ir, file.clk, file.onnx, or - for IR on standard input>")};
  cl::opt<format::Target> FuseFor{
      "fuse", cl::cat(Category), cl::desc("After the passes, group the nodes into kernels"),
      cl::values(clEnumValN(format::Target::generic, "generic", "for any GPU"),
                 clEnumValN(format::Target::nvidia, "nvidia", "for an NVIDIA GPU"),
                 clEnumValN(format::Target::cpu, "cpu", "for a CPU"))};
  cl::opt<bool> ShowLocations{"locations", cl::cat(Category), cl::desc("Print source locations")};
  cl::opt<std::string> GraphName{"graph", cl::cat(Category), cl::value_desc("NAME"),
                                 cl::desc("Build only this graph of a .clk file")};
  cl::list<std::string> Definitions{"D", cl::Prefix, cl::cat(Category),
                                    cl::value_desc("NAME=VALUE"),
                                    cl::desc("Fix a size or a dtype parameter of a .clk file")};
  cl::list<std::string> IncludeFolders{"I", cl::Prefix, cl::cat(Category), cl::value_desc("DIR"),
                                       cl::desc("Also search this folder for imports")};
  std::vector<Step> Steps; ///< in the order of the command line

private:
  void addFlag(llvm::StringRef Name, llvm::StringRef Summary, std::vector<const Pass *> Passes) {
    auto AddSteps = [this, Passes](const bool &) {
      for (const Pass *P : Passes)
        Steps.push_back({P->Name, [P](Graph &G) { P->run(G); }});
    };
    Flags.emplace_back(Name, cl::cat(Category), cl::desc(Summary), cl::ValueDisallowed,
                       cl::callback(AddSteps));
  }

  std::deque<cl::opt<bool>> Flags;
};

llvm::Expected<Program> buildSource(const Options &Given) {
  FrontendOptions Source{
      .IncludeFolders = {Given.IncludeFolders.begin(), Given.IncludeFolders.end()},
      .GraphName = Given.GraphName};
  for (llvm::StringRef Definition : Given.Definitions)
    Source.Definitions.emplace_back(Definition.split('='));
  CLINKER_TRY(FrontendResult Result, buildProgram(Given.Path, Source));
  return std::move(Result.Built);
}

llvm::Expected<Program> readProgram(const Options &Given) {
  const std::string &Path = Given.Path;
  if (llvm::StringRef(Path).ends_with_insensitive(".clk") || isOnnxFile(Path))
    return buildSource(Given);
  auto Text = llvm::MemoryBuffer::getFileOrSTDIN(Path);
  if (!Text)
    return errorAt({}, "cannot read " + Path + ": " + Text.getError().message());
  std::string Name = Path == "-" ? "<stdin>" : Path;
  return parseProgram(*SourceFile::create(Name, (*Text)->getBuffer().str()));
}

llvm::Error run(const Options &Given) {
  CLINKER_TRY(Program P, readProgram(Given));
  for (Graph &G : P.Graphs) {
    CLINKER_CHECK(verify(G));
    for (const Step &S : Given.Steps) {
      S.Run(G);
      if (llvm::Error Broken = verify(G))
        return llvm::joinErrors(std::move(Broken),
                                errorAt({}, "internal: " + S.Name.str() + " broke the graph"));
    }
    if (Given.FuseFor.getNumOccurrences() > 0) {
      G = fuse(G, infoOf(Given.FuseFor)).G;
      CLINKER_CHECK(verify(G));
    }
  }
  print(llvm::outs(), P, Given.ShowLocations ? Locations::Show : Locations::Hide);
  return llvm::Error::success();
}

} // namespace

int main(int Count, char **Arguments) {
  llvm::InitLLVM Init(Count, Arguments);
  llvm::setBugReportMsg("This is a fault in Clinker. Please report it with the input file.\n");
  Options Given;
  cl::HideUnrelatedOptions(Given.Category);
  cl::ParseCommandLineOptions(Count, Arguments,
                              "Runs passes in the order given, and prints the IR.\n\n"
                              "  clinker-opt --optimize model.clk\n"
                              "  clinker-opt --fold-views --dce graph.ir\n");
  if (llvm::Error Failure = run(Given)) {
    llvm::logAllUnhandledErrors(std::move(Failure), llvm::errs());
    return 1;
  }
  return 0;
}
