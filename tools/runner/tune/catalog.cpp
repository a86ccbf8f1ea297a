#include "tools/runner/tune/catalog.h"

#include <algorithm>
#include <set>

namespace clinker::runner {

using format::Launch;
using format::SizeOp;

template <typename List, typename Value, typename Projection = std::identity>
static std::size_t position_in(const List &list, const Value &value, Projection projection = {}) {
  return std::ranges::find(list, value, projection) - list.begin();
}

static bool is_made(const Launch &launch, std::span<const std::int64_t> sizes) {
  return sizes[launch.when] > 0 && sizes[launch.groups[0]] > 0;
}

Catalog::Catalog(const Tuning &tuning, const format::DeviceFacts &facts)
    : code(position_in(tuning.request.module.code, tuning.board.target, &format::Code::target)),
      list_(tuning.candidates.list), entry_(tuning.request.entry()), plan_(entry_.plans[code]),
      facts_(facts), symbols_(entry_.symbols.size()) {
  for (std::size_t i = 0; i < entry_.sizes.size(); ++i)
    if (entry_.sizes[i].op == SizeOp::symbol)
      symbols_[entry_.sizes[i].a] = tuning.request.arguments.sizes[i];
  for (std::size_t candidate = 0; candidate < list_.size(); ++candidate) {
    const std::string selector = std::string(format::selector_prefix) + list_[candidate].key;
    const std::size_t symbol = position_in(entry_.symbols, selector);
    if (list_[candidate].target != tuning.board.target || symbol == symbols_.size())
      continue;
    const std::size_t kernel = position_in(kernels, symbol, &Kernel::symbol);
    if (kernel == kernels.size())
      kernels.push_back({position_in(entry_.inputs, selector, &format::Parameter::name), symbol});
    kernels[kernel].candidates.push_back(candidate);
  }
  find_launches();
}

/// A launch belongs to the kernel whose selector its guard reads.
void Catalog::find_launches() {
  std::vector<std::size_t> owners;
  for (const format::SizeNode &node : entry_.sizes)
    if (node.op == SizeOp::symbol)
      owners.push_back(position_in(kernels, static_cast<std::size_t>(node.a), &Kernel::symbol));
    else if (node.op >= SizeOp::add && node.op <= SizeOp::maximum)
      owners.push_back(std::min(owners[node.a], owners[node.b]));
    else
      owners.push_back(kernels.size());
  for (std::size_t position = 0; position < plan_.launches.size(); ++position)
    if (const std::size_t owner = owners[plan_.launches[position].when]; owner < kernels.size())
      kernels[owner].launches.push_back(position);
}

const Catalog::Kernel &Catalog::kernel_of(std::size_t candidate) const {
  return *std::ranges::find_if(kernels, [&](const Kernel &kernel) {
    return std::ranges::binary_search(kernel.candidates, candidate);
  });
}

std::int64_t Catalog::selection(std::size_t candidate) const {
  if (candidate == Board::none)
    return 0;
  return static_cast<std::int64_t>(position_in(kernel_of(candidate).candidates, candidate)) + 1;
}

std::vector<std::int64_t> Catalog::sizes_with(std::size_t candidate) const {
  std::vector<std::int64_t> symbols = symbols_;
  if (candidate != Board::none)
    symbols[kernel_of(candidate).symbol] = selection(candidate);
  return format::evaluate_sizes(entry_, symbols, facts_);
}

std::vector<std::int64_t> Catalog::fingerprint(const Kernel &kernel, std::size_t candidate) const {
  const std::vector<std::int64_t> sizes = sizes_with(candidate);
  std::vector<std::int64_t> numbers;
  for (const std::size_t position : kernel.launches) {
    const Launch &launch = plan_.launches[position];
    if (!is_made(launch, sizes))
      continue;
    numbers.insert(numbers.end(), {launch.kernel, sizes[launch.groups[0]]});
    for (const format::Argument argument : launch.arguments)
      if (argument.kind == format::ArgumentKind::size32 ||
          argument.kind == format::ArgumentKind::size64)
        numbers.push_back(sizes[argument.index]);
  }
  return numbers;
}

std::vector<std::size_t> Catalog::distinct(const Kernel &kernel) const {
  std::set<std::vector<std::int64_t>> seen{fingerprint(kernel, Board::none)};
  std::vector<std::size_t> found;
  for (const std::size_t candidate : kernel.candidates)
    if (seen.insert(fingerprint(kernel, candidate)).second)
      found.push_back(candidate);
  return found;
}

std::vector<std::uint32_t> Catalog::new_code(std::size_t candidate) const {
  const std::vector<std::int64_t> own = sizes_with(candidate), usual = sizes_with(Board::none);
  std::set<std::uint32_t> found;
  for (const Launch &launch : plan_.launches)
    if (is_made(launch, own))
      found.insert(launch.kernel);
  for (const Launch &launch : plan_.launches)
    if (is_made(launch, usual))
      found.erase(launch.kernel);
  return {found.begin(), found.end()};
}

std::vector<std::size_t> Catalog::scratch_bytes() const {
  const std::vector<std::int64_t> sizes = sizes_with(Board::none);
  std::vector<std::size_t> bytes(plan_.scratch.size());
  std::ranges::transform(plan_.scratch, bytes.begin(),
                         [&](format::SizeId id) { return std::max<std::int64_t>(sizes[id], 0); });
  return bytes;
}

format::TunedKernel Catalog::entry_for(std::size_t candidate) const {
  format::TunedKernel entry = list_[candidate];
  for (std::size_t symbol = 0; symbol < symbols_.size(); ++symbol)
    if (const auto size = entry.sizes.find(format::as_word(entry_.symbols[symbol]));
        size != entry.sizes.end())
      size->second = symbols_[symbol];
  return entry;
}

} // namespace clinker::runner
