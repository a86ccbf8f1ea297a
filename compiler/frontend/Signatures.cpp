// Declared types: they make an entry point's inputs, and elsewhere they check values and give the
// sizes and dtypes in them their meaning.

#include "compiler/frontend/Evaluator.h"
#include "compiler/frontend/Tensors.h"

#include "llvm/Support/SaveAndRestore.h"

namespace clinker::frontend {

using NamesAndPlaces = std::vector<std::pair<llvm::StringRef, Location>>;

/// A name in a shape is a size unless it is a parameter or the file has declared it.
static bool namesSize(const Term &T, const Function &F) {
  auto Same = [&](const auto &Declared) { return Declared.Name == T.Text; };
  return T.K == Term::Name && F.Home->find(T.Text).empty() && llvm::none_of(F.Parameters, Same) &&
         llvm::none_of(F.DTypes, Same);
}

static void collectSizeNames(const Term &T, const Function &F, NamesAndPlaces &Found) {
  if (namesSize(T, F))
    Found.emplace_back(T.Text, T.Loc);
  for (const Term &Part : llvm::drop_begin(T.Parts, T.K == Term::Call ? 1 : 0))
    collectSizeNames(Part, F, Found);
}

NamesAndPlaces sizeNames(const Function &Graph) {
  NamesAndPlaces Found;
  for (const Binding &Parameter : Graph.Parameters) {
    if (Parameter.Type && Parameter.Type->isSize())
      Found.emplace_back(Parameter.Name, Parameter.Loc);
    if (Parameter.Type && Parameter.Type->Sizes)
      for (const Term &Size : *Parameter.Type->Sizes)
        collectSizeNames(Size, Graph, Found);
  }
  return Found;
}

Expr sizeNamed(llvm::StringRef Name, const FixedSizes &Fixed) {
  Name = unquoted(Name);
  return Fixed.contains(Name) ? Expr(Fixed.lookup(Name)) : Expr::symbol(Name);
}

llvm::Expected<TensorType> Evaluator::evaluateType(const TypeSyntax &Type, Scope &S) {
  llvm::SaveAndRestore Place(C.Loc);
  TensorType Made;
  CLINKER_TRY(Value Element, evaluate(Type.Element, S));
  CLINKER_TRY(Made.Element, C.toDType(Element));
  if (Type.Sizes) {
    CLINKER_TRY(Value Sizes, evaluateAll(*Type.Sizes, S));
    visit(Type.Element.Loc, S);
    CLINKER_TRY(Made.Sizes, C.toShape(Sizes));
  }
  return Made;
}

Evaluator::Result Evaluator::conform(const Value &V, const Binding &Declared, Scope &S) {
  if (!Declared.Type)
    return V;
  if (Declared.Type->isSize()) {
    CLINKER_TRY(Expr Size, C.toSize(V, "'" + Declared.Name.str() + "'"));
    CLINKER_CHECK(
        C.require(Value::allOf({Size}), "the size '{}' cannot be {}", {Declared.Name, V}));
    return V;
  }
  CLINKER_TRY(TensorType Type, evaluateType(*Declared.Type, S));
  CLINKER_TRY(DType Own, commonDType(C, V));
  if (V.tensor() ? Own != Type.Element : is_float(Own) && !is_float(Type.Element))
    return C.fail("'{}' is declared as {} but is given {}; convert it with astype",
                  {Declared.Name, Type.str(), V.describe()});
  Value Given = V;
  if (!V.isNumber()) {
    CLINKER_TRY(Given, toTensor(C, V, Type.Element));
    CLINKER_CHECK(C.require(sameShape(Given.tensor()->shape(), Type.Sizes),
                            "'{}' is declared as {}{} but is given {}",
                            {Declared.Name, Type.Element, Type.Sizes, Given}));
  }
  CLINKER_TRY(Node * X, toTensor(C, Given, Type.Element, Type.Sizes));
  CLINKER_CHECK(C.checkLimits(X));
  // The elements of an f16 tensor are f16, though a literal beside one is an f32.
  return V.isFixedNumber() && is_storage_float(Type.Element) ? C.cast(X, Type.Element) : X;
}

llvm::Error Evaluator::inferFrom(const Binding &Parameter, const Function &Callee, Scope &Inner) {
  Value Given = Inner.Names[Parameter.Name];
  if (!Parameter.Type || !Given.is<Node *, ListRef>())
    return llvm::Error::success();
  CLINKER_TRY(Node * X, toTensor(C, Given));
  for (const DTypeParameter &Generic : Callee.DTypes) {
    if (Generic.Name != Parameter.Type->Element.Text || !Given.tensor())
      continue;
    if (!llvm::is_contained(Generic.Choices, X->dtype()))
      return C.fail("'{}' is given {}, but {} is one of {}",
                    {Parameter.Name, X, Generic.Name,
                     std::vector<Value>(Generic.Choices.begin(), Generic.Choices.end())});
    Inner.Names.try_emplace(Generic.Name, X->dtype());
  }
  if (!Parameter.Type->Sizes)
    return llvm::Error::success();
  const std::vector<Term> &Declared = *Parameter.Type->Sizes;
  if (Declared.size() != X->Type.rank())
    return C.fail("'{}' is declared with {} axes but is given {}",
                  {Parameter.Name, Declared.size(), X});
  for (auto [Name, Size] : llvm::zip_equal(Declared, X->shape()))
    if (namesSize(Name, Callee))
      Inner.Names.try_emplace(Name.Text, Size);
  return llvm::Error::success();
}

llvm::Error Evaluator::matchParameters(const Function &Callee, Scope &Inner) {
  auto IsTyped = [](const Binding &Parameter) { return Parameter.Type.has_value(); };
  auto Typed = llvm::make_filter_range(Callee.Parameters, IsTyped);
  for (const Binding &Parameter : Typed)
    CLINKER_CHECK(inferFrom(Parameter, Callee, Inner));
  for (const DTypeParameter &Generic : Callee.DTypes)
    Inner.Names.try_emplace(Generic.Name, Generic.Choices.front());
  for (auto [Name, Loc] : sizeNames(Callee))
    if (!Inner.Names.contains(Name))
      return C.fail("the arguments of '{}' do not give the size '{}'; it must stand alone in a "
                    "tensor's shape, or be a 'size' parameter",
                    {Callee.Name, Name});
  for (const Binding &Parameter : Typed) {
    CLINKER_TRY(Value V, conform(Inner.Names[Parameter.Name], Parameter, Inner));
    if (Value &Bound = Inner.Names[Parameter.Name]; Callee.IsGraph || !Bound.variable())
      Bound = V;
  }
  return llvm::Error::success();
}

llvm::Expected<std::vector<Value>> Evaluator::resultsOf(const Function &Graph, Scope &S) {
  std::vector<Value> Results;
  for (const Binding &Declared : Graph.Results) {
    C.Loc = Declared.Loc;
    if (!S.Names.contains(Declared.Name) && S.Unbound.contains(Declared.Name))
      return unknownName(Declared.Name, S);
    if (!S.Names.contains(Declared.Name))
      return C.fail("the result '{}' is never assigned", {Declared.Name});
    CLINKER_TRY(Value V, lookUp(Declared.Name, S));
    CLINKER_TRY(V, conform(V, Declared, S));
    if (!V.isNumber() && !V.is<Node *, ListRef>())
      return C.fail("the result '{}' must be a tensor, not {}", {Declared.Name, V.describe()});
    CLINKER_TRY(Results.emplace_back(), toTensor(C, V));
    CLINKER_CHECK(C.checkLimits(Results.back()));
  }
  return Results;
}

llvm::Error Evaluator::declareInputs(const Function &Entry, const FixedSizes &Fixed, Scope &S) {
  for (const auto &[Generic, Chosen] : llvm::zip_equal(Entry.DTypes, C.G.DTypeArguments))
    S.Names[Generic.Name] = Chosen.second;
  for (auto [Name, Loc] : sizeNames(Entry))
    S.Names[Name] = sizeNamed(Name, Fixed);
  for (const Binding &Parameter : Entry.Parameters) {
    C.Loc = Parameter.Loc;
    llvm::StringRef Name = unquoted(Parameter.Name);
    if (!Parameter.Type || Parameter.Type->isSize()) {
      if (llvm::is_contained(C.State.Model.Built.Sizes, Name))
        return C.fail("'{}' is a variable's size, which the model's constructor takes; use it "
                      "without this parameter",
                      {Parameter.Name});
      if (!Fixed.contains(Name))
        C.input(Name.str(), {DType::i64, {}}, ParameterKind::size);
      continue;
    }
    CLINKER_TRY(TensorType Type, evaluateType(*Parameter.Type, S));
    Node *Input = C.input(Name.str(), Type,
                          Parameter.Type->Sizes ? ParameterKind::tensor : ParameterKind::scalar);
    CLINKER_CHECK(C.checkLimits(Input));
    S.Names[Parameter.Name] = Input;
  }
  return llvm::Error::success();
}

llvm::Error Evaluator::declareOutputs(const Function &Entry, Scope &S) {
  CLINKER_TRY(std::vector<Value> Results, resultsOf(Entry, S));
  for (auto [Declared, V] : llvm::zip_equal(Entry.Results, Results))
    C.G.Outputs.push_back({unquoted(Declared.Name).str(), V.tensor()});
  return llvm::Error::success();
}

void Evaluator::buildEntry(const Function &Entry, const FixedSizes &Fixed, bool Traces) {
  Scope S{Entry.Home};
  if (Traces)
    Named.emplace();
  if (llvm::Error Failure = declareInputs(Entry, Fixed, S))
    return Errors.add(std::move(Failure));
  executeAndRecover(Entry.Body, S);
  Errors.add(declareOutputs(Entry, S));
  declareTraces();
  C.State.finish();
}

} // namespace clinker::frontend
