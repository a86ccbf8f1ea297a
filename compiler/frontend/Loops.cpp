// `loop`. What a body changes shows only when it is evaluated, since a call may write any variable.
// So it is evaluated on trial, with more values carried each time, until no other one changes.

#include "compiler/frontend/Evaluator.h"
#include "compiler/frontend/LoopBody.h"
#include "compiler/frontend/Numbers.h"
#include "compiler/frontend/Tensors.h"

#include "llvm/ADT/ScopeExit.h"

namespace clinker::frontend {
namespace {

/// A number takes the type of its next value, which may widen with those of other numbers.
constexpr unsigned MostAdaptations = 4;

/// A value that a name, an item of a named list or a variable holds from round to round.
struct Carried {
  std::string Name;
  llvm::SmallVector<size_t, 2> Path; ///< through the name's lists
  Variable *Stored;
  Value First;
  TensorType Type;
  unsigned Adaptations = 0;

  std::string label() const {
    std::string Text = Name;
    for (size_t Item : Path)
      Text += "[" + std::to_string(Item) + "]";
    return Text;
  }
};

Value withItem(const Value &Whole, llvm::ArrayRef<size_t> Path, const Value &Item) {
  if (Path.empty())
    return Item;
  std::vector<Value> Items = Whole.items();
  Items[Path[0]] = withItem(Items[Path[0]], Path.drop_front(), Item);
  return Items;
}

Value itemAt(Value Whole, llvm::ArrayRef<size_t> Path) {
  for (size_t Item : Path)
    Whole = Value(Whole.items()[Item]);
  return Whole;
}

template <typename T> bool differ(const Value &A, const Value &B) {
  return A.is<T>() && B.is<T>() && A.as<T>() != B.as<T>();
}

bool isUnchanged(const Value &A, const Value &B) {
  if (A.variable() || B.variable())
    return A.variable() == B.variable();
  if (A.is<ListRef>() && B.is<ListRef>())
    return A.as<ListRef>() == B.as<ListRef>() ||
           std::ranges::equal(A.items(), B.items(), isUnchanged);
  if (A.is<Condition>() && B.is<Condition>())
    return A.as<Condition>().AllOf == B.as<Condition>().AllOf;
  if (differ<FormulaRef>(A, B) || differ<const Function *>(A, B) || differ<const Builtin *>(A, B) ||
      differ<const Module *>(A, B))
    return false;
  return A.kind() == B.kind() && A.tensor() == B.tensor() && A.str() == B.str();
}

bool haveOneLength(const Value &A, const Value &B) {
  return A.is<ListRef>() && B.is<ListRef>() && A.items().size() == B.items().size();
}

bool canCarry(const Value &First, const Value &Next) {
  if (haveOneLength(First, Next))
    return std::ranges::equal(First.items(), Next.items(), [](const Value &A, const Value &B) {
      return isUnchanged(A, B) || canCarry(A, B);
    });
  if (First.is<ListRef>() || Next.is<ListRef>())
    return First.tensor() || Next.tensor();
  return !First.variable() && (First.tensor() || First.isNumber()) &&
         (Next.tensor() || Next.isNumber());
}

} // namespace

class Evaluator::LoopBuilder {
public:
  LoopBuilder(Evaluator &E, const Statement &St, Scope &S) : E(E), C(E.C), St(St), S(S) {}

  llvm::Error run() {
    CLINKER_CHECK(evaluateRange());
    if (Open.Count && Open.Count->constant().value_or(1) <= 0)
      return llvm::Error::success();
    if (St.Condition) {
      Scope First{S.Home, &S, {{St.Target.Text, Start}}};
      CLINKER_TRY(Going, condition(First));
    }
    Before = S.Names;
    for (const auto &[Number, Each] : C.State.variables())
      Stored[&Each] = Each.Current;
    auto Restore = llvm::make_scope_exit([&] { restoreNames(); });
    std::optional<Node> Loop;
    while (!Loop) {
      CLINKER_TRY(Loop, attempt());
    }
    Restore.release();
    restoreNames();
    E.visit(St.Loc, S);
    Node *Added = C.add(std::move(*Loop));
    for (auto [Number, Each] : llvm::enumerate(Values)) {
      Node *Last = C.result(Added, Number);
      Last->Name = Each.label();
      set(Each, Last);
      if (!Each.Stored && Each.Path.empty())
        E.noteForTrace(Last, Each.Name, S);
    }
    return llvm::Error::success();
  }

private:
  llvm::Expected<Value> bound(const Term &T) {
    CLINKER_TRY(Value V, E.evaluate(T, S));
    E.visit(T.Loc, S);
    if (Node *X = V.tensor(); X && is_integer(X->dtype()) && X->Type.count() == 1)
      return toTensor(C, C.reshape(X, {}), DType::i64);
    if (!V.isSize())
      return C.fail("a loop's range takes integers, sizes or tensors of one integer, not {}",
                    {V.describe()});
    return C.toSize(V, "a loop's range");
  }

  llvm::Error evaluateRange() {
    std::vector<Value> Bounds;
    for (const Term &T : llvm::drop_begin(St.Source.Parts)) {
      CLINKER_TRY(Bounds.emplace_back(), bound(T));
    }
    Start = Bounds.size() > 1 ? Bounds[0] : Value(0);
    Step = Bounds.size() > 2 ? Bounds[2] : Value(1);
    if (!Step.is<Integer>() || Step.integer() == 0)
      return C.fail("a loop's step must be a fixed integer other than 0, not {}",
                    {Step.describe()});
    Value Rounds = Bounds[Bounds.size() > 1 ? 1 : 0];
    if (Bounds.size() > 1) {
      CLINKER_TRY(Rounds, applyElementwise(C, Fn::Sub, {Rounds, Start}));
    }
    if (Step.integer() != 1) {
      Value Rounding = Step.integer() - (Step.integer() > 0 ? 1 : -1);
      CLINKER_TRY(Rounds, applyElementwise(C, Fn::Add, {Rounds, Rounding}));
      CLINKER_TRY(Rounds, applyElementwise(C, Fn::FloorDiv, {Rounds, Step}));
    }
    E.visit(St.Loc, S);
    Open = {.Loc = C.Loc, .Round = freshSymbol(), .MayEndEarly = St.Condition.has_value()};
    if (Rounds.isSize()) {
      CLINKER_TRY(Open.Count, C.toSize(Rounds, "a loop's count"));
    }
    CLINKER_TRY(Count, toTensor(C, Rounds, DType::i64));
    return llvm::Error::success();
  }

  /// Messages show it, so it has the counter's name unless a size has that too.
  Expr freshSymbol() const {
    std::string Name = St.Target.Text.str();
    auto Mentions = [&](Expr Size) { return mentions(Size, Expr::symbol(Name)); };
    auto Declares = [&](const Node *Input) {
      return Input->Name == Name || llvm::any_of(Input->shape(), Mentions);
    };
    while (C.Loops.occurIn(Expr::symbol(Name)) ||
           llvm::is_contained(C.State.Model.Built.Sizes, Name) ||
           llvm::any_of(C.G.Inputs, Declares))
      Name += "'";
    return Expr::symbol(Name);
  }

  llvm::Expected<Value> counterAt(Expr Round) {
    Value Distance = Round * static_cast<int64_t>(Step.integer());
    return applyElementwise(C, Fn::Add, {Start, Distance});
  }

  llvm::Expected<Node *> condition(Scope &Names) {
    CLINKER_TRY(Value V, E.evaluate(*St.Condition, Names));
    E.visit(St.Condition->Loc, S);
    Node *X = V.tensor();
    if (X ? X->dtype() != DType::boolean || X->Type.count() != 1 : !V.isTruth())
      return C.fail("a loop's condition must be one bool, not {}; any and all make one of many",
                    {V.describe()});
    return X ? C.reshape(X, {}) : toTensor(C, V, DType::boolean);
  }

  void set(const Carried &Each, Node *X) {
    if (Each.Stored)
      Each.Stored->Current = X;
    else
      S.Names[Each.Name] = withItem(S.Names[Each.Name], Each.Path, X);
  }

  Value valueOf(const Carried &Each) const {
    return (Each.Stored ? Value(Each.Stored) : itemAt(S.Names.at(Each.Name), Each.Path)).snapshot();
  }

  /// Ends the names that the body has made, and gives all others their values from before it.
  void restoreNames() {
    for (llvm::StringRef Name : S.Names.keys())
      if (!Before.contains(Name))
        S.Unbound.try_emplace(Name, "exists only inside the loop; to keep its last value, give it "
                                    "one before the loop");
    S.Names = Before;
    S.Returned.reset();
    for (auto &[Number, Each] : C.State.variables())
      Each.Current = Stored.try_emplace(&Each, Each.Given).first->second;
  }

  /// The loop, or nothing if the body has changed what it was not taken to.
  llvm::Expected<std::optional<Node>> attempt() {
    auto KnownConstants = E.Constants;
    size_t Traced = E.Named ? E.Named->size() : 0;
    size_t FirstRequirement = C.G.Requirements.size();
    LoopNodes Parts{.Count = Count, .FirstEffect = C.G.Effects.size()};
    CLINKER_CHECK(begin(Parts));
    C.Loops.Open.push_back(Open);
    auto Leave = llvm::make_scope_exit([&] { C.Loops.Open.pop_back(); });
    llvm::StringMap<Value> Given = S.Names;
    CLINKER_CHECK(E.execute(St.Body, S));
    CLINKER_CHECK(requireFixedShapes(C, Open));
    CLINKER_TRY(Node * StillGoing, conditionAfterRound(Parts));
    CLINKER_CHECK(revise(Given));
    if (!Revised) {
      CLINKER_CHECK(end(Parts, StillGoing));
      return closeLoop(C, Open, std::move(Parts));
    }
    for (CarriedNodes &Each : Parts.Carried)
      Each.Next = Each.Now;
    size_t FirstEffect = Parts.FirstEffect;
    CLINKER_CHECK(closeLoop(C, Open, std::move(Parts)).takeError());
    C.G.Effects.resize(FirstEffect);
    C.dropRequirements(FirstRequirement);
    E.Constants = std::move(KnownConstants);
    if (E.Named)
      E.Named->resize(Traced);
    restoreNames();
    return std::nullopt;
  }

  llvm::Error begin(LoopNodes &Parts) {
    E.visit(St.Loc, S);
    for (const Carried &Each : Values) {
      CLINKER_TRY(Node * First, toTensor(C, Each.First, Each.Type.Element, Each.Type.Sizes));
      Parts.Carried.push_back({Each.label(), First, nullptr});
    }
    if (Going)
      Parts.Carried.push_back({"while", Going, nullptr});
    Open.FirstNode = C.G.Nodes.size();
    Open.Carried.clear();
    for (CarriedNodes &Each : Parts.Carried) {
      Open.Carried.insert(Each.Now = C.same(Each.First));
      Each.Now->Name = Each.Name;
    }
    for (auto [Each, Nodes] : llvm::zip(Values, Parts.Carried))
      set(Each, Nodes.Now);
    CLINKER_TRY(S.Names[St.Target.Text], counterAt(Open.Round));
    return llvm::Error::success();
  }

  llvm::Expected<Node *> conditionAfterRound(LoopNodes &Parts) {
    if (!St.Condition)
      return nullptr;
    Parts.ConditionStart = C.G.Nodes.size();
    CLINKER_TRY(S.Names[St.Target.Text], counterAt(Open.Round + 1));
    CLINKER_TRY(Node * StillGoing, condition(S));
    CLINKER_CHECK(requireFixedShapes(C, Open));
    return StillGoing;
  }

  llvm::Error end(LoopNodes &Parts, Node *StillGoing) {
    for (auto [Each, Nodes] : llvm::zip(Values, Parts.Carried)) {
      CLINKER_TRY(Nodes.Next, nextOf(Each));
    }
    if (StillGoing)
      Parts.Carried.back().Next = StillGoing;
    return llvm::Error::success();
  }

  llvm::Expected<Node *> nextOf(const Carried &Each) {
    Value Next = valueOf(Each);
    const auto &[Element, Sizes] = Each.Type;
    E.visit(St.Loc, S);
    if (Node *X = Next.tensor(); X && X->Id >= Open.FirstNode)
      C.Loc = X->Loc;
    CLINKER_TRY(DType Own, commonDType(C, Next));
    bool Fits = Next.tensor() ? Own == Element
                              : Own == DType::boolean || is_float(Element) ||
                                    (is_integer(Own) && is_integer(Element));
    if (!Fits)
      return C.fail("'{}' enters the loop as {} but ends a round as {}; a carried value keeps its "
                    "dtype, so convert one of them with astype",
                    {Each.label(), Each.Type.str(), Next.describe()});
    if (!Next.isNumber()) {
      CLINKER_TRY(Next, toTensor(C, Next, Element));
      CLINKER_CHECK(
          C.require(sameShape(Next.tensor()->shape(), Sizes),
                    "'{}' enters the loop as {}{} but ends a round as {}; a carried value "
                    "keeps its shape",
                    {Each.label(), Element, Sizes, Next}));
    }
    return toTensor(C, Next, Element, Sizes);
  }

  /// Carries what the round has changed.
  llvm::Error revise(const llvm::StringMap<Value> &Given) {
    E.visit(St.Loc, S);
    Revised = false;
    // In the order of their names, so that the graph is the same on every machine.
    auto Names = llvm::to_vector(Given.keys());
    llvm::sort(Names);
    for (llvm::StringRef Name : Names) {
      const Value &First = Given.at(Name), &Next = S.Names[Name];
      if (Name == St.Target.Text || isUnchanged(First, Next))
        continue;
      if (canCarry(First, Next)) {
        carryChanges({Name.str(), {}, nullptr, First, {}}, Next);
        continue;
      }
      S.Unbound[Name] = fillIn("changes in a loop from {} to {}, but a loop carries only tensors, "
                               "numbers, and lists of them that keep their length",
                               {First.describe(), Next.describe()});
      Before.erase(Name);
      llvm::erase_if(Values,
                     [&](const Carried &Each) { return !Each.Stored && Each.Name == Name; });
      Revised = true;
    }
    for (auto &[Number, Each] : C.State.variables())
      if (Node *First = Stored.try_emplace(&Each, Each.Given).first->second; Each.Current != First)
        carry({Each.name(), {}, &Each, First, {}});
    for (Carried &Each : Values) {
      CLINKER_TRY(bool Adapted, adapt(Each));
      Revised |= Adapted;
    }
    return llvm::Error::success();
  }

  void carry(Carried New) {
    auto IsNew = [&](const Carried &Old) {
      return Old.Stored != New.Stored || Old.Name != New.Name || Old.Path != New.Path;
    };
    if (!llvm::all_of(Values, IsNew))
      return;
    if (!New.Stored) {
      // A list that becomes a tensor is no longer carried item by item.
      llvm::erase_if(Values, [&](const Carried &Old) {
        return !Old.Stored && Old.Name == New.Name &&
               llvm::ArrayRef(Old.Path).take_front(New.Path.size()).equals(New.Path);
      });
      New.First = itemAt(Before.at(New.Name), New.Path);
    }
    Revised = true;
    if (Node *X = New.First.tensor())
      New.Type = X->Type;
    Values.push_back(std::move(New));
  }

  void carryChanges(const Carried &Whole, const Value &Next) {
    if (!haveOneLength(Whole.First, Next))
      return carry(Whole);
    for (auto [Item, First] : llvm::enumerate(Whole.First.items())) {
      Carried Part{Whole.Name, Whole.Path, nullptr, First, {}};
      Part.Path.push_back(Item);
      if (!isUnchanged(First, Next.items()[Item]))
        carryChanges(Part, Next.items()[Item]);
    }
  }

  /// Gives a value that starts as numbers the type that it has after a round.
  llvm::Expected<bool> adapt(Carried &Each) {
    if (Each.First.tensor() || Each.Adaptations == MostAdaptations)
      return false;
    Value Next = valueOf(Each);
    CLINKER_TRY(DType Element, commonDType(C, {Each.First, Next}));
    TensorType Type{Element, Each.Type.Sizes};
    if (const Value &Shaped = Each.First.isNumber() ? Next : Each.First; !Shaped.isNumber()) {
      CLINKER_TRY(Node * X, toTensor(C, Shaped, Element));
      Type.Sizes = X->shape();
    }
    bool Adapts = Each.Adaptations == 0 || Type != Each.Type;
    Each.Type = Type;
    Each.Adaptations += Adapts ? 1 : 0;
    return Adapts;
  }

  Evaluator &E;
  Context &C;
  const Statement &St;
  Scope &S;
  Value Start, Step;
  Node *Count = nullptr;
  Node *Going = nullptr; ///< the condition before the first round
  OpenLoop Open;
  llvm::StringMap<Value> Before;
  llvm::DenseMap<const Variable *, Node *> Stored; ///< each variable's value before the loop
  std::vector<Carried> Values;
  bool Revised = false; ///< the last trial has changed them
};

llvm::Error Evaluator::executeLoop(const Statement &St, Scope &S) {
  return LoopBuilder(*this, St, S).run();
}

} // namespace clinker::frontend
