// clinker-run runs and times compiled modules. It holds no LLVM, so it can share a process with any
// OpenCL driver, and be copied alone to another machine.
#include "runtime/format/number_text.h"
#include "tools/runner/options.h"

#include <CLI/CLI.hpp>

#include <iostream>

using namespace clinker::runner;

/// CLI11 alone would take -1 as the largest number, and 010 as 8.
template <typename Count>
static void add_count(CLI::App &command, const std::string &option, Count &count,
                      std::uint64_t least, const char *help) {
  const auto parse = [&count, option, least](const std::string &text) {
    const std::optional value = clinker::format::parse_number<std::uint64_t>(text);
    if (!value || *value < least)
      throw std::runtime_error(option + " " + text + ": give a whole number from " +
                               std::to_string(least) + " to 2**64 - 1");
    count = *value;
  };
  command.add_option_function<std::string>(option, parse, help)->type_name("N");
}

static CLI::App &add_command(CLI::App &app, const char *name, const char *summary,
                             Options &options) {
  CLI::App &command = *app.add_subcommand(name, summary);
  const auto add = [&](const char *option, auto &value, const char *type, const char *help) {
    const auto is_named = [type](const std::string &text) {
      return std::string(text.empty() && std::string_view(type) == "FILE" ? "the name is empty"
                                                                          : "");
    };
    return command.add_option(option, value, help)
        ->type_name(type)
        ->allow_extra_args(false)
        ->check(is_named);
  };
  add("MODULE", options.module_path, "FILE", "From clinker compile --module")->required();
  add("--graph", options.graph, "NAME", "Needless when there is one");
  add("-D", options.definitions, "NAME=VALUE", "A dtype parameter or a size");
  add("--target", options.target, "NAME", "Run only the generic, nvidia or cpu kernels");
  add("--device", options.device, "TEXT", "Part of its name, or its number; also CLINKER_DEVICE");
  add("--input", options.inputs, "NAME=VALUE",
      "A number or a tensor file; or just a file of named tensors");
  add("-o", options.output_path, "FILE", "Save the results as .npy, .npz or .safetensors");
  add("--state", options.state_path, "FILE",
      "Variables, as .safetensors: loaded if it exists, and saved by run");
  add_count(command, "--seed", options.seed, 0, "Of the random numbers, unless --state has them");
  command.add_option("--compiler-socket", options.compiler_socket)->group("");
  return command;
}

int main(int argc, char **argv) try {
  CLI::App app("Runs and times a module that clinker has compiled.", "clinker-run");
  app.require_subcommand(1);
  app.footer("Examples:\n"
             "  clinker-run run gate.module --input x=x.npy --input p=0.5 -o out.npz\n"
             "  clinker-run bench gate.module -D N=128 -D T=f16 --profile");
  Options options;
  CLI::App &devices = *app.add_subcommand("devices", "List the OpenCL devices, the best first");
  devices.callback(list_devices);
  CLI::App &running = add_command(app, "run", "Run a graph", options);
  add_count(running, "--steps", options.steps, 1, "Call it this many times, on the same inputs");
  running.callback([&] { run(options); });
  CLI::App &timing = add_command(app, "bench", "Time a graph on given or random inputs", options);
  timing.add_flag("--json", options.json, "Print JSON");
  timing.add_flag("--profile", options.profile, "Give each kernel's time, rates and source lines");
  timing
      .add_option("--chrome-trace", options.chrome_trace_path,
                  "Also write the launches for a trace viewer")
      ->type_name("FILE");
  timing.callback([&] { bench(options); });

  int status = 0;
  CLI::App &tuning =
      add_command(app, "tune", "Time a graph's candidate plans, and write a tuning file", options);
  tuning.get_option("MODULE")->description("From clinker tune --candidates");
  tuning.remove_option(tuning.get_option("-o"));
  tuning.add_option("-o", options.tuning_path, "The tuning file to write or add to")
      ->type_name("FILE")
      ->required();
  add_count(tuning, "--seconds", options.seconds, 1, "The time to spend; by default 60");
  add_count(tuning, "--builders", options.builders, 0,
            "Processes that build kernels ahead; by default none for a CPU");
  tuning.callback([&] { status = tune(options); });

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success &help) {
    app.exit(help);
  }
  if (!std::cout.flush() || std::ferror(stdout))
    throw std::runtime_error("cannot write to standard output");
  return status;
} catch (const std::bad_alloc &) {
  std::cerr << "error: the host is out of memory\n";
  return 1;
} catch (const std::exception &error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
