// What a model keeps between calls. A graph takes each part that it uses as one more input, and
// gives the new value of each variable that it writes as one more output.
#pragma once

#include "compiler/frontend/Value.h"

#include "llvm/ADT/StringMap.h"

namespace clinker::frontend {

struct Binding;
class Context;

/// The state of a whole program, which its graphs share.
class ModelState {
public:
  ModelState() { Built.Initializer.Name = "reset"; }

  /// Adds a variable, whose first value is a node of the initializer, and gives its number.
  llvm::Expected<uint32_t> add(const Context &C, const std::string &Name, Node *Initial);
  std::optional<uint32_t> find(llvm::StringRef Name) const;

  ProgramState Built;
  /// For each `var`: its number, or a list of them in the form of its value, or Poison.
  std::map<const Binding *, Value> Declared;
  /// What each size in a variable's type stands for: its symbol, or what -D has fixed.
  llvm::StringMap<Value> Sizes;
  /// For each of an optimizer's slots, the variables that it was made with.
  llvm::StringMap<std::string> SlotGroups;
  bool IsRandom = false;

private:
  llvm::StringMap<uint32_t> Numbers;
};

/// One graph's use of the state.
class GraphState {
public:
  GraphState(Graph &G, ModelState &Model) : Model(Model), G(G) {}

  ModelState &Model;

  bool isInitializer() const { return &G == &Model.Built.Initializer; }
  /// A reference to the variable of that number, or lists of them for lists of numbers.
  Value reference(const Value &Numbers);
  std::map<uint32_t, Variable> &variables() { return Variables; }
  /// u32 words that no other draw of any call or round gives.
  Node *draw(Context &C, const Shape &Sizes);
  /// Whether the node's value may differ from one call to the next, by the state alone.
  bool holds(const Node *N) const;
  /// Completes the graph's inputs and outputs, once its own are there.
  void finish();

private:
  Node *input(format::StatePart Part, std::string Name, TensorType Type, ParameterKind Kind);

  Graph &G;
  std::map<uint32_t, Variable> Variables;
  llvm::DenseMap<const Node *, format::StatePart> Parts;
  Node *Seed = nullptr, *Calls = nullptr;
  int64_t Draws = 0;
};

/// An error if `New` is a tensor of another dtype than the variable's.
llvm::Error requireDTypeOf(const Context &C, const Variable &Target, const Value &New);
/// Gives the variable a new value of its own type.
llvm::Error write(Context &C, Variable &Target, const Value &New);

} // namespace clinker::frontend
