// Checks that a graph keeps the rules that Graph.h states.
#pragma once

#include "compiler/ir/Graph.h"

namespace clinker {

/// The first broken rule, as a Diagnostic at the node that breaks it. Bodies are checked too.
llvm::Error verify(const Graph &G);

} // namespace clinker
