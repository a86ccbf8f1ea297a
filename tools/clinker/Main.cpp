// clinker: reads the command line, and reports errors.

#include "tools/clinker/Commands.h"

#include "runtime/format/error.h"

#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/PrettyStackTrace.h"

#include <CLI/CLI.hpp>

namespace clinker {
namespace {

constexpr const char *TuningDeviceHelp = "Whose lines of --tuning to use, where it has several";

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
  if (llvm::StringRef(Name) != "tune")
    Command.add_option("--tuning", R.TuningFile, "Use the plans that clinker tune chose")
        ->type_name("FILE");
  return Command;
}

void addTrace(CLI::App &Command, Request &R, const char *Help) {
  auto Take = [&R](std::vector<std::string> Names) {
    std::erase(Names, "");
    R.Traced = std::move(Names);
  };
  Command.add_option_function<std::vector<std::string>>("--trace", Take, Help)
      ->type_name("")
      ->option_text("[NAME,...]")
      ->expected(0, CLI::detail::expected_max_vector_size)
      ->delimiter(',');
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
  addTrace(Command, R, "A debug build, which hands these values, or all, to Device::on_trace");
  Command.add_flag("--profile", R.Profile, "Keep what clinker-run needs for rates and lines");
  Command.get_option("--device")->description(TuningDeviceHelp);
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
      "  clinker run fit.clk --input data.npz --steps 1000 --state fit.safetensors\n"
      "  clinker run net.clk --input x.npy --trace hidden,scores\n"
      "  clinker run net.clk --input x.npy --check");
  addInputs(Command, R);
  Command.add_option("--steps", R.Steps, "Call it this many times, on the same inputs")
      ->type_name("N");
  Command.add_option("-o", R.Output, "Save the results here, and do not print them")
      ->type_name("FILE");
  addTrace(Command, R, "Give these named values too, or all");
  CLI::Option *Check = Command.add_flag(
      "--check", R.Check, "First compare with an unfused run, and name what differs first");
  Command
      .add_option_function<double>(
          "--tolerance", [&R](double Given) { R.Tolerance = Given; },
          "The relative error that --check allows")
      ->type_name("X")
      ->check(CLI::Range(0.0, 1.0).description(""))
      ->needs(Check);
}

void addBench(CLI::App &App, Request &R) {
  CLI::App &Command =
      addModelCommand(App, R, "bench", "Time a graph, on random or given inputs",
                      "  clinker bench gate.clk -D N=8192 -D T=f16 --json\n"
                      "  clinker bench net.clk -D N=64 --profile --chrome-trace net.json");
  addInputs(Command, R);
  Command.add_flag("--json", R.Json, "Print JSON");
  Command.add_flag("--profile", R.Profile, "Give each kernel's time, rates and source lines");
  Command.add_option("--chrome-trace", R.ChromeTrace, "Also write the launches for a trace viewer")
      ->type_name("FILE");
}

void addExplain(CLI::App &App, Request &R) {
  CLI::App &Command =
      addModelCommand(App, R, "explain", "Show each kernel, and why it ends where it does",
                      "  clinker explain gate.clk -D N=8192 --target nvidia\n"
                      "  clinker explain gate.clk --dot | dot -Tsvg -o gate.svg");
  CLI::Option *Json = Command.add_flag("--json", R.Json, "Print JSON");
  CLI::Option *Dot =
      Command.add_flag("--dot", R.Dot, "Draw the graph for Graphviz")->excludes(Json);
  Command.add_flag("--graphml", R.GraphML, "Draw it as GraphML")->excludes(Json, Dot);
  Command.get_option("--device")->description(TuningDeviceHelp);
}

void addTune(CLI::App &App, Request &R) {
  CLI::App &Command = addModelCommand(
      App, R, "tune", "Time other plans for each kernel, and write the faster ones down",
      "  clinker tune gate.clk -D T=f16 --size N=8192\n"
      "  clinker compile gate.clk --tuning gate.tuning -o generated\n"
      "  clinker tune gate.clk --target generic --candidates gate.candidates");
  addInputs(Command, R);
  addRepeated(Command, "--size", R.Sizes, "NAME=VALUE",
              "Tune at this value of a size that stays a run-time one");
  Command
      .add_option("-o", R.Output,
                  "The tuning file to write or add to; by default NAME.tuning, beside the model")
      ->type_name("FILE");
  Command.add_option("--seconds", R.Seconds, "The time to spend on the device; by default 60")
      ->type_name("N");
  Command
      .add_option("--builders", R.Builders,
                  "Processes that build kernels ahead; by default none for a CPU")
      ->type_name("N");
  Command
      .add_option("--candidates", R.ModuleFile,
                  "Only write the candidates, for clinker-run tune; needs no device")
      ->type_name("FILE")
      ->excludes("-o", "--seconds", "--builders", "--input", "--state", "--seed", "--device");
}

void addImport(CLI::App &App, Request &R) {
  CLI::App &Command = *App.add_subcommand("import", "Turn an ONNX model into .clk and .safetensors")
                           ->footer("Examples:\n  clinker import resnet18.onnx -o resnet");
  Command.add_option("MODEL", R.Model, "An .onnx file")->required()->type_name("");
  Command.add_option("-o", R.Output, "The folder to write to")->required()->type_name("DIR");
  addRepeated(Command, "-D", R.Definitions, "NAME=VALUE", "Fix a size");
  Command.add_flag("--replace", R.Replaces, "Write over files of those names");
  addOnnxOptions(Command, R);
}

llvm::Error carryOut(const std::string &Command, const Request &R) {
  if (Command != "compile" && R.ModuleFile.empty() && R.Targets.size() > 1)
    return errorAt({}, Command + " takes one --target");
  try {
    if (Command == "tune")
      return tune(R);
    if (Command == "import")
      return importModel(R);
    if (Command == "compile" || Command == "explain")
      return Command == "compile" ? compile(R) : explain(R);
    return startRunner(Command, R);
  } catch (const format::Error &Failure) {
    return errorAt({}, Failure.what());
  }
}

llvm::Error run(int Count, char **Arguments) {
  Request R;
  CLI::App App("Compiles tensor graphs to fused OpenCL kernels.", "clinker");
  App.set_version_flag("--version", "clinker " CLINKER_VERSION);
  App.require_subcommand(0, 1);
  addCompile(App, R);
  addRun(App, R);
  addBench(App, R);
  addExplain(App, R);
  addTune(App, R);
  addImport(App, R);
  App.add_subcommand("devices", "List the OpenCL devices");
  App.footer("Examples:\n"
             "  clinker compile gate.clk -o generated\n"
             "  clinker run gate.clk --input x=x.npy --input p=0.5 -o out.npz\n"
             "  clinker explain --help");
  try {
    App.parse(Count, Arguments);
  } catch (const CLI::Success &Done) {
    App.exit(Done);
    return llvm::Error::success();
  } catch (const CLI::ParseError &Failure) {
    return errorAt({}, std::string(Failure.what()) + "; see --help");
  }
  if (App.get_subcommands().empty())
    return errorAt({}, "name a command\n\n" + App.help());
  const CLI::App &Command = *App.get_subcommands().front();
  for (const CLI::Option *Each : Command.get_options())
    if (Each->get_type_name() == "FILE" && llvm::is_contained(Each->results(), ""))
      return errorAt({}, Each->get_name() + " is given an empty name");
  return carryOut(Command.get_name(), R);
}

} // namespace
} // namespace clinker

int main(int Count, char **Arguments) {
  llvm::InitLLVM Init(Count, Arguments);
  llvm::setBugReportMsg("This is a fault in Clinker. Please report it with the model.\n");
  llvm::Error Failure = clinker::run(Count, Arguments);
  if (!Failure)
    return 0;
  llvm::logAllUnhandledErrors(
      llvm::handleErrors(std::move(Failure), [](const clinker::RunnerFailed &) {}), llvm::errs());
  return 1;
}
