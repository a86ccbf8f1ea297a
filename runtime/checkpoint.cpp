// Saves and loads a model's state as .safetensors: a tensor for each variable, and the place in the
// random stream as metadata. Only a program that calls these links them, and the JSON library.
#include "runtime/c_guard.h"
#include "runtime/format/number_text.h"
#include "runtime/format/safetensors.h"
#include "runtime/host_tensor.h"
#include "runtime/state.h"

namespace clinker {
namespace {

using detail::ModelState;
using detail::reject;

/// Rises with each change to what a checkpoint holds. Every earlier version must still load.
constexpr std::uint64_t checkpoint_version = 1;
constexpr const char *version_key = "clinker.version";
constexpr const char *seed_key = "clinker.seed";
constexpr const char *calls_key = "clinker.calls";

std::uint64_t number_in(const format::Metadata &metadata, const char *key) {
  const auto found = metadata.find(key);
  const std::string text = found == metadata.end() ? "" : found->second;
  const std::optional value = format::parse_number<std::uint64_t>(text);
  if (!value)
    reject("its metadata '{}' is '{}', not a whole number", key, text);
  return *value;
}

/// Another program's file has no stream, and leaves the model's as it is.
detail::Stream stream_in(const format::Metadata &metadata, detail::Stream current) {
  if (!metadata.contains(version_key))
    return current;
  if (const std::uint64_t version = number_in(metadata, version_key); version > checkpoint_version)
    reject("it has format version {}, and this runtime reads up to {}; use a newer Clinker",
           version, checkpoint_version);
  return {number_in(metadata, seed_key), number_in(metadata, calls_key)};
}

/// For each variable, its tensor in the file or null.
std::vector<format::HostTensor *> match_tensors(const ModelState &state,
                                                std::span<format::HostTensor> tensors) {
  std::vector<format::HostTensor *> matched(state.variables.size());
  for (std::size_t i = 0; i < matched.size(); ++i) {
    const auto found =
        std::ranges::find(tensors, state.declared->variables[i].name, &format::HostTensor::name);
    if (found == tensors.end())
      continue;
    state.check_fit(i, found->dtype, found->shape, "the file's");
    matched[i] = &*found;
  }
  return matched;
}

void restore(ModelState &state, const format::Bytes &file, Match match) {
  const auto is_wanted = [&](const std::string &name) {
    const bool is_variable = state.declared && std::ranges::count(state.declared->variables, name,
                                                                  &format::Parameter::name) > 0;
    if (!is_variable && match == Match::all)
      reject("it has a tensor '{}', and the model has no such variable", name);
    return is_variable;
  };
  format::Metadata metadata;
  std::vector<format::HostTensor> tensors = format::parse_safetensors(file, is_wanted, &metadata);
  const detail::Stream stream = stream_in(metadata, state.stream);
  if (tensors.empty() && match == Match::some)
    reject("none of its tensors has the name of a variable");
  const std::vector<format::HostTensor *> matched = match_tensors(state, tensors);
  if (const auto gap = std::ranges::find(matched, nullptr);
      gap != matched.end() && match == Match::all)
    reject("it has no tensor for the variable '{}'",
           state.declared->variables[gap - matched.begin()].name);

  std::vector<AnyTensor> loaded = state.variables;
  for (std::size_t i = 0; i < matched.size(); ++i) {
    if (!matched[i])
      continue;
    format::normalize(*matched[i]);
    loaded[i] = state.allocate_like(loaded[i]);
    loaded[i].write_bytes(matched[i]->data.view);
  }
  state.variables = std::move(loaded);
  for (std::size_t i = 0; i < matched.size(); ++i)
    state.is_torn[i] = state.is_torn[i] && !matched[i];
  if (match == Match::all)
    state.stream = stream;
}

std::vector<format::Bytes> serialize(const ModelState &state) {
  std::vector<format::HostTensor> tensors;
  for (std::size_t i = 0; i < state.variables.size(); ++i)
    tensors.push_back(
        detail::host_copy(state.declared->variables[i].name, state.whole_variable(i)));
  return format::serialize_safetensors(tensors, {{version_key, std::to_string(checkpoint_version)},
                                                 {seed_key, std::to_string(state.stream.seed)},
                                                 {calls_key, std::to_string(state.stream.calls)}});
}

} // namespace

void Executable::save(const std::string &path) const {
  std::vector<format::Bytes> pieces;
  with_state([&](ModelState &state) { pieces = serialize(state); });
  detail::failing_as(ErrorKind::invalid_argument,
                     [&] { format::write_file(path, pieces, format::tensor_file_options); });
}

void Executable::load(const std::string &path, Match match) {
  const format::Bytes file =
      detail::failing_as(ErrorKind::invalid_argument, [&] { return format::map_file(path); });
  try {
    with_state([&](ModelState &state) {
      detail::failing_as(ErrorKind::invalid_argument, [&] { restore(state, file, match); });
    });
  } catch (const Error &error) {
    throw Error(error.kind(), fmt::format("cannot load '{}': {}", path, error.what()));
  }
}

} // namespace clinker

using clinker::detail::guard;
using clinker::detail::required;

clinker_status clinker_model_save(const clinker_model *model, const char *path) {
  return guard([&] { required(model, "model").save(&required(path, "path")); });
}

clinker_status clinker_model_load(clinker_model *model, const char *path, clinker_match match) {
  return guard([&] {
    required(model, "model")
        .load(&required(path, "path"),
              match == CLINKER_MATCH_SOME ? clinker::Match::some : clinker::Match::all);
  });
}
