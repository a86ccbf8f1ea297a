// Turns one fused graph into a launch plan and the kernels that it names, for one target.
#pragma once

#include "compiler/codegen/Helpers.h"
#include "passes/Fusion.h"
#include "passes/Lowering.h"
#include "passes/SizeProgram.h"
#include "runtime/format/hash.h"

namespace clinker {

/// The kernels of one target. Those with the same text are one, whichever entry asked for them.
struct KernelLibrary {
  explicit KernelLibrary(const TargetInfo &Target) : Helpers(Target) {}

  HelperLibrary Helpers;
  std::vector<format::Kernel> Kernels;
  llvm::StringMap<uint32_t> ByText;
  llvm::StringMap<unsigned> NameCounts;
};

/// The constants of a module. The same bytes are there once.
struct ConstantPool {
  std::vector<Bytes> Constants;
  std::map<std::pair<const std::byte *, size_t>, uint32_t> ByAddress;
  /// Graphs that share a weight each lay it out, to the same bytes.
  std::map<format::Hash, uint32_t> ByContent;
};

struct PlanContext {
  format::Entry &Entry;
  SizeProgram &Sizes;
  KernelLibrary &Library;
  ConstantPool &Pool;
  bool ForProfile;
  Tuning *Tuned;
};

/// Appends the plan to the entry.
llvm::Expected<PlanReport> buildPlan(const Fused &F, PlanContext Context);

} // namespace clinker
