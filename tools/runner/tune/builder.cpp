// Builds programs ahead of the search. A driver builds one at a time in each process, so several
// processes do this, and hand their work over through the program cache.
#include "tools/runner/tune/catalog.h"

#include "runtime/loaded_module.h"

namespace clinker::runner {

format::DeviceFacts facts_of_device(const Options &options) {
  return detail::choose_hardware(options.device).facts;
}

void build_ahead(const Tuning &tuning) {
  const detail::Hardware hardware = detail::choose_hardware(tuning.request.options.device);
  const detail::cl::Context context(hardware.device);
  const Catalog catalog(tuning, hardware.facts);
  detail::LoadedModule module(context, hardware, tuning.request.file);
  for (const std::size_t candidate : tuning.board.order) {
    if (tuning.board.is_stopping)
      return;
    std::atomic<Build> &state = tuning.board.trials[candidate].build;
    if (Build expected = Build::waiting; !state.compare_exchange_strong(expected, Build::started))
      continue;
    try {
      module.build(catalog.code, catalog.new_code(candidate));
    } catch (...) { // NOLINT(bugprone-empty-catch): the search meets it again, and reports it
    }
    state = Build::done;
  }
}

} // namespace clinker::runner
