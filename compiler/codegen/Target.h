// What schedules and the cost model know about each kind of device.
#pragma once

#include "runtime/format/module.h"

namespace clinker {

struct Choices;

struct TargetInfo {
  format::Target Id;
  /// Work-items in an ordinary group. At 1, a work-item loops and never meets a barrier.
  unsigned GroupSize;
  unsigned LargestGroup;
  /// Work-items that can exchange registers, or 1.
  unsigned Warp;
  /// A group's local memory; on a CPU, the private arrays that stay in the second-level cache.
  unsigned LocalBytes;
  /// This many groups fill a large device of the kind.
  unsigned EnoughGroups;
  /// The processors that the rates below are shared among.
  unsigned Processors;
  /// The cost model, in microseconds.
  double LaunchTime, BytesPerMicrosecond, OperationsPerMicrosecond;
  /// Set in the copy with which one kernel is planned for `clinker tune`, or from its file.
  Choices *Tuning = nullptr;

  /// For planners, not emitters: the default, or the one of `Values`, up to `Most`, that tuning
  /// wants. Each must give a right kernel, whatever else is chosen. Tuning files hold the name.
  int64_t choose(const char *Name, int64_t Default, std::initializer_list<int64_t> Values,
                 int64_t Most = INT64_MAX) const;
  bool serial() const { return GroupSize == 1; }
  std::string_view name() const { return format::target_name(Id); }
};

inline const TargetInfo &infoOf(format::Target Id) {
  static constexpr TargetInfo Table[] = {
      {format::Target::generic, 256, 256, 1, 32 << 10, 1024, 128, 4, 2e6, 15e6},
      {format::Target::nvidia, 256, 1024, 32, 48 << 10, 1024, 128, 4, 4e6, 25e6},
      {format::Target::cpu, 1, 1, 1, 256 << 10, 32, 4, 5, 4e4, 2e5},
  };
  return Table[static_cast<size_t>(Id)];
}

/// Lanes of a vector on the cpu target: one AVX-512 register of f32, or two of AVX2.
inline constexpr unsigned CpuLanes = 16;

} // namespace clinker
