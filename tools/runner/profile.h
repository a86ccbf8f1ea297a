// `bench --profile`: the device's time for each kernel, beside the work that the compiler counted.
#pragma once

#include "tools/runner/job.h"

#include <nlohmann/json_fwd.hpp>

namespace clinker::runner {

double exact_median(std::vector<double> values);
/// Rounded to a hundredth of a microsecond.
double median(std::vector<double> times);

/// One line, in which bytes that are not UTF-8, as a path may have, are replaced.
std::string json_text(const nlohmann::ordered_json &value);

/// A row for each kernel. Also writes the file of --chrome-trace.
nlohmann::ordered_json profile_kernels(const Request &request);
void print_profile(const nlohmann::ordered_json &rows);

} // namespace clinker::runner
