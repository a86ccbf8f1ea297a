// `var`: declaring a program's variables, and the rules by which a statement writes one.

#include "compiler/frontend/Evaluator.h"
#include "compiler/frontend/Indexing.h"
#include "compiler/frontend/Tensors.h"

namespace clinker::frontend {

static void collectVariables(const Module &File, const std::string &Prefix,
                             std::set<const Module *> &Seen, std::vector<VariableSyntax> &Found) {
  if (!Seen.insert(&File).second)
    return;
  for (const Binding &Declared : File.Files.front().Constants)
    if (Declared.IsVariable)
      Found.push_back({Prefix + unquoted(Declared.Name).str(), &Declared, &File});
  for (const Module *Opened : File.Opened)
    collectVariables(*Opened, Prefix, Seen, Found);
  for (const Import &Line : File.Files.front().Imports)
    if (!Line.Alias.empty())
      collectVariables(*File.Names.at(Line.Alias).Meaning.as<const Module *>(),
                       Prefix + unquoted(Line.Alias).str() + ".", Seen, Found);
}

std::vector<VariableSyntax> variablesOf(const Module &Root) {
  std::set<const Module *> Seen;
  std::vector<VariableSyntax> Found;
  collectVariables(Root, "", Seen, Found);
  return Found;
}

std::vector<llvm::StringRef> sizeNames(llvm::ArrayRef<VariableSyntax> Variables) {
  llvm::SetVector<llvm::StringRef> Names;
  for (const VariableSyntax &Each : Variables) {
    Binding Typed{Each.Declared->Name, Each.Declared->Loc, Each.Declared->Type};
    if (Typed.Type && !Typed.Type->isSize())
      for (auto [Name, Loc] : sizeNames(Function{.Parameters = {Typed}, .Home = Each.Home}))
        Names.insert(Name);
  }
  return {Names.begin(), Names.end()};
}

/// A list of tensors makes a list of variables, "NAME.0" and so on.
static llvm::Expected<Value> declare(Context &C, const std::string &Name, const Value &Initial) {
  if (!Initial.is<ListRef>() || !Initial.hasTensor()) {
    CLINKER_TRY(Node * X, toTensor(C, Initial));
    return C.State.Model.add(C, Name, X);
  }
  std::vector<Value> Numbers;
  for (auto [Position, Item] : llvm::enumerate(Initial.items())) {
    CLINKER_TRY(Numbers.emplace_back(), declare(C, Name + "." + std::to_string(Position), Item));
  }
  return Numbers;
}

llvm::Error Evaluator::declareVariable(const VariableSyntax &Each) {
  const Binding &Declared = *Each.Declared;
  Value &Numbers = C.State.Model.Declared[&Declared] = Poison();
  C.Loc = Declared.Loc;
  if (Declared.Type && Declared.Type->isSize())
    return C.fail("a variable is a tensor, not a size; to count, declare it as i64");
  CLINKER_TRY(Value Initial, constant(Declared, *Each.Home));
  CLINKER_TRY(Numbers, declare(C, Each.Name, Initial));
  return llvm::Error::success();
}

void Evaluator::buildInitializer(llvm::ArrayRef<VariableSyntax> Variables,
                                 const FixedSizes &Fixed) {
  ModelState &Model = C.State.Model;
  for (llvm::StringRef Name : sizeNames(Variables)) {
    Model.Sizes[Name] = sizeNamed(Name, Fixed);
    llvm::StringRef Plain = unquoted(Name);
    if (!Fixed.contains(Plain) && !llvm::is_contained(Model.Built.Sizes, Plain))
      Model.Built.Sizes.push_back(Plain.str());
  }
  for (const VariableSyntax &Each : Variables)
    Errors.add(declareVariable(Each));
  C.State.finish();
}

Evaluator::Result Evaluator::variable(const Binding &Declared, const Module &Home) {
  if (C.State.isInitializer())
    return constant(Declared, Home);
  const Value &Numbers = C.State.Model.Declared.at(&Declared);
  return Numbers.is<Poison>() ? Result(llvm::make_error<FollowOnError>())
                              : C.State.reference(Numbers);
}

llvm::Error Evaluator::requireStateless(const Binding &Constant, const Value &V,
                                        size_t FirstNode) const {
  auto IsState = [&](const Node *N) { return C.State.holds(N); };
  auto ReadsState = [&](const auto &N) { return llvm::any_of(N->Operands, IsState); };
  if (Constant.IsVariable || (llvm::none_of(llvm::drop_begin(C.G.Nodes, FirstNode), ReadsState) &&
                              (V.variable() || !IsState(V.tensor()))))
    return llvm::Error::success();
  return C.fail("the constant '{}' is computed from a variable or a random draw; declare it with "
                "'var', or compute it in a 'fn'",
                {Constant.Name});
}

llvm::Error Evaluator::refuseRebinding(const Term &Target, const Value &New, const Scope &S) {
  visit(Target.Loc, S);
  const Value *Local = S.find(Target.Text);
  auto Found = S.Home->find(Target.Text);
  bool IsDeclared = Found.size() == 1 && Found[0]->Constant && Found[0]->Constant->IsVariable;
  if (S.Home->IsLibrary || !(Local ? Local->variable() && !New.variable() : IsDeclared))
    return llvm::Error::success();
  return C.fail(
      "'{}' is a variable; write it with {}[...] = VALUE, or give this value another name",
      {Target.Text, Target.Text});
}

llvm::Expected<Term> Evaluator::withIndicesEvaluated(const Term &Target, Scope &S) {
  if (Target.K != Term::Subscript)
    return Target;
  const Term &Base = Target.Parts[0];
  if (Base.K == Term::Name) // looked up before its indices, as in an expression
    CLINKER_CHECK(evaluate(Base, S).takeError());
  Term Settled{Term::Subscript, Target.Loc};
  CLINKER_TRY(Settled.Parts.emplace_back(), withIndicesEvaluated(Base, S));
  CLINKER_TRY(std::vector<Value> Indices,
              evaluateAll(llvm::ArrayRef(Target.Parts).drop_front(), S));
  for (const Value &Given : Indices)
    Settled.Parts.push_back({.Loc = Target.Loc, .Content = Given});
  return Settled;
}

llvm::Error Evaluator::assignElements(const Term &Subscript, const Value &New, Scope &S) {
  CLINKER_TRY(Term Target, withIndicesEvaluated(Subscript, S));
  CLINKER_TRY(std::vector<Value> Parts, evaluateAll(Target.Parts, S));
  visit(Target.Loc, S);
  llvm::ArrayRef<Value> Indices = llvm::ArrayRef(Parts).drop_front();
  Variable *Written = S.Home->IsLibrary ? nullptr : Parts[0].variable();
  if (Written)
    CLINKER_CHECK(requireDTypeOf(C, *Written, New));
  CLINKER_TRY(Value Whole, updated(C, Parts[0], Indices, New));
  if (Written)
    return write(C, *Written, Whole);
  if (Parts[0].is<ListRef>() && !S.Home->IsLibrary && !New.variable()) {
    CLINKER_TRY(Value Old, subscript(C, Parts[0], Indices));
    if (Old.variable())
      return C.fail("this item is the variable '{}'; to write it, put [...] before the '='",
                    {Old.variable()->name()});
  }
  return assign(Target.Parts[0], Whole, S);
}

} // namespace clinker::frontend
