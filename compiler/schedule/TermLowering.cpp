#include "compiler/schedule/TermLowering.h"

#include "compiler/ir/Builder.h"
#include "compiler/schedule/Scan.h"
#include "compiler/schedule/Unroll.h"

#include "llvm/ADT/StringSet.h"

namespace clinker {

Shape reducedSizes(const Node *N) {
  Shape Sizes;
  for (unsigned Axis : N->get<Reduction>().Axes)
    Sizes.push_back(N->Operands[0]->shape()[Axis]);
  return Sizes;
}

Index keptPart(const Node *Scan, Index Whole) {
  Whole.erase(Whole.begin() + Scan->get<Reduction>().Axes[0]);
  return Whole;
}

Expr alongVariable(Expr Length) { return Expr::variable("r", Length); }

/// Whether a place depends both on a row and on the position along it.
static bool isAmongPairs(Expr At) {
  return At.variables().size() > 1 && llvm::any_of(At.variables(), [](const Atom *V) {
           return Expr::of(V) == alongVariable(V->A);
         });
}

Combiner combinerOf(Reducer How) {
  static_assert(int(Reducer::ArgMin) == int(Combiner::ArgMin));
  return static_cast<Combiner>(How);
}

Index TermLowering::operandIndex(const Node *N, const Index &Kept, Expr Along) {
  Index Full = Kept;
  for (auto [Axis, At] : llvm::zip(N->get<Reduction>().Axes, unflatten(Along, reducedSizes(N))))
    Full.insert(Full.begin() + Axis, At);
  return Full;
}

llvm::StringRef TermLowering::keptName(llvm::StringRef Name) {
  static llvm::StringSet<> Names;
  return Names.insert(Name).first->getKey();
}

const Term *TermLowering::refuse(const char *Reason, const Node &N) {
  Refusal = Refusal ? Refusal : Reason;
  return literal(N.dtype(), 0);
}

const Term *TermLowering::at(const Node *N, const Index &At) {
  auto Key = llvm::to_vector<4>(llvm::map_range(At, [](Expr E) { return E.pointer(); }));
  const Term *&Known = Done[{N, Key}];
  if (Known)
    return Known;
  if (const Buffer *From = Stored(N))
    Known = load(From, flatten(At, N->shape()));
  else
    Known = compute(N, At);
  if (Known->Name.empty() && !N->Name.empty())
    Known->Name = keptName(N->Name);
  if (!Known->Loc && Known->K != Term::Load)
    Known->Loc = N->Loc;
  return Known;
}

static bool divides(Expr E) {
  return llvm::any_of(E.terms(), [](const Monomial &M) {
    return llvm::any_of(M.Factors, [](const Atom *A) { return A->K == Atom::Quotient; });
  });
}

/// The points of the axes that it uses. A place among windows has far more than any index needs.
static Expr pointsOf(Expr E) {
  Expr Points = 1;
  for (const Atom *Axis : E.variables())
    Points = Points * Axis->A;
  return Points;
}

const Term *TermLowering::viewed(const Node *N, const Index &At) {
  IndexMap Map = mapOf(*N);
  const Node *X = N->Operands[0];
  Substitution Place(axesOf(N->shape()), At);
  Terms Unused;
  for (auto [Variable, Indices] : llvm::zip(Map.Lookups, llvm::drop_begin(N->Operands))) {
    const Term *Value = at(Indices, At);
    if (Variable.atom())
      Place.set(Variable, lookupVariable(Value, extentOf(Variable)));
    else
      Unused.push_back(Value);
  }
  for (Expr E : llvm::concat<Expr>(Map.Results, Map.Guards))
    if (N->Kind == Op::Place || divides(E))
      Reach.push_back(pointsOf(E));
  const Term *Value = at(X, Place(Map.Results));
  // An index into an axis of size 1 moves nothing, but may still be out of range.
  for (const Term *Checked : Unused)
    Value = apply(Fn::Select, {apply(Fn::Eq, {Checked, literal(Checked->Type, 0)}), Value, Value});
  if (N->Kind != Op::Place)
    return Value;
  return guarded(Place(Map.Guards), Value, at(N->Operands[1], At));
}

const Term *TermLowering::reduced(const Node *N, const Index &At) {
  Expr Length = product(reducedSizes(N));
  Reach.push_back(Length);
  Combiner How = combinerOf(N->get<Reduction>().How);
  // A few elements inside another reduction, such as a distance's coordinates, are written out.
  if (int64_t Few = Length.constant().value_or(0); Few > 0 && Few <= LongestInterleave &&
                                                   How < Combiner::ArgMax &&
                                                   isAmongPairs(flatten(At, N->shape()))) {
    const Term *All = at(N->Operands[0], operandIndex(N, At, 0));
    for (int64_t Each = 1; Each < Few; ++Each)
      All = Accumulator(How, All->Type)
                .combine({All}, {at(N->Operands[0], operandIndex(N, At, Each))})[0];
    return convert(All, N->dtype());
  }
  Expr Along = alongVariable(Length);
  auto IsFree = [&] { return llvm::any_of(At, [&](Expr E) { return E.uses(Along); }); };
  for (unsigned Depth = 1; IsFree(); ++Depth)
    Along = Expr::variable("r" + std::to_string(Depth), Length);
  const Term *X = at(N->Operands[0], operandIndex(N, At, Along));
  Term Whole{.K = Term::Reduce,
             .Type = X->Type,
             .Operands = {X},
             .At = flatten(At, N->shape()),
             .Over = {Along},
             .How = How};
  if (Whole.How == Combiner::ArgMax || Whole.How == Combiner::ArgMin)
    Whole.Operands.push_back(
        position(knownAtLeast(INT32_MAX, Length) ? DType::i32 : DType::i64, Along));
  const Term *Made = make(std::move(Whole));
  Origins[Made] = N;
  return convert(field(Made, Made->Operands.size() - 1, Made->Operands.back()->Type), N->dtype());
}

const Term *TermLowering::scanned(const Node *N, const Index &At) {
  Expr Length = reducedSizes(N)[0];
  if (Length == 1)
    return at(N->Operands[0], At);
  Scans.insert(N);
  unsigned Axis = N->get<Reduction>().Axes[0];
  Index Kept = keptPart(N, At);
  Expr Row = flatten(Kept, keptPart(N, N->shape())), Along = alongVariable(Length);
  if (!At[Axis].variables().empty())
    return scanOf(combinerOf(N->get<Reduction>().How), at(N->Operands[0], At),
                  Row * Length + At[Axis]);
  // The value at one place in each row is found by a reduction that passes over all others.
  const Term *Each = scanned(N, operandIndex(N, Kept, Along));
  const Term *Lowest = Accumulator(Combiner::Max, Each->Type).identity()[0];
  Index There{Along - At[Axis], At[Axis] - Along};
  return reduction(Combiner::Max, apply(Fn::Select, {holds(There), Each, Lowest}), Along, Row);
}

/// The place with 0 along each axis on which the term does not depend. A broadcast index reports
/// its fault there, and so is still one for all lanes.
static Index firstAlike(const Index &At, const Term *T) {
  Substitution First;
  for (Expr Axis : At)
    if (const Atom *A = Axis.atom(); A && A->K == Atom::Variable && !lookedUp(A) && !T->uses(Axis))
      First.set(Axis, 0);
  return First(At);
}

const Term *TermLowering::compute(const Node *N, const Index &At) {
  switch (N->Kind) {
  case Op::Input:
    return Inputs(N, At);
  case Op::Result:
    return looped(N, At);
  case Op::Update:
    return refuse("it reads what an update has written", *N);
  case Op::Splat:
    return literal(N->get<Scalar>().convertedTo(N->dtype()));
  case Op::Index:
    return position(N->dtype(), Substitution(axesOf(N->shape()), At)(N->get<Expr>()));
  case Op::Reshape:
  case Op::View:
  case Op::Place:
    return viewed(N, At);
  case Op::Reduce:
    return reduced(N, At);
  case Op::Scan:
    return scanned(N, At);
  case Op::Sort: {
    const Buffer *&Order = Sorts[N];
    Order = Order ? Order : Buffer::create("order", DType::u32, N->Type.count());
    return convert(load(Order, flatten(At, N->shape())), N->dtype());
  }
  case Op::Check: {
    const Term *X = at(N->Operands[0], At), *Ok = at(N->Operands[1], At);
    return make({.K = Term::Check,
                 .Type = N->dtype(),
                 .Operands = {X, Ok},
                 .At = flatten(firstAlike(At, Ok), N->shape()),
                 .Text = N->Loc.brief() + ": " + N->get<std::string>()});
  }
  case Op::Elementwise:
  case Op::Extern: {
    Terms Operands;
    for (const Node *Operand : N->Operands)
      Operands.push_back(at(Operand, At));
    if (const auto *Callee = std::get_if<const ExternFunction *>(&N->Attr))
      return make({.K = Term::Call, .Type = N->dtype(), .Operands = Operands, .Callee = *Callee});
    if (N->is(Fn::Cast))
      return convert(Operands[0], N->dtype());
    if (N->is(Fn::Bitcast))
      return make({.K = Term::Apply, .Type = N->dtype(), .Operands = Operands, .F = Fn::Bitcast});
    return apply(N->get<Fn>(), Operands);
  }
  default:
    llvm_unreachable("this node is always stored");
  }
}

} // namespace clinker
