// The graph that is being built, and the place in the user's source that errors, requirements and
// new nodes belong to.
#pragma once

#include "compiler/frontend/Counters.h"
#include "compiler/frontend/State.h"
#include "compiler/ir/Builder.h"

#include "llvm/ADT/DenseSet.h"

namespace clinker::frontend {

class Loader;

/// What with_gradient has said of a value.
struct OwnGradient {
  std::vector<Node *> Inputs; ///< null for one that is no tensor
  const Function *Rule = nullptr;
  std::vector<Value> Arguments; ///< those of the rule, after the gradient and the value
};

/// Builder::Loc is the innermost place in the user's code; it never points into the library.
class Context : public Builder {
public:
  Context(Graph &G, Loader &Files, ModelState &Model) : Builder(G), Files(Files), State(G, Model) {}

  struct ActiveCall {
    llvm::StringRef Name;
    Location From;
    bool IntoLibrary;
  };
  std::vector<ActiveCall> Calls; ///< outermost first
  Loader &Files;
  GraphState State;
  std::map<const Node *, OwnGradient> OwnGradients;
  Counters Loops;
  /// A constant's nodes belong to no loop, though its first use may be inside one.
  llvm::DenseSet<const Node *> OfConstants;
  /// Calls a function of the language, for the built-in ones that take one.
  std::function<llvm::Expected<Value>(const Function &, std::vector<Value>)> Call;

  /// An error here, with the chain of calls as its notes. The text is made by fillIn.
  llvm::Error fail(llvm::StringRef Format, llvm::ArrayRef<Value> Arguments = {}) const;
  /// An error now if `Truth` is false, and a requirement of the graph if it is a Condition.
  llvm::Error require(const Value &Truth, llvm::StringRef Format, llvm::ArrayRef<Value> Arguments);
  /// Takes back the graph's requirements from that position on.
  void dropRequirements(size_t First);
  /// "sum: " while the user's call of that library function is evaluated.
  std::string subject() const;

  /// These fail for a value of another kind. `What` names it for the error: "an axis".
  llvm::Expected<Expr> toSize(const Value &V, llvm::StringRef What) const;
  llvm::Expected<Shape> toSizes(const Value &V, llvm::StringRef What) const;
  /// Sizes that may not be negative; a lone one stands for a list of it.
  llvm::Expected<Shape> toShape(const Value &V);
  llvm::Expected<DType> toDType(const Value &V) const;
  llvm::Expected<bool> toBool(const Value &V) const;
  /// The items of a list, the letters of a string or the rows of a tensor.
  llvm::Expected<std::vector<Value>> toItems(const Value &V);

  /// Refuses a value that is past one of the limits.
  llvm::Error checkLimits(const Value &V) const;

private:
  llvm::Error checkLimits(Expr Size) const;

  llvm::DenseSet<const Polynomial *> Required;
};

} // namespace clinker::frontend
