// Chooses among the traced values that the front end gives a graph.
#pragma once

#include "compiler/ir/Graph.h"

namespace clinker {

/// The outputs that are traced values.
llvm::MutableArrayRef<Output> tracesOf(Graph &G);
/// A node to store in the place of a traced value, so that its other uses keep their precision.
Node *observed(Graph &G, Node *Value);
/// Keeps the values of these names, or with no names all. An unknown name is an error.
llvm::Error chooseTraces(Program &P, llvm::ArrayRef<std::string> Names);

} // namespace clinker
