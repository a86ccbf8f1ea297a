// The description is a line of dtypes, and then the text of a tuning file.
#include "runtime/format/candidates.h"

#include "runtime/format/files.h"

#include <algorithm>
#include <sstream>

namespace clinker::format {

static constexpr std::string_view magic = "clinker candidates";

std::span<const Parameter> declared_inputs(const Entry &entry) {
  const std::span<const Parameter> given = entry.given_inputs();
  return {given.begin(), std::ranges::find_if(given, [](const Parameter &input) {
            return input.name.starts_with(selector_prefix);
          })};
}

void add_selectors(Entry &entry) {
  const std::size_t first = entry.given_inputs().size();
  std::uint32_t count = 0;
  for (const std::string &symbol : entry.symbols)
    if (symbol.starts_with(selector_prefix))
      entry.inputs.insert(entry.inputs.begin() + static_cast<std::ptrdiff_t>(first + count++),
                          {symbol, ParameterKind::size, DType::i64, {}, "size"});

  // The model's state stays last.
  const auto shift_input = [&](std::uint32_t &input) { input += input >= first ? count : 0; };
  const auto shift = [&](Argument &argument) {
    if (argument.kind == ArgumentKind::input || argument.kind == ArgumentKind::scalar)
      shift_input(argument.index);
  };
  for (Plan &plan : entry.plans) {
    for (Launch &launch : plan.launches)
      std::ranges::for_each(launch.arguments, shift);
    for (Loop &loop : plan.loops)
      std::ranges::for_each(loop.count.terms, shift, &CountTerm::value);
    std::ranges::for_each(plan.carried, shift, &Carried::initial);
    std::ranges::for_each(plan.in_place, shift_input, &InPlace::input);
  }
}

void attach_candidates(Module &module, const Candidates &candidates) {
  std::string text(magic);
  for (const DType dtype : candidates.coarsest)
    text.append(" ").append(name_of(dtype));
  TuningFile file;
  for (const TunedKernel &candidate : candidates.list)
    file.append(candidate);
  module.constants.push_back(own_bytes(text + "\n" + file.text()));
}

Candidates candidates_of(const Module &module) {
  const std::string_view text =
      module.constants.empty() ? "" : as_text(module.constants.back().view);
  const std::size_t end = text.find('\n');
  Candidates candidates;
  if (text.starts_with(magic) && end != std::string_view::npos) {
    std::istringstream words(std::string(text.substr(magic.size(), end - magic.size())));
    for (std::string word; words >> word && dtype_named(word);)
      candidates.coarsest.push_back(*dtype_named(word));
  }
  if (candidates.coarsest.empty() || candidates.coarsest.size() != module.entries.size())
    throw Error("this module has no candidates; write one with clinker tune --candidates");
  candidates.list = TuningFile(text.substr(end), "the module's candidates").kernels();
  return candidates;
}

} // namespace clinker::format
