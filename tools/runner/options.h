// The runner's command line, and the commands that it names.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace clinker::runner {

struct Options {
  std::string module_path;
  std::string graph;
  std::vector<std::string> definitions; ///< NAME=VALUE
  std::string target;
  std::string device;
  std::vector<std::string> inputs; ///< NAME=NUMBER, NAME=FILE or FILE
  std::string output_path;
  std::string state_path;
  std::string chrome_trace_path;
  std::string tuning_path;
  std::uint64_t seconds = 60;
  std::optional<std::uint64_t> builders;
  std::uint64_t seed = 0;
  std::uint64_t steps = 1;
  int compiler_socket = -1; ///< see await_module
  bool json = false;
  bool profile = false;
};

void list_devices();
/// Gives the exit status.
int tune(const Options &options);
void run(const Options &options);
void bench(const Options &options);

} // namespace clinker::runner
