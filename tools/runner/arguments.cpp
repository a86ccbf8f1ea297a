#include "tools/runner/arguments.h"

#include "runtime/format/candidates.h"
#include "runtime/format/files.h"
#include "runtime/format/memory.h"
#include "runtime/format/number_text.h"
#include "runtime/format/sizes.h"
#include "runtime/format/tensors/given.h"

#include <clinker/element.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <map>
#include <random>

namespace clinker::runner {
namespace {

using format::Entry;
using format::Error;
using format::HostTensor;
using format::Parameter;
using format::ParameterKind;
using format::parse_number;
using format::scalar;

/// Random inputs repeat after this many elements, a prime, so that large ones are quick to make.
constexpr std::size_t random_period = 1'000'003;

struct Given {
  HostTensor tensor;
  std::string origin; ///< a file's path, or the number as typed
  bool is_number = false;
};
using GivenInputs = std::map<std::string, Given>;

struct Definitions {
  std::map<std::string, DType> dtypes;
  std::map<std::string, std::int64_t> sizes;
};

template <typename Items, typename Name> std::string list(const Items &items, Name name_of_item) {
  std::vector<std::string> seen;
  std::string text;
  for (const auto &item : items)
    if (std::string name(std::invoke(name_of_item, item)); std::ranges::count(seen, name) == 0)
      text += (seen.empty() ? "" : ", ") + seen.emplace_back(name);
  return seen.empty() ? "none" : text;
}

Definitions parse_definitions(const std::vector<std::string> &words) {
  Definitions definitions;
  for (const std::string &word : words) {
    const std::size_t equals = word.find('=');
    const std::string value = equals == std::string::npos ? "" : word.substr(equals + 1);
    if (const std::optional<DType> dtype = dtype_named(value))
      definitions.dtypes[word.substr(0, equals)] = *dtype;
    else if (const auto size = parse_number<std::int64_t>(value))
      definitions.sizes[word.substr(0, equals)] = *size;
    else
      throw Error(fmt::format("-D {}: give a size or a dtype, as in -D N=128 or -D T=f16", word));
  }
  return definitions;
}

/// The entries of the wanted graph that agree with the dtypes given by -D.
std::vector<const Entry *> find_entries(const format::Module &module, const std::string &graph,
                                        const Definitions &definitions) {
  std::vector<const Entry *> entries;
  for (const Entry &entry : module.entries)
    if (graph.empty() || entry.graph == graph)
      entries.push_back(&entry);
  if (entries.empty() || std::ranges::any_of(entries, [&](const Entry *entry) {
        return entry->graph != entries[0]->graph;
      }))
    throw Error(fmt::format("{}choose one with --graph: {}",
                            graph.empty() ? "there are several graphs; "
                                          : "there is no graph '" + graph + "'; ",
                            list(module.entries, &Entry::graph)));

  for (const auto &definition : definitions.dtypes) {
    const auto dtype_in = [&](const Entry *entry) {
      for (const auto &[name, dtype] : entry->dtype_arguments)
        if (name == definition.first)
          return name_of(dtype);
      return name_of(definition.second); // the compiler has fixed this parameter
    };
    const std::string choices = list(entries, dtype_in);
    std::erase_if(entries,
                  [&](const Entry *e) { return dtype_in(e) != name_of(definition.second); });
    if (entries.empty())
      throw Error(fmt::format("{} cannot be {}; choose one of: {}", definition.first,
                              name_of(definition.second), choices));
  }
  return entries;
}

bool has_input(const Entry &entry, const std::string &name) {
  return std::ranges::count(declared_inputs(entry), name, &Parameter::name) > 0;
}

/// A file given without a name. A .npy file is for the input of its own name, or the only input.
void read_bundle(const Entry &entry, const std::string &path, GivenInputs &given) {
  const auto is_input = [&](const std::string &name) { return has_input(entry, name); };
  const std::vector<HostTensor> tensors = format::read_tensors(path, is_input);
  if (tensors.empty() && !declared_inputs(entry).empty())
    throw Error(fmt::format("no tensor in '{0}' has the name of an input ({1}); for a file with "
                            "one tensor, write --input NAME={0}",
                            path, list(declared_inputs(entry), &Parameter::name)));
  for (const HostTensor &tensor : tensors) {
    std::string name = tensor.name;
    if (name.empty())
      name = declared_inputs(entry).size() == 1 ? declared_inputs(entry)[0].name
                                                : std::filesystem::path(path).stem().string();
    if (!is_input(name))
      throw Error(fmt::format("say which input '{0}' is for: --input NAME={0}", path));
    if (const auto [place, is_new] = given.try_emplace(name, Given{tensor, path}); !is_new)
      throw Error(
          fmt::format("input '{}' is in both '{}' and '{}'", name, place->second.origin, path));
  }
}

/// An input that is named on the command line overrides the one in a file of several.
GivenInputs read_inputs(const Entry &entry, const std::vector<std::string> &words) {
  GivenInputs named;
  GivenInputs bundled;
  for (const std::string &word : words) {
    const std::size_t equals = word.find('=');
    const std::string name = word.substr(0, equals);
    if (equals != std::string::npos && has_input(entry, name)) {
      const std::string value = word.substr(equals + 1);
      const Given read{format::read_value("--input", name, value), value,
                       !format::is_tensor_file_name(value)};
      if (!named.try_emplace(name, read).second)
        throw Error(fmt::format("input '{}' is given twice", name));
    } else if (equals == std::string::npos || std::filesystem::exists(word)) {
      read_bundle(entry, word, bundled);
    } else {
      throw Error(fmt::format("{} has no input '{}'; its inputs are: {}", entry.graph, name,
                              list(declared_inputs(entry), &Parameter::name)));
    }
  }
  named.merge(bundled);
  return named;
}

DType dtype_of_input(const Parameter &parameter) {
  return parameter.kind == ParameterKind::size ? DType::i64 : parameter.dtype;
}

/// The fewer files that an entry refuses, the better; then the fewer that change kind, the fewer
/// that are converted, and the fewer bytes that those lose.
std::array<std::size_t, 4> misfit(const Entry &entry, const GivenInputs &given) {
  std::array<std::size_t, 4> counts{};
  for (const Parameter &parameter : entry.given_inputs()) {
    const auto found = given.find(parameter.name);
    if (found == given.end())
      continue;
    const DType from = found->second.tensor.dtype;
    const DType to = dtype_of_input(parameter);
    if (found->second.is_number) {
      counts[1] += is_float(from) && !is_float(to);
      continue;
    }
    counts[0] += !format::is_convertible(from, to);
    counts[1] += is_float(from) != is_float(to);
    counts[2] += from != to;
    counts[3] += size_of(DType::f64) - size_of(to);
  }
  return counts;
}

HostTensor adapt(const Parameter &parameter, const Given &given) {
  const DType dtype = dtype_of_input(parameter);
  HostTensor tensor = given.tensor;
  try {
    if (!given.is_number && !format::is_convertible(tensor.dtype, dtype))
      throw Error(fmt::format("it has dtype {0}, but must be {1}; save it as {1}",
                              name_of(tensor.dtype), name_of(dtype)));
    if (parameter.kind != ParameterKind::tensor && tensor.data.view.size() != size_of(tensor.dtype))
      throw Error(
          fmt::format("it has shape {}, but must be one number", format::shape_text(tensor.shape)));
    if (const auto value = parse_number<double>(given.origin); value && is_float(dtype))
      tensor = scalar(*value); // 16777217 is rounded, as 16777217.0 is
    return format::convert(tensor, dtype);
  } catch (const Error &error) {
    throw Error(fmt::format("input '{}' ({}): {}", parameter.name, given.origin, error.what()));
  }
}

/// Normal floats and any bytes. Other integers are 0 or 1, since they may be indices.
void fill_randomly(std::span<std::byte> data, DType dtype, std::mt19937 &generator) {
  const std::size_t period = std::min(data.size(), random_period * size_of(dtype));
  std::normal_distribution<double> normal;
  visit_dtype(dtype, [&]<typename T>(T element) {
    for (std::size_t offset = 0; offset < period; offset += sizeof element) {
      const unsigned mask = dtype == DType::u8 ? 0xff : 1;
      element = static_cast<T>(is_float(dtype) ? normal(generator) : generator() & mask);
      std::memcpy(&data[offset], &element, sizeof element);
    }
  });
  for (std::size_t offset = period; offset < data.size(); offset += period)
    std::memcpy(&data[offset], data.data(), std::min(period, data.size() - offset));
}

HostTensor random_tensor(DType dtype, const std::vector<std::int64_t> &shape,
                         std::mt19937 &generator) {
  const auto fill = [&](std::span<std::byte> data) { fill_randomly(data, dtype, generator); };
  return {"", dtype, shape, format::make_bytes(format::byte_count(dtype, shape), fill)};
}

std::vector<std::int64_t> state_sizes(const format::State &state, const Definitions &definitions) {
  std::vector<std::int64_t> sizes;
  for (const std::string &name : state.sizes) {
    if (!definitions.sizes.contains(name))
      throw Error(fmt::format("a variable has the size {0}; set it with -D {0}=VALUE", name));
    sizes.push_back(definitions.sizes.at(name));
  }
  return sizes;
}

using Values = std::vector<std::optional<HostTensor>>;

/// The entry's sizes, which also checks the inputs before a device is opened.
std::vector<std::int64_t> sizes_for(const Entry &entry, const Values &values,
                                    const Definitions &definitions) {
  format::KnownSizes known(entry);
  for (const auto &[name, size] : definitions.sizes)
    known.set_symbol(entry, name, size);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Parameter &parameter = entry.given_inputs()[i];
    if (values[i] && parameter.kind == ParameterKind::tensor)
      known.shapes[i] = values[i]->shape;
    if (values[i] && parameter.kind == ParameterKind::size)
      known.set_symbol(entry, parameter.name,
                       *reinterpret_cast<const std::int64_t *>(values[i]->data.view.data()));
  }
  try {
    return format::evaluate_sizes(entry, format::bind_symbols(entry, known), {});
  } catch (const Error &error) {
    throw Error(entry.graph + ": " + error.what());
  }
}

} // namespace

Arguments gather_arguments(const format::Module &module, const Options &options,
                           MissingInputs missing) {
  const Definitions definitions = parse_definitions(options.definitions);
  const std::vector<const Entry *> entries = find_entries(module, options.graph, definitions);
  const GivenInputs given = read_inputs(*entries[0], options.inputs);
  const Entry &entry = **std::ranges::min_element(
      entries, {}, [&](const Entry *candidate) { return misfit(*candidate, given); });

  Values values;
  for (const Parameter &parameter : entry.given_inputs()) {
    const bool is_size = parameter.kind == ParameterKind::size;
    if (given.contains(parameter.name))
      values.emplace_back(adapt(parameter, given.at(parameter.name)));
    else if (is_size && definitions.sizes.contains(parameter.name))
      values.emplace_back(scalar(definitions.sizes.at(parameter.name)));
    else if (parameter.name.starts_with(format::selector_prefix))
      values.emplace_back(scalar(std::int64_t{0}));
    else if (!is_size && missing == MissingInputs::make_random)
      values.emplace_back();
    else
      throw Error(fmt::format("{0} needs the input '{1}', {2}; give it with --input {1}={3}",
                              entry.graph, parameter.name, parameter.declared,
                              parameter.kind == ParameterKind::tensor ? "FILE" : "NUMBER"));
  }

  Arguments arguments{.entry = static_cast<std::size_t>(&entry - module.entries.data())};
  if (module.state)
    arguments.state_sizes = state_sizes(*module.state, definitions);
  arguments.sizes = sizes_for(entry, values, definitions);
  std::mt19937 generator;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Parameter &parameter = entry.given_inputs()[i];
    arguments.values.push_back(
        values[i] ? *values[i]
                  : random_tensor(parameter.dtype, format::shape_of(parameter, arguments.sizes),
                                  generator));
  }
  return arguments;
}

} // namespace clinker::runner
