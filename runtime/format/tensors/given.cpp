#include "runtime/format/tensors/given.h"

#include "runtime/format/number_text.h"

#include <fmt/core.h>

namespace clinker::format {

HostTensor read_value(std::string_view option, const std::string &name, const std::string &value) {
  if (is_tensor_file_name(value)) {
    const std::vector<HostTensor> same_name =
        read_tensors(value, [&](const std::string &found) { return found == name; });
    return same_name.empty() ? read_tensor(value, "") : same_name.back();
  }
  if (value == "true" || value == "false")
    return scalar(value == "true");
  if (const auto number = parse_number<std::int64_t>(value))
    return scalar(*number);
  if (const auto number = parse_number<std::uint64_t>(value))
    return scalar(*number);
  if (const auto number = parse_number<double>(value))
    return scalar(*number);
  throw Error(
      fmt::format("{} {}={}: give a number, or a file that ends in .npy, .npz or .safetensors",
                  option, name, value));
}

} // namespace clinker::format
