// What a name means: a local, else a declaration of the file or its imports, else the library's.

#include "compiler/frontend/Builtins.h"
#include "compiler/frontend/Evaluator.h"

#include "llvm/Support/SaveAndRestore.h"

#include <cmath>
#include <numbers>

namespace clinker::frontend {

/// The library's functions, the built-in ones, the dtypes and the named literals.
static llvm::StringMap<Value> makePredeclared() {
  llvm::StringMap<Value> Names{{"true", true},
                               {"false", false},
                               {"none", None()},
                               {"inf", std::numeric_limits<double>::infinity()},
                               {"nan", std::numeric_limits<double>::quiet_NaN()},
                               {"onnx", &onnxLibrary()},
                               {"pi", std::numbers::pi}};
  for (auto [Number, Row] : llvm::enumerate(dtype_table))
    Names[Row.name] = static_cast<DType>(Number);
  for (llvm::ArrayRef<Builtin> Table :
       {compileTimeBuiltins(), tensorBuiltins(), stateBuiltins(), gradientBuiltins()})
    for (const Builtin &Row : Table)
      Names[Row.Name] = &Row;
  for (const auto &[Name, Declared] : library().Names)
    if (!Declared.Constant)
      Names[Name] = Declared.Meaning;
  return Names;
}

static const llvm::StringMap<Value> &predeclared() {
  static const llvm::StringMap<Value> Names = makePredeclared();
  return Names;
}

const Value *Scope::find(llvm::StringRef Name) const {
  auto Found = Names.find(Name);
  if (Found != Names.end())
    return &Found->second;
  return Outer ? Outer->find(Name) : nullptr;
}

Evaluator::Result Evaluator::lookUp(llvm::StringRef Name, const Scope &S) {
  if (const Value *Local = S.find(Name))
    return Local->is<Poison>() ? Result(llvm::make_error<FollowOnError>()) : *Local;
  if (auto Found = S.Home->find(Name); !Found.empty())
    return meaningOf(Name, Found);
  if (!S.Home->IsLibrary && C.State.Model.Sizes.contains(Name))
    return C.State.Model.Sizes.at(Name);
  auto Found = predeclared().find(Name);
  if (Found == predeclared().end() || (Name.starts_with("_") && !S.Home->IsLibrary))
    return unknownName(Name, S);
  return Found->second;
}

llvm::Error Evaluator::unknownName(llvm::StringRef Name, const Scope &S) const {
  for (const Scope *Level = &S; Level; Level = Level->Outer)
    if (Level->Unbound.contains(Name))
      return C.fail("'{}' {}", {Name, Level->Unbound.at(Name)});
  std::vector<llvm::StringRef> Known = S.Home->visibleNames();
  for (const Scope *Level = &S; Level; Level = Level->Outer)
    llvm::append_range(Known, Level->Names.keys());
  for (llvm::StringRef Other : predeclared().keys())
    if (!Other.starts_with("_"))
      Known.push_back(Other);
  return C.fail("unknown name '{}'{}", {Name, suggestion(Name, Known)});
}

Evaluator::Result Evaluator::meaningOf(llvm::StringRef Name,
                                       llvm::ArrayRef<const Declaration *> Found) {
  if (Found.size() > 1)
    return C.fail("'{}' is declared in both {} and {}; import one of them with 'as'",
                  {Name, Found[0]->Loc.File->Path, Found[1]->Loc.File->Path});
  const Binding *Bound = Found[0]->Constant;
  if (!Bound)
    return Found[0]->Meaning;
  return Bound->IsVariable ? variable(*Bound, *Found[0]->Home) : constant(*Bound, *Found[0]->Home);
}

Evaluator::Result Evaluator::constant(const Binding &Constant, const Module &Home) {
  auto [Entry, IsNew] = Constants.try_emplace(&Constant);
  std::optional<Value> &Known = Entry->second;
  if (Known)
    return Known->is<Poison>() ? Result(llvm::make_error<FollowOnError>()) : *Known;
  if (!IsNew || !Constant.Initial)
    return C.fail("the value of '{}' depends on itself", {Constant.Name});
  llvm::SaveAndRestore Place(C.Loc);
  llvm::SaveAndRestore Calls(C.Calls, {});
  llvm::SaveAndRestore Loops(C.Loops, {});
  Scope S{&Home};
  size_t FirstNode = C.G.Nodes.size();
  Result V = evaluate(*Constant.Initial, S);
  visit(Constant.Loc, S);
  if (V)
    V = conform(*V, Constant, S);
  if (llvm::Error Refusal = V ? requireStateless(Constant, *V, FirstNode) : llvm::Error::success())
    V = std::move(Refusal);
  for (const auto &N : llvm::drop_begin(C.G.Nodes, FirstNode))
    C.OfConstants.insert(N.get());
  Known = V ? *V : Value(Poison());
  if (V)
    label(*V, Constant.Name, S);
  return V;
}

void Evaluator::checkConstants(const Module &File) {
  for (const Binding &Constant : File.Files.front().Constants)
    if (!Constant.IsVariable)
      Errors.add(constant(Constant, File).takeError());
}

void Evaluator::label(const Value &V, llvm::StringRef Name, const Scope &S) {
  if (Node *X = V.tensor(); X && X->Name.empty() && !S.Home->IsLibrary)
    X->Name = Name;
}

} // namespace clinker::frontend
