// Runs one module after another for test/execution/search.py, since starting a driver takes longer
// than most graphs do. Its first argument is added to the options of each build. Two more plant a
// fault: they are a text in the kernels' source, and what replaces it.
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

static std::string more_options, right_text, wrong_text;

// NOLINTNEXTLINE(readability-identifier-naming)
cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **strings,
                                     const size_t *lengths, cl_int *errcode_ret) {
  std::string source;
  for (cl_uint i = 0; i < count; ++i)
    source.append(strings[i], lengths[i]);
  if (const size_t at = source.find(right_text); at != std::string::npos)
    source.replace(at, right_text.size(), wrong_text);
  const char *text = source.c_str();
  const auto real =
      reinterpret_cast<decltype(&clCreateProgramWithSource)>(dlsym(RTLD_NEXT, __func__));
  return real(context, 1, &text, nullptr, errcode_ret);
}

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

/// The first line opens the device, with its target, for all that follow.
static std::string answer(const runner::Options &options, std::optional<Device> &device) try {
  const runner::Request request(options, runner::MissingInputs::refuse);
  runner::Job job(request, false, device);
  device = job.device;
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
  const std::array settings{&more_options, &right_text, &wrong_text};
  for (int i = 1; i < argc; ++i)
    *settings.at(i - 1) = argv[i];
  std::optional<Device> device;
  for (std::string line; std::getline(std::cin, line);)
    std::cout << answer(options_of(line), device) << '\n' << std::flush;
}
