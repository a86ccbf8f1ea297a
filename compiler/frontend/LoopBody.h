// A loop's body is evaluated into the graph around it. Closing the loop moves the nodes that differ
// from round to round into a body of their own, so all other work is done once, before the loop.
#pragma once

#include "compiler/frontend/Context.h"

namespace clinker::frontend {

struct CarriedNodes {
  std::string Name;
  Node *First;
  Node *Now; ///< stands for the value as a round begins
  Node *Next = nullptr;
};

struct LoopNodes {
  Node *Count;
  std::vector<CarriedNodes> Carried = {};
  /// With a condition, which is the last carried value: where the nodes that give its next begin.
  std::optional<size_t> ConditionStart = {};
  size_t FirstEffect = 0;
};

/// An error at the first of the body's nodes whose shape depends on the counter.
llvm::Error requireFixedShapes(Context &C, const OpenLoop &L);

/// Takes the body's nodes out of the graph, and gives the loop that runs them, not yet added.
llvm::Expected<Node> closeLoop(Context &C, const OpenLoop &L, LoopNodes Parts);

} // namespace clinker::frontend
