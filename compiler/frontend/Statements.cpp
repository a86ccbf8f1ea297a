// Executes statements, and goes on past one that fails.

#include "compiler/frontend/Evaluator.h"

#include "compiler/frontend/Limits.h"

namespace clinker::frontend {

char FollowOnError::ID;

void Report::add(llvm::Error Error) {
  auto Keep = [&](const Diagnostic &New) {
    auto SamePlace = [&](const Diagnostic &Old) { return Old.Main.Loc == New.Main.Loc; };
    if (!full() && (!New.Main.Loc || llvm::none_of(Errors, SamePlace)))
      Errors.push_back(New);
  };
  llvm::handleAllErrors(std::move(Error), Keep, [](const FollowOnError &) {});
}

bool Report::full() const { return Errors.size() >= limits::Errors; }

llvm::Error Report::take() {
  llvm::Error All = llvm::Error::success();
  for (Diagnostic &One : std::exchange(Errors, {}))
    All = llvm::joinErrors(std::move(All), llvm::make_error<Diagnostic>(std::move(One)));
  return All;
}

llvm::Error Evaluator::execute(llvm::ArrayRef<Statement> Block, Scope &S) {
  ++Depth;
  llvm::Error Outcome = llvm::Error::success();
  for (const Statement *St = Block.begin(); !Outcome && !S.Returned && St != Block.end(); ++St)
    Outcome = execute(*St, S);
  --Depth;
  return Outcome;
}

llvm::Error Evaluator::execute(const Statement &St, Scope &S) {
  if (St.K == Statement::For)
    return executeFor(St, S);
  if (St.K == Statement::Loop)
    return executeLoop(St, S);
  if (St.K == Statement::Assign)
    return executeAssignment(St, S);
  if (St.K == Statement::If) {
    CLINKER_TRY(bool Holds, decide(St.Source, S));
    return execute(Holds ? St.Body : St.Otherwise, S);
  }
  CLINKER_TRY(Value V, evaluate(St.Source, S));
  if (St.K == Statement::Return)
    S.Returned = std::move(V);
  return llvm::Error::success();
}

llvm::Error Evaluator::executeFor(const Statement &St, Scope &S) {
  CLINKER_TRY(Value Source, evaluate(St.Source, S));
  CLINKER_TRY(std::vector<Value> Items, C.toItems(Source));
  for (const Value &Item : Items) {
    CLINKER_CHECK(assign(St.Target, Item, S, /*MayHide=*/true));
    CLINKER_CHECK(execute(St.Body, S));
    if (S.Returned)
      break;
  }
  return llvm::Error::success();
}

/// `old = w` keeps the variable's value, while `w = layer[0]` is the list's item. `a, b = w, v` is
/// two such assignments.
static Value asAssigned(const Term &Target, const Term &Source, const Value &V) {
  if (Target.K != Term::List || Source.K != Term::List)
    return Source.K == Term::Subscript ? V : V.snapshot();
  auto IsSpread = [](const Term &Part) { return Part.K == Term::Spread; };
  if (Target.Parts.size() != Source.Parts.size() || llvm::any_of(Source.Parts, IsSpread))
    return V;
  std::vector<Value> Items;
  for (auto [To, From, Item] : llvm::zip_equal(Target.Parts, Source.Parts, V.items()))
    Items.push_back(asAssigned(To, From, Item));
  return Items;
}

llvm::Error Evaluator::executeAssignment(const Statement &St, Scope &S) {
  CLINKER_TRY(Value New, evaluate(St.Source, S));
  if (!S.Home->IsLibrary)
    New = asAssigned(St.Target, St.Source, New);
  if (!St.Operator)
    return assign(St.Target, New, S);
  CLINKER_TRY(Term Target, withIndicesEvaluated(St.Target, S));
  CLINKER_TRY(Value Old, evaluate(Target, S));
  visit(St.Loc, S);
  // A list that only its name and Old hold grows in place, so that building one takes linear time.
  if (St.Operator->Applies == Fn::Add && Old.is<ListRef>() && New.is<ListRef>() &&
      Target.K == Term::Name && S.Names.contains(Target.Text) &&
      Old.as<ListRef>().use_count() == 2) {
    for (const Value &Item : New.items())
      Old.as<ListRef>()->append(Item);
    return C.checkLimits(Old);
  }
  CLINKER_TRY(New, binary(*St.Operator, Old, New));
  // The library writes variables by _write alone, so that its functions may reuse their parameters.
  if (Old.variable() && !S.Home->IsLibrary)
    return write(C, *Old.variable(), New);
  return assign(Target, New, S);
}

llvm::Error Evaluator::assign(const Term &Target, const Value &V, Scope &S, bool MayHide) {
  visit(Target.Loc, S);
  CLINKER_CHECK(countSteps());
  if (Target.K == Term::Name) {
    if (!MayHide)
      CLINKER_CHECK(refuseRebinding(Target, V, S));
    label(V, Target.Text, S);
    if (!MayHide)
      noteForTrace(V, Target.Text, S);
    S.Names[Target.Text] = V;
    return C.checkLimits(V);
  }
  if (Target.K == Term::Subscript)
    return assignElements(Target, V, S);
  CLINKER_TRY(std::vector<Value> Items, C.toItems(V));
  if (Items.size() != Target.Parts.size())
    return C.fail("cannot unpack {} into {} names", {V.describe(), Target.Parts.size()});
  for (auto [Part, Item] : llvm::zip_equal(Target.Parts, Items))
    if (Part.K == Term::Subscript)
      Item = Item.snapshot();
  for (auto [Part, Item] : llvm::zip_equal(Target.Parts, Items))
    CLINKER_CHECK(assign(Part, Item, S, MayHide));
  return llvm::Error::success();
}

static void poison(const Term &Target, Scope &S) {
  if (Target.K == Term::Name)
    S.Names[Target.Text] = Poison();
  for (const Term &Part : Target.Parts)
    if (Target.K == Term::List || &Part == Target.Parts.data())
      poison(Part, S);
}

/// Marks each name that the statement could have bound.
static void poison(const Statement &St, Scope &S) {
  poison(St.Target, S);
  for (const Statement &Inner : llvm::concat<const Statement>(St.Body, St.Otherwise))
    poison(Inner, S);
}

void Evaluator::executeAndRecover(llvm::ArrayRef<Statement> Block, Scope &S) {
  for (const Statement &St : Block) {
    bool Exhausted = Errors.full() || outOfSteps() || C.G.Nodes.size() > limits::Nodes;
    llvm::Error Failure =
        Exhausted && Errors.size() > 0 ? llvm::make_error<FollowOnError>() : execute(St, S);
    if (Failure)
      poison(St, S);
    Errors.add(std::move(Failure));
  }
}

} // namespace clinker::frontend
