// The runner's command line, and the commands that it names.
#pragma once

#include <cstdint>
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
  std::uint64_t seed = 0;
  std::uint64_t steps = 1;
  bool json = false;
  bool profile = false;
};

void list_devices();
void run(const Options &options);
void bench(const Options &options);

} // namespace clinker::runner
