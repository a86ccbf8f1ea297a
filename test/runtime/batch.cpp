// Runs one module after another for test/execution/search.py, since starting a driver takes longer
// than most graphs do. Its argument, if any, is added to the options of each build.
//
// A line of input is MODULE, TARGET, OUTPUT and the runner's --input values, with tabs between.
// Its answer is a line of "ran", the device and the kernels, or "error" and a message.
#include "tools/runner/job.h"

#include <CL/cl.h>

#include <algorithm>
#include <dlfcn.h>
#include <iostream>
#include <sstream>

using namespace clinker;

static std::string more_options;

// NOLINTNEXTLINE(readability-identifier-naming)
cl_int clBuildProgram(cl_program program, cl_uint num_devices, const cl_device_id *device_list,
                      const char *options, void (*pfn_notify)(cl_program, void *),
                      void *user_data) {
  const auto real = reinterpret_cast<decltype(&clBuildProgram)>(dlsym(RTLD_NEXT, __func__));
  return real(program, num_devices, device_list, (more_options + " " + options).c_str(), pfn_notify,
              user_data);
}

static runner::Options options_of(const std::string &line) {
  runner::Options options;
  std::istringstream fields(line);
  for (std::string *field : {&options.module_path, &options.target, &options.output_path})
    std::getline(fields, *field, '\t');
  for (std::string input; std::getline(fields, input, '\t');)
    options.inputs.push_back(input);
  return options;
}

static std::string answer(const runner::Options &options) try {
  const runner::Request request(options, runner::MissingInputs::refuse);
  runner::Job job(request);
  const Profile profile = job.profile();
  format::write_tensors(options.output_path, job.download());
  const DeviceInfo &info = job.device.info();
  std::string text =
      "ran\t" + info.name + " (" + info.platform + ", driver " + info.driver_version + ")";
  for (const Profile::Launch &launch : profile.launches)
    text += "\t" + launch.kernel;
  return text;
} catch (const std::exception &error) {
  std::string text = error.what();
  std::ranges::replace(text, '\n', ' ');
  return "error\t" + text;
}

int main(int argc, char **argv) {
  more_options = argc > 1 ? argv[1] : "";
  for (std::string line; std::getline(std::cin, line);)
    std::cout << answer(options_of(line)) << '\n' << std::flush;
}
