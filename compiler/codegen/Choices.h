// What planners have asked through TargetInfo::choose for one kernel, and what they are told.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

namespace clinker {

struct Choices {
  /// A planner that does not offer one of these values keeps its default.
  std::map<std::string, int64_t> Wanted;
  /// By name: the values that some planner would have taken in place of its default.
  std::map<std::string, std::set<int64_t>> Offered = {};
};

} // namespace clinker
