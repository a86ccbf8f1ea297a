// The graph IR: a list of nodes, each after its operands, over a few primitives. Products,
// convolutions and every other composite are made of these, and schedules find them by structure.
#pragma once

#include "compiler/ir/Elementwise.h"
#include "compiler/ir/Extern.h"
#include "compiler/ir/IndexMap.h"
#include "compiler/support/Diagnostic.h"
#include "runtime/format/module.h"

#include <memory>
#include <variant>

namespace clinker {

struct TensorType {
  DType Element = DType::f32;
  Shape Sizes;

  size_t rank() const { return Sizes.size(); }
  Expr count() const { return product(Sizes); }
  /// "f32[N, 4096]"
  std::string str() const { return std::string(name_of(Element)) + shapeText(Sizes); }
  bool operator==(const TensorType &) const = default;
};

enum class Op : uint8_t {
  /// A parameter of the graph, or of a body: ParameterKind. A scalar has rank 0. A size is an i64
  /// of rank 0 with no uses, and the graph reads the symbol of its name instead.
  Input,
  /// Every element is one Scalar. That of an f16 or bf16 splat is an f32, as its literals are.
  Splat,
  /// Dense row-major Bytes.
  Constant,
  /// The integer value of an Expr over the node's axes and the sizes: iota, and a size as a value.
  Index,
  /// Fn of operands that all have the node's shape.
  Elementwise,
  /// An ExternFunction of operands that have the node's shape, and its parameters' dtypes.
  Extern,
  /// (x): the same elements in row-major order. View folding turns it into a View.
  Reshape,
  /// (x, indices...): x at an IndexMap with no guards. Each index tensor has the node's shape, an
  /// integer dtype and values within the extent of its lookup variable; with any, this is a gather.
  View,
  /// (x, base): x at an IndexMap where its guards hold, and elsewhere base, which has the node's
  /// type. This is pad, concat and slice update. Only the side that is chosen is read.
  Place,
  /// (x): a Reduction. The reduced axes are dropped.
  Reduce,
  /// (x): the inclusive running Reduction along its one axis.
  Scan,
  /// (base, updates, keys): base, with each update combined into it by a Reduction's Sum or Max.
  /// The updates have base's other axes and then one more. An update's i64 key is its row-major
  /// position among the Reduction's axes; a negative key drops the update.
  Scatter,
  /// (keys): the i64 positions of the least keys along the last axis, least first, and of equal
  /// keys the earlier. Keys are unsigned, and the node's last size says how many are kept.
  Sort,
  /// (base, x, ok, positions...): base, with each element of x written where an IndexMap over x's
  /// axes says, if the bool ok holds. The positions are the map's lookups. They and ok have either
  /// no axes or x's last, along which a later write wins; no other elements meet.
  Update,
  /// (x, ok): x. Where the bool tensor ok is false the call reports a fault: the std::string.
  Check,
  /// (operands...): launches that compute Body, whose inputs are the operands. It has no type.
  Kernel,
  /// (count, first values..., fixed values...): runs Body `count` times, an i64 of rank 0. Body
  /// takes the round, the carried values and the fixed ones, and gives the carried values' next.
  /// An unsigned names a carried bool that ends the loop where it is false. It has no type. A loop
  /// whose body has effects runs even if nothing uses it.
  Loop,
  /// (node): the result, numbered by an unsigned, of a node with a Body.
  Result,
};

enum class Reducer : uint8_t {
  Sum,
  Product,
  Max, ///< propagates NaN; on bool it is `any`
  Min,
  ArgMax, ///< the i64 row-major position, among the reduced axes, of the first maximum or NaN
  ArgMin,
};

inline bool givesPosition(Reducer How) { return How == Reducer::ArgMax || How == Reducer::ArgMin; }

/// The dtype of its arithmetic, and of its literals.
inline DType computedAs(DType Type) { return is_storage_float(Type) ? DType::f32 : Type; }

struct Reduction {
  Reducer How = Reducer::Sum;
  llvm::SmallVector<unsigned, 4> Axes; ///< rising
  bool operator==(const Reduction &) const = default;
};

using format::Bytes;
using format::ParameterKind;
using Attribute = std::variant<std::monostate, ParameterKind, Scalar, Bytes, Expr, Fn, IndexMap,
                               Reduction, std::string, unsigned, const ExternFunction *>;

struct Graph;

struct Node {
  Op Kind = Op::Input;
  TensorType Type;
  llvm::SmallVector<Node *, 3> Operands = {};
  Attribute Attr = {};
  std::shared_ptr<Graph> Body = {};
  Location Loc = {};     ///< the user's line, also where the library made the node
  std::string Name = {}; ///< the user's name for the value, if any; not unique
  unsigned Id = 0;       ///< its position in Graph::Nodes

  template <typename T> const T &get() const { return std::get<T>(Attr); }
  bool is(Fn F) const { return Kind == Op::Elementwise && get<Fn>() == F; }
  DType dtype() const { return Type.Element; }
  const Shape &shape() const { return Type.Sizes; }
};

struct Output {
  std::string Name;
  Node *Value;
};

/// Checked at each call: Condition >= 0. Each "{}" in the message stands for the next of Values.
struct Requirement {
  Expr Condition;
  std::string Message;
  llvm::SmallVector<Expr, 4> Values;
  Location Loc;
};

struct Graph {
  std::string Name;
  Location Loc;
  std::vector<std::pair<std::string, DType>> DTypeArguments;
  std::vector<Requirement> Requirements;
  std::vector<std::unique_ptr<Node>> Nodes;
  std::vector<Node *> Inputs;
  std::vector<Output> Outputs;
  /// Nodes that are computed in full even if nothing uses them, for the faults that they report.
  std::vector<Node *> Effects;
  /// What the last inputs and outputs are, as in format::Entry.
  std::vector<format::StatePart> StateInputs = {};
  std::vector<uint32_t> StateOutputs = {};
  /// The outputs before those are traced values, which were named at these places.
  std::vector<Location> Traces = {};
};

/// As format::State.
struct ProgramState {
  std::vector<std::string> Sizes;
  std::vector<std::pair<std::string, TensorType>> Variables;
  Graph Initializer;
};

/// What one source file compiles to: a graph for each entry point.
struct Program {
  std::string Name;
  std::vector<Graph> Graphs;
  std::optional<ProgramState> State = {};
};

} // namespace clinker
