// The name by which a tuning file knows a launch's kernels. It holds their operations, dtypes and
// sizes, and none of their names, lines or values, so that other edits of the model leave it alone.
#pragma once

#include "compiler/ir/Graph.h"

#include <map>

namespace clinker {

struct KernelKey {
  explicit KernelKey(llvm::ArrayRef<const Graph *> Bodies);

  std::string Hash;
  std::map<std::string, Expr> Sizes; ///< the run-time ones, by their names in a tuning file
};

} // namespace clinker
