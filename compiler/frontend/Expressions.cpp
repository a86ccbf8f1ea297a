// Evaluates expressions.

#include "compiler/frontend/Builtins.h"
#include "compiler/frontend/Evaluator.h"
#include "compiler/frontend/Indexing.h"
#include "compiler/frontend/Limits.h"
#include "compiler/frontend/Numbers.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SaveAndRestore.h"

namespace clinker::frontend {

void Evaluator::visit(Location Loc, const Scope &S) {
  if (!S.Home->IsLibrary)
    C.Loc = Loc;
}

bool Evaluator::outOfSteps() const {
  return Steps > limits::Steps + limits::StepsPerNode * C.G.Nodes.size();
}

llvm::Error Evaluator::countSteps(uint64_t Count) {
  Steps += Count;
  if (!outOfSteps())
    return llvm::Error::success();
  return C.fail("building this graph takes more than {} steps; every 'for' and call is unrolled",
                {limits::Steps});
}

Evaluator::Result Evaluator::evaluate(const Term &T, Scope &S) {
  visit(T.Loc, S);
  CLINKER_CHECK(countSteps());
  llvm::SaveAndRestore Level(Depth, Depth + 1);
  if (Depth > limits::EvaluationDepth)
    return C.fail("calls and expressions are nested more than {} deep", {limits::EvaluationDepth});
  Result V = evaluateByKind(T, S);
  if (!V || T.K == Term::Name)
    return V;
  CLINKER_CHECK(C.checkLimits(*V));
  // Filling a new list takes about as long as a step for every few items.
  constexpr unsigned ItemsPerStep = 4;
  if (V->is<ListRef>() && V->as<ListRef>().use_count() == 1)
    CLINKER_CHECK(countSteps(V->items().size() / ItemsPerStep));
  return V;
}

Evaluator::Result Evaluator::evaluateByKind(const Term &T, Scope &S) {
  switch (T.K) {
  case Term::Literal:
    return T.Content;
  case Term::Name:
    return lookUp(T.Text, S);
  case Term::List:
    return evaluateAll(T.Parts, S);
  case Term::Unary:
    return unary(T, S);
  case Term::Chain:
    return chain(T, S);
  case Term::Conditional: {
    CLINKER_TRY(bool Holds, decide(T.Parts[1], S));
    return evaluate(T.Parts[Holds ? 0 : 2], S);
  }
  case Term::Comprehension:
    return comprehension(T, S);
  case Term::Call:
    return call(T, S);
  case Term::Subscript:
    return indexed(T, S);
  case Term::Range: {
    CLINKER_TRY(Value Bounds, evaluateAll(T.Parts, S));
    if (llvm::any_of(Bounds.items(), [](const Value &V) { return V.is<ListRef>(); }))
      return C.fail("a slice's bound cannot be a list");
    return Slice{Bounds.as<ListRef>()};
  }
  case Term::Attribute:
    return member(T, S);
  default:
    llvm_unreachable("this kind of term is evaluated by the one around it");
  }
}

llvm::Expected<std::vector<Value>> Evaluator::evaluateAll(llvm::ArrayRef<Term> Terms, Scope &S) {
  std::vector<Value> Values;
  for (const Term &T : Terms) {
    if (T.K != Term::Spread) {
      CLINKER_TRY(Values.emplace_back(), evaluate(T, S));
      continue;
    }
    CLINKER_TRY(Value Whole, evaluate(T.Parts[0], S));
    CLINKER_TRY(std::vector<Value> Items, C.toItems(Whole));
    llvm::append_range(Values, Items);
  }
  return Values;
}

llvm::Expected<bool> Evaluator::decide(const Term &Test, Scope &S) {
  CLINKER_TRY(Value V, evaluate(Test, S));
  visit(Test.Loc, S);
  return C.toBool(V);
}

Evaluator::Result Evaluator::unary(const Term &T, Scope &S) {
  CLINKER_TRY(Value V, evaluate(T.Parts[0], S));
  visit(T.Loc, S);
  if (T.Text == "+")
    return V;
  if (T.Text != "not")
    return applyElementwise(C, T.Text == "-" ? Fn::Neg : Fn::Not, V);
  if (V.is<Condition>())
    return negated(V);
  CLINKER_TRY(bool Holds, C.toBool(V));
  return !Holds;
}

Evaluator::Result Evaluator::chain(const Term &T, Scope &S) {
  CLINKER_TRY(Value Left, evaluate(T.Parts[0], S));
  for (const Term &Operation : llvm::drop_begin(T.Parts)) {
    if (Operation.Operator->Level <= Precedence::And) {
      CLINKER_TRY(Left, logical(Left, Operation, S));
      continue;
    }
    Left = Left.snapshot(); // a call on the right may write it
    CLINKER_TRY(Value Right, evaluate(Operation.Parts[0], S));
    visit(Operation.Loc, S);
    CLINKER_TRY(Left, binary(*Operation.Operator, Left, Right));
  }
  return Left;
}

Evaluator::Result Evaluator::logical(const Value &Left, const Term &Operation, Scope &S) {
  bool IsOr = Operation.Operator->Level == Precedence::Or;
  visit(Operation.Loc, S);
  if (!Left.is<Condition>()) {
    CLINKER_TRY(bool Holds, C.toBool(Left));
    return Holds == IsOr ? Left : evaluate(Operation.Parts[0], S);
  }
  CLINKER_TRY(Value Right, evaluate(Operation.Parts[0], S));
  if (!Right.is<Condition>()) {
    CLINKER_TRY(Right, C.toBool(Right));
  }
  return applyElementwise(C, IsOr ? Fn::Or : Fn::And, {Left, Right});
}

Evaluator::Result Evaluator::binary(const BinaryOperator &Operator, const Value &Left,
                                    const Value &Right) {
  if (!Operator.Calls.empty())
    return callFunction(*library().find(Operator.Calls)[0]->Meaning.as<const Function *>(),
                        {{Left, Right}});
  if (!Operator.Applies) {
    CLINKER_TRY(Value Found, contains(C, Right, Left));
    return Operator.Spelling == "in" ? Found : negated(Found);
  }
  CLINKER_TRY(Value V, Operator.Swapped ? applyOperator(C, *Operator.Applies, Right, Left)
                                        : applyOperator(C, *Operator.Applies, Left, Right));
  CLINKER_CHECK(C.checkLimits(V));
  return V;
}

Evaluator::Result Evaluator::comprehension(const Term &T, Scope &S) {
  CLINKER_TRY(Value Source, evaluate(T.Parts[2], S));
  CLINKER_TRY(std::vector<Value> Items, C.toItems(Source));
  Scope Inner{S.Home, &S};
  Value Made = std::vector<Value>();
  for (const Value &Item : Items) {
    CLINKER_CHECK(assign(T.Parts[1], Item, Inner, /*MayHide=*/true));
    CLINKER_TRY(bool Wanted, T.Parts.size() > 3 ? decide(T.Parts[3], Inner) : true);
    if (!Wanted)
      continue;
    CLINKER_TRY(Value Next, evaluate(T.Parts[0], Inner));
    Made.as<ListRef>()->append(std::move(Next));
    CLINKER_CHECK(C.checkLimits(Made));
  }
  return Made;
}

Evaluator::Result Evaluator::member(const Term &T, Scope &S) {
  CLINKER_TRY(Value Base, evaluate(T.Parts[0], S));
  visit(T.Loc, S);
  if (!Base.is<const Module *>())
    return attribute(C, Base, T.Text);
  const Module &Imported = *Base.as<const Module *>();
  bool IsHidden = Imported.IsLibrary && !llvm::isUpper(T.Text.front());
  if (auto Found = Imported.find(T.Text); !Found.empty() && !IsHidden)
    return meaningOf(T.Text, Found);
  return C.fail("the imported file declares no '{}'{}",
                {T.Text, suggestion(T.Text, Imported.visibleNames())});
}

Evaluator::Result Evaluator::indexed(const Term &T, Scope &S) {
  CLINKER_TRY(std::vector<Value> Parts, evaluateAll(T.Parts, S));
  visit(T.Loc, S);
  return subscript(C, Parts[0], llvm::ArrayRef(Parts).drop_front());
}

} // namespace clinker::frontend
