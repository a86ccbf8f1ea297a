// clinker: reads the command line, and reports errors.

#include "tools/clinker/Commands.h"

#include "runtime/format/error.h"

#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/PrettyStackTrace.h"

#include <CLI/CLI.hpp>

namespace clinker {
namespace {

/// An option that is given once for each of its values, so that it never takes the model's name.
CLI::Option *addRepeated(CLI::App &Command, const char *Name, std::vector<std::string> &Values,
                         const char *Form, const char *Help) {
  return Command.add_option(Name, Values, Help)->type_name(Form)->allow_extra_args(false);
}

void addOnnxOptions(CLI::App &Command, Request &R) {
  addRepeated(Command, "--const", R.Constants, "NAME=FILE", "Fix an input of an ONNX model");
  Command.add_option("--precision", R.Precision, "f16 halves an ONNX model's weights and products")
      ->type_name("f32|f16")
      ->check(CLI::IsMember({"f32", "f16"}).description(""));
}

CLI::App &addModelCommand(CLI::App &App, Request &R, const char *Name, const char *Summary,
                          const std::string &Examples) {
  CLI::App &Command = *App.add_subcommand(Name, Summary)->footer("Examples:\n" + Examples);
  Command.add_option("MODEL", R.Model, "A .clk or an .onnx file")->required()->type_name("");
  Command.add_option("--graph", R.GraphName, "The graph, where the file has several")
      ->type_name("NAME");
  addRepeated(Command, "-D", R.Definitions, "NAME=VALUE", "Fix a size, or a dtype parameter");
  addRepeated(Command, "-I", R.IncludeFolders, "DIR", "Also search this folder for imports");
  addRepeated(Command, "--target", R.Targets, "TARGET", "generic, nvidia or cpu")
      ->delimiter(',')
      ->check(CLI::IsMember(format::target_names).description(""));
  Command.add_option("--device", R.Device, "Run on the device whose name has this text")
      ->type_name("TEXT");
  addOnnxOptions(Command, R);
  return Command;
}

void addCompile(CLI::App &App, Request &R) {
  CLI::App &Command =
      addModelCommand(App, R, "compile", "Write a stub and its OpenCL kernels; needs no device",
                      "  clinker compile gate.clk -o generated\n"
                      "  clinker compile gate.clk -o generated -D N=128 --target generic,cpu");
  Command.add_option("-o", R.Output, "The folder to write to")->type_name("DIR");
  Command.add_option("--module", R.ModuleFile, "Write a module for clinker-run")->type_name("FILE");
  Command.add_option("--depfile", R.Depfile, "List the files that were read, for Make or Ninja")
      ->type_name("FILE");
  Command.add_option("--namespace", R.Namespace, "In place of clinker::models::NAME")
      ->type_name("NS");
  Command.get_option("--device")->group(""); // accepted by all commands, though this needs none
}

void addInputs(CLI::App &Command, Request &R) {
  addRepeated(Command, "--input", R.Inputs, "NAME=VALUE",
              "A number or a tensor file; or just a file of named tensors");
  Command
      .add_option("--state", R.StateFile,
                  "Variables, as .safetensors: loaded if it exists, and saved by run")
      ->type_name("FILE");
  Command.add_option("--seed", R.Seed, "Of the random numbers, unless --state has them")
      ->type_name("N");
}

void addRun(CLI::App &App, Request &R) {
  CLI::App &Command = addModelCommand(
      App, R, "run", "Run a graph",
      "  clinker run gate.clk --input x=x.npy --input p=0.5 -o out.npz\n"
      "  clinker run fit.clk --input data.npz --steps 1000 --state fit.safetensors");
  addInputs(Command, R);
  Command.add_option("--steps", R.Steps, "Call it this many times, on the same inputs")
      ->type_name("N");
  Command.add_option("-o", R.Output, "Save the results here, and do not print them")
      ->type_name("FILE");
}

void addBench(CLI::App &App, Request &R) {
  CLI::App &Command = addModelCommand(App, R, "bench", "Time a graph, on random or given inputs",
                                      "  clinker bench gate.clk -D N=8192 -D T=f16 --json");
  addInputs(Command, R);
  Command.add_flag("--json", R.Json, "Print JSON");
  Command.add_flag("--profile", R.Profile, "Time each kernel too");
}

void addExplain(CLI::App &App, Request &R) {
  CLI::App &Command =
      addModelCommand(App, R, "explain", "Show each kernel, and why it ends where it does",
                      "  clinker explain gate.clk -D N=8192 --target nvidia");
  Command.add_flag("--json", R.Json, "Print JSON");
  Command.get_option("--device")->group("");
}

void addImport(CLI::App &App, Request &R) {
  CLI::App &Command = *App.add_subcommand("import", "Turn an ONNX model into .clk and .safetensors")
                           ->footer("Examples:\n  clinker import resnet18.onnx -o resnet");
  Command.add_option("MODEL", R.Model, "An .onnx file")->required()->type_name("");
  Command.add_option("-o", R.Output, "The folder to write to")->required()->type_name("DIR");
  addRepeated(Command, "-D", R.Definitions, "NAME=VALUE", "Fix a size");
  addOnnxOptions(Command, R);
}

llvm::Expected<int> carryOut(const std::string &Command, const Request &R) {
  if (Command != "compile" && R.Targets.size() > 1)
    return errorAt({}, Command + " takes one --target");
  try {
    if (Command == "import")
      CLINKER_CHECK(importModel(R));
    else if (Command == "compile" || Command == "explain")
      CLINKER_CHECK(Command == "compile" ? compile(R) : explain(R));
    else
      return startRunner(Command, R);
    return 0;
  } catch (const format::Error &Failure) {
    return errorAt({}, Failure.what());
  }
}

llvm::Expected<int> run(int Count, char **Arguments) {
  Request R;
  CLI::App App("Compiles tensor graphs to fused OpenCL kernels.", "clinker");
  App.set_version_flag("--version", "clinker " CLINKER_VERSION);
  App.require_subcommand(0, 1);
  addCompile(App, R);
  addRun(App, R);
  addBench(App, R);
  addExplain(App, R);
  addImport(App, R);
  App.add_subcommand("devices", "List the OpenCL devices");
  App.footer("Examples:\n"
             "  clinker compile gate.clk -o generated\n"
             "  clinker run gate.clk --input x=x.npy --input p=0.5 -o out.npz\n"
             "  clinker explain --help");
  try {
    App.parse(Count, Arguments);
  } catch (const CLI::Success &Done) {
    return App.exit(Done);
  } catch (const CLI::ParseError &Failure) {
    return errorAt({}, std::string(Failure.what()) + "; see --help");
  }
  if (App.get_subcommands().empty())
    return errorAt({}, "name a command\n\n" + App.help());
  return carryOut(App.get_subcommands().front()->get_name(), R);
}

} // namespace
} // namespace clinker

int main(int Count, char **Arguments) {
  llvm::InitLLVM Init(Count, Arguments);
  llvm::setBugReportMsg("This is a fault in Clinker. Please report it with the model.\n");
  llvm::Expected<int> Status = clinker::run(Count, Arguments);
  if (Status)
    return *Status;
  llvm::logAllUnhandledErrors(Status.takeError(), llvm::errs());
  return 1;
}
