#include "compiler/schedule/Update.h"

#include "compiler/schedule/Planner.h"

namespace clinker {

/// Whether the element is written. It also evaluates the positions, which report their own faults.
static const Term *isWritten(TermLowering &Values, const Node &Update, const Index &Turn) {
  const Term *Ok = Values.at(Update.Operands[2], Turn);
  if (Ok->K == Term::Literal)
    return Ok;
  for (const Node *Positions : llvm::drop_begin(Update.Operands, 3)) {
    const Term *At = Values.at(Positions, Turn);
    Ok = apply(Fn::And, {Ok, apply(Fn::Le, {literal(At->Type, 0), At})});
  }
  return Ok;
}

Store placedInBase(TermLowering &Values, const Root &R, Store S) {
  const Node &Update = *R.Value;
  if (Update.Kind != Op::Update)
    return S;
  const auto &Map = Update.get<IndexMap>();
  const Shape &Sizes = storedPart(R)->shape();
  Substitution Place(axesOf(Sizes), unflatten(S.At, Sizes));
  for (auto [Variable, Positions] :
       llvm::zip_equal(Map.Lookups, llvm::drop_begin(Update.Operands, 3)))
    if (Variable.atom())
      Place.set(Variable, lookupVariable(Values.at(Positions, {}), extentOf(Variable)));
  S.At = flatten(Place(Map.Results), Update.shape());
  if (const Term *Ok = isWritten(Values, Update, {}); Ok != literal(DType::boolean, 1))
    S.Guards.push_back(lookupVariable(convert(Ok, DType::i32), 2) - 1);
  Terms Positions = load(S.To, S.At, S.Guards)->Lookups;
  if (!reductionsIn(Positions).empty() || holdsLoop(Positions))
    Values.refuse("an update's position must be known before it starts", Update);
  return S;
}

bool isOrderedUpdate(const Node &N) {
  return N.Kind == Op::Update && !N.Operands[2]->shape().empty();
}

llvm::Expected<Scattering> lowerOrderedUpdate(TermLowering &Values, llvm::ArrayRef<Root> Roots) {
  if (Roots.size() > 1)
    return llvm::createStringError("an update through index tensors stores only its own result");
  const Node &Update = *Roots[0].Value;
  const auto &Map = Update.get<IndexMap>();
  const Shape &Sizes = Update.Operands[1]->shape();
  Index At = axesOf(Sizes, "u"), Turn{At.back()};

  // The key is the row-major position among the lookups' extents.
  Shape Extents;
  const Term *Key = nullptr;
  for (auto [Variable, Positions] :
       llvm::zip_equal(Map.Lookups, llvm::drop_begin(Update.Operands, 3))) {
    Extents.push_back(extentOf(Variable));
    const Term *Own = convert(Values.at(Positions, Turn), DType::i64);
    Key = Key ? apply(Fn::Add, {apply(Fn::Mul, {Key, position(DType::i64, Extents.back())}), Own})
              : Own;
  }
  Key = apply(Fn::Select, {isWritten(Values, Update, Turn), Key, literal(DType::i64, -1)});

  Nest Each{Index(llvm::drop_end(At)),
            Turn,
            {{nullptr, 0, Key}, {nullptr, 0, Values.at(Update.Operands[1], At)}}};
  llvm::erase(Each.Rows, Expr(0));
  llvm::erase(Each.Along, Expr(0));
  if (!reductionsIn(valuesOf(Each.Stores)).empty())
    return llvm::createStringError("an update through index tensors cannot hold a reduction");
  Values.Reach.append({Update.Type.count(), product(Sizes)});
  Values.Reach.append(reachOf(Each.Stores));

  Expr Variable = Expr::variable("key", product(Extents));
  Substitution Place(axesOf(Sizes), At);
  for (auto [Lookup, Position] : llvm::zip_equal(Map.Lookups, unflatten(Variable, Extents)))
    Place.set(Lookup, Position);
  return Scattering{Each, flatten(Place(Map.Results), Update.shape()), Variable, Combiner::Sum,
                    Roots[0].To};
}

static bool areApart(const Node &A, const Node &B) {
  const IndexMap &Left = A.get<IndexMap>(), &Right = B.get<IndexMap>();
  Substitution Other(axesOf(B.Operands[1]->shape()), axesOf(B.Operands[1]->shape(), "j"));
  for (Expr Lookup : Right.Lookups)
    if (const Atom *Own = Lookup.atom())
      Other.set(Lookup, Expr::variable("other_" + Own->Name, Own->A));
  return llvm::any_of(llvm::zip_equal(Left.Results, Other(Right.Results)), [](auto Axis) {
    auto [X, Y] = Axis;
    return knownAtLeast(X - 1, Y) || knownAtLeast(Y - 1, X);
  });
}

llvm::Error checkUpdates(const Group &G, llvm::ArrayRef<Root> Roots,
                         llvm::function_ref<const Buffer *(const Node *)> Stored) {
  for (const Root &R : Roots) {
    if (R.Value->Kind != Op::Update)
      continue;
    if (const Node *Base = R.Value->Operands[0]; Base->Kind != Op::Update && !Stored(Base))
      return llvm::createStringError("an update needs its target in memory");
    bool IsRead =
        llvm::any_of(G.nests(), [&](const Nest *N) { return reads(valuesOf(N->Stores), R.To); });
    auto Disturbs = [&](const Root &Other) {
      return &Other != &R && Other.To == R.To && (IsRead || !areApart(*R.Value, *Other.Value));
    };
    if (llvm::any_of(Roots, Disturbs) || !mayOverwrite(G, R.To, R.To))
      return llvm::createStringError("one kernel would overwrite what it still needs");
  }
  return llvm::Error::success();
}

} // namespace clinker
