// The adjoint of reading through an index map: each element of the source gets the sum of the
// gradients of the elements that read it.
#pragma once

#include "compiler/ir/Builder.h"

namespace clinker {

/// `Map` ranges over the gradient's shape, and `Indices` are the tensors of its lookups.
Node *adjointOfMap(Builder &B, Node *Gradient, const Shape &Source, const IndexMap &Map,
                   llvm::ArrayRef<Node *> Indices = {});

} // namespace clinker
