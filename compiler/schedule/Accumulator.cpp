#include "compiler/schedule/Accumulator.h"

#include "compiler/schedule/Nest.h"

#include <cfloat>
#include <cmath>

namespace clinker {

static const Term *add(const Term *A, const Term *B) {
  if (is_float(A->Type) && B->is(Fn::Mul))
    return apply(Fn::Fma, {B->Operands[0], B->Operands[1], A});
  return apply(A->Type == DType::boolean ? Fn::Or : Fn::Add, {A, B});
}
static const Term *sub(const Term *A, const Term *B) { return apply(Fn::Sub, {A, B}); }
static const Term *mul(const Term *A, const Term *B) {
  return apply(A->Type == DType::boolean ? Fn::And : Fn::Mul, {A, B});
}
const Term *expOfDifference(const Term *A, const Term *B) { return apply(Fn::Exp, {sub(A, B)}); }
static const Term *where(const Index &Guards, const Term *X, const Term *Otherwise) {
  return apply(Fn::Select, {holds(Guards), X, Otherwise});
}
static const Term *largestFinite(DType Type, double Sign) {
  return literal(Type, Sign * (Type == DType::f64 ? DBL_MAX : FLT_MAX));
}

/// Folds by halves, which keeps both the rounding error and the chain of dependences short.
template <typename T, typename Function>
static T foldByHalves(llvm::ArrayRef<T> Parts, Function F) {
  if (Parts.size() == 1)
    return Parts[0];
  T Left = foldByHalves(Parts.take_front(Parts.size() / 2), F);
  return F(Left, foldByHalves(Parts.drop_front(Parts.size() / 2), F));
}

/// Folds a function of each element's value, with `Missing` for an element that does not exist.
static const Term *foldElements(llvm::ArrayRef<Element> Elements, Fn F, double Missing,
                                llvm::function_ref<const Term *(const Term *)> Of) {
  Terms Parts;
  for (const Element &E : Elements)
    Parts.push_back(where(E.Guards, Of(E.Values[0]), literal(E.Values[0]->Type, Missing)));
  return foldByHalves<const Term *>(Parts, [&](const Term *A, const Term *B) {
    return F == Fn::Add ? add(A, B) : apply(F, {A, B});
  });
}

Accumulator::Accumulator(const Term *Reduction) : How(Reduction->How) {
  for (const Term *Operand : Reduction->Operands)
    Types.push_back(Operand->Type);
  if (Reduction->K == Term::Reduce && (How == Combiner::SumExp || How == Combiner::Moments)) {
    TakesStates = false;
    Types.assign(How == Combiner::SumExp ? 2 : 3, Reduction->Type);
  }
}

State Accumulator::identity() const {
  DType Type = Types[0];
  const Term *Zero = literal(Type, 0), *Highest = literal(Type, HUGE_VAL);
  const Term *Lowest = Type == DType::boolean ? Zero : literal(Type, -HUGE_VAL);
  switch (How) {
  case Combiner::Sum:
    return {Zero};
  case Combiner::Product:
    return {literal(Type, 1)};
  case Combiner::Max:
    return {Lowest};
  case Combiner::Min:
    return {Highest};
  case Combiner::ArgMax:
  case Combiner::ArgMin:
    return {How == Combiner::ArgMax ? Lowest : Highest, literal(Types[1], HUGE_VAL)};
  case Combiner::SumExp:
    return {largestFinite(Type, -1), Zero};
  case Combiner::Moments:
    return {Zero, Zero, Zero};
  }
  llvm_unreachable("every combiner has an identity");
}

/// The first of the extremes wins, and a NaN is beyond every number.
static State combinePositions(bool Largest, const State &A, const State &B) {
  auto Beyond = [&](const Term *X, const Term *Y) {
    const Term *Further = Largest ? apply(Fn::Lt, {Y, X}) : apply(Fn::Lt, {X, Y});
    if (!is_float(X->Type))
      return Further;
    return apply(Fn::Or, {Further, apply(Fn::And, {apply(Fn::Ne, {X, X}), apply(Fn::Eq, {Y, Y})})});
  };
  const Term *Earlier =
      apply(Fn::And, {apply(Fn::Lt, {B[1], A[1]}), apply(Fn::Not, {Beyond(A[0], B[0])})});
  const Term *Wins = apply(Fn::Or, {Beyond(B[0], A[0]), Earlier});
  return {apply(Fn::Select, {Wins, B[0], A[0]}), apply(Fn::Select, {Wins, B[1], A[1]})};
}

static const Term *share(const Term *Part, const Term *Count) {
  if (Count->K == Term::Literal && std::has_single_bit(uint64_t(Count->Value.real())))
    return mul(Part, literal(Count->Type, 1 / Count->Value.real()));
  return apply(Fn::Div, {Part, apply(Fn::Max, {Count, literal(Count->Type, 1)})});
}

State Accumulator::combine(const State &A, const State &B) const {
  switch (How) {
  case Combiner::Sum:
    return {add(A[0], B[0])};
  case Combiner::Product:
    return {mul(A[0], B[0])};
  case Combiner::Max:
  case Combiner::Min:
    return {apply(How == Combiner::Max ? Fn::Max : Fn::Min, {A[0], B[0]})};
  case Combiner::ArgMax:
  case Combiner::ArgMin:
    return combinePositions(How == Combiner::ArgMax, A, B);
  case Combiner::SumExp: {
    const Term *Top = apply(Fn::Max, {A[0], B[0]});
    return {Top, add(mul(A[1], expOfDifference(A[0], Top)), mul(B[1], expOfDifference(B[0], Top)))};
  }
  case Combiner::Moments: {
    const Term *Count = add(A[0], B[0]), *Gap = sub(B[1], A[1]),
               *Shift = mul(Gap, share(B[0], Count));
    // A count of 0 goes in first, so that an empty side cannot make 0 * infinity.
    return {Count, add(A[1], Shift), add(add(A[2], B[2]), mul(mul(Gap, A[0]), Shift))};
  }
  }
  llvm_unreachable("every combiner combines");
}

State Accumulator::merge(llvm::ArrayRef<Element> States) const {
  std::vector<State> Parts;
  for (const Element &E : States) {
    if (holds(E.Guards) == literal(DType::boolean, 0))
      continue;
    State &Part = Parts.emplace_back();
    for (auto [Value, Missing] : llvm::zip_equal(E.Values, identity()))
      Part.push_back(where(E.Guards, Value, Missing));
  }
  if (Parts.empty())
    return identity();
  return foldByHalves<State>(Parts, [&](const State &A, const State &B) { return combine(A, B); });
}

State Accumulator::sumOfExponentials(llvm::ArrayRef<Element> Elements, const State *Before) const {
  // The shift stays finite, so that a run of -inf sums to 0 and not to NaN.
  const Term *Top = foldElements(Elements, Fn::Max, -HUGE_VAL, [](const Term *X) { return X; });
  Top = apply(Fn::Max, {Before ? (*Before)[0] : identity()[0], Top});
  Top = apply(Fn::Min, {Top, largestFinite(Types[0], 1)});
  const Term *Sum =
      foldElements(Elements, Fn::Add, 0, [&](const Term *X) { return expOfDifference(X, Top); });
  return {Top, Before ? add(Sum, mul((*Before)[1], expOfDifference((*Before)[0], Top))) : Sum};
}

State Accumulator::moments(llvm::ArrayRef<Element> Elements) const {
  bool All = llvm::all_of(Elements, [](const Element &E) { return E.Guards.empty(); });
  const Term *One = literal(Types[0], 1);
  const Term *Count = All ? literal(Types[0], double(Elements.size()))
                          : foldElements(Elements, Fn::Add, 0, [&](const Term *) { return One; });
  const Term *Mean =
      share(foldElements(Elements, Fn::Add, 0, [](const Term *X) { return X; }), Count);
  return {Count, Mean, foldElements(Elements, Fn::Add, 0, [&](const Term *X) {
            return mul(sub(X, Mean), sub(X, Mean));
          })};
}

State Accumulator::absorb(llvm::ArrayRef<Element> Elements, const State *Before) const {
  if (!TakesStates && How == Combiner::SumExp)
    return sumOfExponentials(Elements, Before);
  State Own = TakesStates ? merge(Elements) : moments(Elements);
  return Before ? combine(*Before, Own) : Own;
}

State Accumulator::acrossLanes(Evaluator &E, State S, unsigned Lanes) const {
  for (; Lanes > 1; Lanes /= 2) {
    State Low, High;
    for (const Term *Field : S) {
      const Term *Whole = E.freeze(Field);
      Low.push_back(laneOf(Whole, Lanes, laneVariable(Lanes / 2)));
      High.push_back(laneOf(Whole, Lanes, laneVariable(Lanes / 2) + Lanes / 2));
    }
    S = combine(Low, High);
  }
  return S;
}

RunningState::RunningState(Evaluator &E, Accumulator Kind, unsigned Lanes, bool InStep)
    : E(E), Of(std::move(Kind)) {
  for (const Term *Start : Of.identity()) {
    bool IsCount = Of.How == Combiner::Moments && Variables.empty();
    Variables.push_back(
        E.declare("state", Start, IsCount && InStep && !Of.TakesStates ? 1 : Lanes));
  }
  if (Of.How == Combiner::Sum && is_float(Of.Types[0]))
    Lost = E.declare("lost", literal(Of.Types[0], 0), Lanes);
}

void RunningState::absorb(llvm::ArrayRef<Element> Elements) {
  if (!Lost)
    return E.assign(Variables, Of.absorb(Elements, &Variables));
  const Term *Part = E.freeze(Of.absorb(Elements)[0]), *Sum = add(Variables[0], Part);
  E.assign({Variables[0], Lost}, {Sum, add(Lost, add(sub(Variables[0], Sum), Part))});
}

State RunningState::result() const {
  if (!Lost)
    return Variables;
  // Once the sum has been infinite, the error is NaN or infinite and means nothing.
  const Term *Finite = apply(Fn::Lt, {apply(Fn::Abs, {Lost}), literal(Lost->Type, HUGE_VAL)});
  return {apply(Fn::Select, {Finite, add(Variables[0], Lost), Variables[0]})};
}

/// The result of a sum in terms of a reduction that needs no earlier one, or null.
static const Term *singlePassSum(const Term *Sum, llvm::ArrayRef<Expr> Along) {
  const Term *Body = Sum->Operands[0];
  bool Squares = Body->is(Fn::Mul) && Body->Operands[0] == Body->Operands[1];
  if (Sum->How != Combiner::Sum || !is_float(Sum->Type) || (!Squares && !Body->is(Fn::Exp)) ||
      !Body->Operands[0]->is(Fn::Sub))
    return nullptr;
  const Term *X = Body->Operands[0]->Operands[0], *Centre = Body->Operands[0]->Operands[1];
  auto IsSource = [&](const Term *R) {
    return R->Operands[0] == X && R->How == (Squares ? Combiner::Sum : Combiner::Max);
  };
  if (Centre->usesAny(Along) || llvm::none_of(reductionsIn(Centre), IsSource))
    return nullptr;
  Term Single = *Sum;
  Single.Operands = {X};
  Single.How = Squares ? Combiner::Moments : Combiner::SumExp;
  auto Field = [Made = make(Single)](unsigned Number) { return field(Made, Number, Made->Type); };
  if (!Squares)
    return mul(Field(1), expOfDifference(Field(0), Centre));
  const Term *Gap = sub(Field(1), Centre);
  const Term *Empty = apply(Fn::Eq, {Field(0), literal(Sum->Type, 0)});
  return apply(Fn::Select, {Empty, Field(0), add(Field(2), mul(mul(Gap, Field(0)), Gap))});
}

std::vector<Store> withSinglePassReductions(std::vector<Store> Stores, llvm::ArrayRef<Expr> Along) {
  for (const Term *Sum : reductionsIn(valuesOf(Stores)))
    if (const Term *Result = singlePassSum(Sum, Along)) {
      Rewriter Replace;
      Replace.replace(field(Sum, 0, Sum->Type), Result);
      return withSinglePassReductions(Replace(Stores), Along);
    }
  return Stores;
}

} // namespace clinker
