// A group of graph nodes as stores inside one loop nest, which is the form that planners look at.
#pragma once

#include "compiler/codegen/Term.h"
#include "compiler/ir/Graph.h"

namespace clinker {

/// Axes are variables, outermost first. Dimensions that every access walks together are one axis.
struct Nest {
  /// The axes whose points are independent of each other.
  Index Rows;
  /// The axes that every reduction and scan runs over. A store that uses them sweeps the row.
  Index Along;
  std::vector<Store> Stores;

  Expr rowCount() const;
  Expr rowLength() const;
  bool sweeps(const Store &S) const { return S.movesAlong(Along); }
  bool hasSweep() const;
};

/// Updates that are combined into a buffer, once that has been filled.
struct Scattering {
  /// The updates run along the rows. Its two stores have no buffer, and hold the keys and values.
  Nest Updates;
  /// An update's offset in the buffer, over the rows and a variable that stands for its key.
  Expr At, Key;
  Combiner How;
  /// If set, each update replaces its element in this buffer, which holds the others already.
  const Buffer *Replaces = nullptr;

  const Term *keys() const { return Updates.Stores[0].Value; }
  const Term *values() const { return Updates.Stores[1].Value; }
  Expr places() const { return extentOf(Key); }
};

/// The order that a nest's stores follow: they run along the ranks of each row.
struct Sorting {
  /// Has the same rows. Its one store has no buffer, and holds the keys.
  Nest Keys;
  /// Stands in the stores for the u32 position of the key that has their rank.
  static const Term *found();
};

/// A loop that makes a nest's stores once in each round. Each store's buffer stands for a carried
/// value, which the nest's loads from that buffer read as the round begins.
struct Rounds {
  struct Value {
    std::string Name;
    const Term *First;    ///< null for a record, whose store is made as it stands
    const Buffer *Result; ///< null where nothing needs it
  };
  const Term *Count, *Round;
  std::vector<Value> Values = {}; ///< by store
  std::optional<size_t> Condition = {};

  Terms firstValues() const;
};

struct Group {
  Nest Main;
  /// Reductions over the rows of `Main`, one for each position along them.
  std::optional<Nest> Across;
  /// Bounds on every index that is computed.
  Index Reach;
  /// Goes into the one store of `Main`.
  std::optional<Scattering> Scatter;
  std::optional<Sorting> Sort;
  std::optional<Rounds> Repeats;

  llvm::SmallVector<const Nest *, 2> nests() const;
};

/// A node to compute in full, and where it goes; nowhere, for one that only reports faults.
struct Root {
  const Node *Value;
  const Buffer *To;
};

/// `Stored` gives the buffer of a node that is read from memory, and null for one to compute.
/// `Inputs` is as for TermLowering. An update's root has the buffer of its base.
/// The error says why the roots fit no single nest.
llvm::Expected<Group>
lowerGroup(llvm::ArrayRef<Root> Roots, llvm::function_ref<const Buffer *(const Node *)> Stored,
           llvm::function_ref<const Term *(const Node *, const Index &)> Inputs = {});

Shape extentsOf(llvm::ArrayRef<Expr> Axes);
Expr flatIndexOf(llvm::ArrayRef<Expr> Axes);
/// Every reduction in the terms, inner ones first.
Terms reductionsIn(llvm::ArrayRef<const Term *> Roots);
/// The loads in the terms, without those that only give another its index.
Terms loadsOf(llvm::ArrayRef<const Term *> Roots);
/// Every load in the terms, and the target of every store in the form of a load.
Terms accessesOf(llvm::ArrayRef<Store> Stores);
/// The sizes of the buffers that the stores access.
Index reachOf(llvm::ArrayRef<Store> Stores);
/// Splits axes wherever the stores divide one by a factor of its extent.
void splitAxes(Index &Axes, std::vector<Store> &Stores);

} // namespace clinker
