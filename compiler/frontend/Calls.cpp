// Calls: matching arguments to parameters, and inlining the callee.

#include "compiler/frontend/Builtins.h"
#include "compiler/frontend/Evaluator.h"
#include "compiler/frontend/Limits.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"

namespace clinker::frontend {

static std::vector<llvm::StringRef> parameterNames(const Function &F) {
  std::vector<llvm::StringRef> Names;
  for (const Binding &Parameter : F.Parameters)
    Names.push_back(Parameter.Name);
  return Names;
}

/// "sum(x, axis, keepdims)"
static std::string signatureOf(const Function &F) {
  return F.Name.str() + "(" + llvm::join(parameterNames(F), ", ") + ")";
}

Evaluator::Result Evaluator::call(const Term &T, Scope &S) {
  CLINKER_TRY(Value Callee, evaluate(T.Parts[0], S));
  if (!Callee.is<const Function *, const Builtin *>())
    return C.fail(Callee.is<DType>() ? "'{}' is {}, not a function; convert with astype"
                                     : "'{}' is {} here, not a function",
                  {T.Parts[0].Text.empty() ? "this" : T.Parts[0].Text, Callee.describe()});
  llvm::ArrayRef<Term> Arguments = llvm::ArrayRef(T.Parts).drop_front();
  auto Positional = Arguments.take_until([](const Term &A) { return A.K == Term::Keyword; });
  CallArguments Given;
  CLINKER_TRY(Given.Positional, evaluateAll(Positional, S));
  for (const Term &Argument : Arguments.drop_front(Positional.size())) {
    visit(Argument.Loc, S);
    if (Argument.K != Term::Keyword)
      return C.fail("an argument without a name cannot follow one with a name");
    CLINKER_TRY(Value V, evaluate(Argument.Parts[0], S));
    Given.Named.emplace_back(Argument.Text, std::move(V));
  }
  visit(T.Loc, S);
  if (Callee.is<const Builtin *>())
    return callBuiltin(*Callee.as<const Builtin *>(), Given);
  const Function &Called = *Callee.as<const Function *>();
  CLINKER_TRY(Value Returned, callFunction(Called, std::move(Given)));
  // The library may hand an argument back, but its results are values, never variables.
  return Called.Home->IsLibrary && !S.Home->IsLibrary ? Returned.deepSnapshot() : Returned;
}

Evaluator::Result Evaluator::callBuiltin(const Builtin &Callee, const CallArguments &Given) {
  if (!Given.Named.empty())
    return C.fail("{} takes no argument by name", {Callee.Name.str()});
  if (size_t Count = Given.Positional.size(); Count < Callee.Least || Count > Callee.Most)
    return C.fail("too {} arguments for {}",
                  {Count < Callee.Least ? "few" : "many", Callee.Name.str()});
  return Callee.Run(C, Given.Positional);
}

Evaluator::Result Evaluator::callFunction(const Function &Callee, CallArguments Given) {
  if (C.Calls.size() >= limits::CallDepth && !Callee.Home->IsLibrary)
    return C.fail("calls are nested more than {} deep; does '{}' call itself without end?",
                  {limits::CallDepth, Callee.Name});
  Location From = C.Loc;
  Scope Inner{Callee.Home};
  CLINKER_CHECK(bindArguments(Callee, std::move(Given), Inner));
  C.Loc = From;
  if (Callee.Extern)
    return callExtern(*Callee.Extern, Inner);
  CLINKER_CHECK(matchParameters(Callee, Inner));
  C.Calls.push_back({Callee.Name, From, Callee.Home->IsLibrary});
  auto Leave = llvm::make_scope_exit([&] {
    C.Calls.pop_back();
    C.Loc = From;
  });
  CLINKER_CHECK(execute(Callee.Body, Inner));
  if (!Callee.IsGraph)
    return Inner.Returned.value_or(Value());
  CLINKER_TRY(std::vector<Value> Results, resultsOf(Callee, Inner));
  return Results.size() == 1 ? Results[0] : Value(Results);
}

llvm::Error Evaluator::bindArguments(const Function &Callee, CallArguments Given, Scope &Inner) {
  llvm::MutableArrayRef<Value> Left = Given.Positional;
  for (const Binding &Parameter : Callee.Parameters) {
    if (Parameter.TakesRest) {
      Inner.Names[Parameter.Name] = std::exchange(Left, {}).vec();
      CLINKER_CHECK(C.checkLimits(Inner.Names[Parameter.Name]));
    } else if (!Left.empty()) {
      Inner.Names[Parameter.Name] = std::move(Left.front());
      Left = Left.drop_front();
    }
  }
  if (!Left.empty())
    return C.fail("{} arguments are too many for {}",
                  {Given.Positional.size(), signatureOf(Callee)});
  for (auto &[Name, V] : Given.Named)
    CLINKER_CHECK(bindByName(Callee, Name, std::move(V), Inner));
  for (const Binding &Parameter : Callee.Parameters)
    if (!Parameter.Initial && !Inner.Names.contains(Parameter.Name))
      return C.fail("{} needs an argument for '{}'", {signatureOf(Callee), Parameter.Name});
  for (const Binding &Parameter : Callee.Parameters)
    if (Parameter.Initial && !Inner.Names.contains(Parameter.Name)) {
      CLINKER_TRY(Value Default, evaluate(*Parameter.Initial, Inner));
      Inner.Names[Parameter.Name] = std::move(Default);
    }
  return llvm::Error::success();
}

llvm::Error Evaluator::bindByName(const Function &Callee, llvm::StringRef Name, Value V,
                                  Scope &Inner) {
  if (llvm::none_of(Callee.Parameters, [&](const Binding &P) { return P.Name == Name; }))
    return C.fail("{} has no parameter '{}'{}",
                  {signatureOf(Callee), Name, suggestion(Name, parameterNames(Callee))});
  if (!Inner.Names.try_emplace(Name, std::move(V)).second)
    return C.fail("{} is given '{}' twice", {signatureOf(Callee), Name});
  return llvm::Error::success();
}

} // namespace clinker::frontend
