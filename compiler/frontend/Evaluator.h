// Runs the user's code and the library's to build one graph. Calls are inlined and compile-time
// control flow is followed, so only the IR's primitives are left.
#pragma once

#include "compiler/frontend/Context.h"
#include "compiler/frontend/Modules.h"

namespace clinker::frontend {

/// The errors of one run, one for each place.
class Report {
public:
  void add(llvm::Error Error);
  size_t size() const { return Errors.size(); }
  bool full() const;
  llvm::Error take();

private:
  std::vector<Diagnostic> Errors;
};

/// The failure of code that reads a Poison. Its cause is in the Report already.
class FollowOnError : public llvm::ErrorInfo<FollowOnError> {
public:
  void log(llvm::raw_ostream &OS) const override { OS << "an earlier statement failed"; }
  std::error_code convertToErrorCode() const override { return llvm::inconvertibleErrorCode(); }
  static char ID;
};

/// The names of one call, or of one comprehension within it.
struct Scope {
  const Module *Home;
  const Scope *Outer = nullptr;
  llvm::StringMap<Value> Names = {};
  std::optional<Value> Returned = {};
  /// For each name that a loop has left without a value, why.
  llvm::StringMap<std::string> Unbound = {};

  const Value *find(llvm::StringRef Name) const;
};

struct CallArguments {
  std::vector<Value> Positional;
  std::vector<std::pair<llvm::StringRef, Value>> Named = {};
};

/// The sizes that -D has fixed.
using FixedSizes = llvm::StringMap<int64_t>;
/// What -D has fixed the size of that name to, or else its symbol.
Expr sizeNamed(llvm::StringRef Name, const FixedSizes &Fixed);

/// The names that a graph's signature makes sizes, each with a place where it stands.
std::vector<std::pair<llvm::StringRef, Location>> sizeNames(const Function &Graph);

struct VariableSyntax {
  std::string Name; ///< with the `as` names of the imports that lead to it: "net.w"
  const Binding *Declared;
  const Module *Home;
};

/// Those of a file and of all that it imports.
std::vector<VariableSyntax> variablesOf(const Module &Root);
std::vector<llvm::StringRef> sizeNames(llvm::ArrayRef<VariableSyntax> Variables);

class Evaluator {
public:
  Evaluator(Graph &G, Loader &Files, ModelState &Model, Report &Errors)
      : C(G, Files, Model), Errors(Errors) {
    C.Call = [this](const Function &F, std::vector<Value> Given) {
      return callFunction(F, {std::move(Given)});
    };
  }

  /// Fills the graph in, for its DTypeArguments. A statement that fails goes to the report, and
  /// those that do not depend on it are still tried.
  void buildEntry(const Function &Entry, const FixedSizes &Fixed, bool Traces);
  /// Declares the variables, in the graph that gives them their first values.
  void buildInitializer(llvm::ArrayRef<VariableSyntax> Variables, const FixedSizes &Fixed);
  /// Evaluates each of a file's constants, so that one that no graph uses is checked too.
  void checkConstants(const Module &File);

private:
  using Result = llvm::Expected<Value>;

  // Expressions.cpp
  Result evaluate(const Term &T, Scope &S);
  Result evaluateByKind(const Term &T, Scope &S);
  llvm::Expected<std::vector<Value>> evaluateAll(llvm::ArrayRef<Term> Terms, Scope &S);
  llvm::Expected<bool> decide(const Term &Test, Scope &S);
  Result unary(const Term &T, Scope &S);
  Result chain(const Term &T, Scope &S);
  Result logical(const Value &Left, const Term &Operation, Scope &S);
  Result binary(const BinaryOperator &Operator, const Value &Left, const Value &Right);
  Result comprehension(const Term &T, Scope &S);
  Result member(const Term &T, Scope &S);
  Result indexed(const Term &T, Scope &S);
  /// Makes this the place of errors and new nodes, unless it is in the library.
  void visit(Location Loc, const Scope &S);
  llvm::Error countSteps(uint64_t Count = 1);
  bool outOfSteps() const;

  // Names.cpp
  Result lookUp(llvm::StringRef Name, const Scope &S);
  llvm::Error unknownName(llvm::StringRef Name, const Scope &S) const;
  Result meaningOf(llvm::StringRef Name, llvm::ArrayRef<const Declaration *> Found);
  Result constant(const Binding &Constant, const Module &Home);
  static void label(const Value &V, llvm::StringRef Name, const Scope &S);

  // Statements.cpp
  llvm::Error execute(llvm::ArrayRef<Statement> Block, Scope &S);
  llvm::Error execute(const Statement &St, Scope &S);
  llvm::Error executeFor(const Statement &St, Scope &S);
  llvm::Error executeAssignment(const Statement &St, Scope &S);
  /// The target of a `for` may hide a variable, and that of an assignment may not.
  llvm::Error assign(const Term &Target, const Value &V, Scope &S, bool MayHide = false);
  void executeAndRecover(llvm::ArrayRef<Statement> Block, Scope &S);

  // Loops.cpp
  class LoopBuilder;
  llvm::Error executeLoop(const Statement &St, Scope &S);

  // Variables.cpp
  llvm::Error declareVariable(const VariableSyntax &Each);
  Result variable(const Binding &Declared, const Module &Home);
  /// `FirstNode` is the first that the constant's evaluation made.
  llvm::Error requireStateless(const Binding &Constant, const Value &V, size_t FirstNode) const;
  /// A plain assignment to a name never writes a variable, nor hides one.
  llvm::Error refuseRebinding(const Term &Target, const Value &New, const Scope &S);
  /// The target with literals for its indices. A statement reads and writes it more than once, but
  /// an index may be a random draw, or a call that writes a variable.
  llvm::Expected<Term> withIndicesEvaluated(const Term &Target, Scope &S);
  llvm::Error assignElements(const Term &Subscript, const Value &New, Scope &S);

  // Calls.cpp
  Result call(const Term &T, Scope &S);
  Result callBuiltin(const Builtin &Callee, const CallArguments &Given);
  Result callFunction(const Function &Callee, CallArguments Given);
  llvm::Error bindArguments(const Function &Callee, CallArguments Given, Scope &Inner);
  llvm::Error bindByName(const Function &Callee, llvm::StringRef Name, Value V, Scope &Inner);

  // Externs.cpp
  Result callExtern(const ExternDeclaration &Callee, const Scope &Arguments);

  // Traces.cpp
  void noteForTrace(const Value &V, llvm::StringRef Name, const Scope &S);
  void declareTraces();

  // Signatures.cpp
  llvm::Error declareInputs(const Function &Entry, const FixedSizes &Fixed, Scope &S);
  llvm::Error declareOutputs(const Function &Entry, Scope &S);
  llvm::Error matchParameters(const Function &Callee, Scope &Inner);
  llvm::Error inferFrom(const Binding &Parameter, const Function &Callee, Scope &Inner);
  llvm::Expected<TensorType> evaluateType(const TypeSyntax &Type, Scope &S);
  /// The value at the binding's declared type, if it has one.
  Result conform(const Value &V, const Binding &Declared, Scope &S);
  llvm::Expected<std::vector<Value>> resultsOf(const Function &Graph, Scope &S);

  Context C;
  Report &Errors;
  /// Holds nothing for a constant whose evaluation has begun and not ended.
  std::map<const Binding *, std::optional<Value>> Constants;
  /// Each tensor that has been assigned to a name, if the graph is to give those.
  std::optional<std::vector<std::pair<Output, Location>>> Named;
  unsigned Depth = 0;
  uint64_t Steps = 0;
};

} // namespace clinker::frontend
