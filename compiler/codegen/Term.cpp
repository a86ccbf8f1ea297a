#include "compiler/codegen/Term.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/STLExtras.h"

#include <deque>
#include <unordered_map>

namespace clinker {

const Buffer *Buffer::create(std::string Name, DType Type, Expr Count, Space Where,
                             format::Bytes Data) {
  static auto &Buffers = *new std::deque<Buffer>;
  return &Buffers.emplace_back(Buffer{std::move(Name), Type, Count, Where, std::move(Data)});
}

static constexpr llvm::StringLiteral LaneName = "lane";

Expr laneVariable(unsigned Lanes) { return Expr::variable(LaneName, Lanes); }

unsigned Term::lanes() const {
  for (const Atom *Variable : Free)
    if (Variable->Name == LaneName)
      return Variable->A.constantTerm();
  return 1;
}

bool Term::usesAny(llvm::ArrayRef<Expr> Variables) const {
  return llvm::any_of(Variables, [&](Expr Variable) { return uses(Variable); });
}

bool Store::movesAlong(llvm::ArrayRef<Expr> Axes) const {
  return llvm::any_of(Axes, [&](Expr Axis) { return At.uses(Axis); });
}

static llvm::DenseMap<const Atom *, const Term *> &lookups() {
  static llvm::DenseMap<const Atom *, const Term *> Known;
  return Known;
}

Expr lookupVariable(const Term *Value, Expr Extent) {
  // An extent of 1 would make the variable 0, and lose the checks that the value carries.
  Expr Variable = Expr::variable("lookup" + std::to_string(Value->Id), Extent == 1 ? 2 : Extent);
  lookups()[Variable.atom()] = Value;
  return Variable;
}

const Term *lookedUp(const Atom *Variable) { return lookups().lookup(Variable); }

static auto identityOf(const Term &T) {
  return std::tie(T.K, T.Type, T.Operands, T.At, T.Guards, T.Over, T.From, T.F, T.Callee, T.How,
                  T.Value, T.Text, T.Number, T.Changes);
}

static void findFreeVariables(Term &T) {
  T.Free.clear();
  T.Lookups.clear();
  auto Note = [&](Expr E) {
    for (const Atom *Variable : E.variables()) {
      if (const Term *Value = lookedUp(Variable))
        T.Lookups.push_back(Value);
      else
        T.Free.push_back(Variable);
    }
  };
  Note(T.At);
  llvm::for_each(T.Guards, Note);
  for (const Term *Part : llvm::concat<const Term *>(T.Operands, T.Lookups))
    llvm::append_range(T.Free, Part->Free);
  for (Expr Bound : T.Over)
    llvm::erase(T.Free, Bound.atom());
  llvm::sort(T.Free, [](const Atom *A, const Atom *B) { return A->Id < B->Id; });
  T.Free.erase(llvm::unique(T.Free), T.Free.end());
}

/// Drops the guards that always hold. False where one never does.
static bool settle(Index &Guards) {
  Index Kept;
  for (Expr Guard : Guards) {
    if (knownAtLeast(-1, Guard))
      return false;
    if (!knownNonNegative(Guard) && !llvm::is_contained(Kept, Guard))
      Kept.push_back(Guard);
  }
  Guards = Kept;
  return true;
}

/// A simpler term with the same value, or null.
static const Term *simplified(Term &T) {
  if (!settle(T.Guards)) {
    if (T.K == Term::Guarded || T.K == Term::Check)
      return T.Operands[T.K == Term::Guarded];
    return literal(T.Type, 0);
  }
  if (T.Guards.empty() && (T.K == Term::Holds || T.K == Term::Guarded))
    return T.K == Term::Holds ? literal(DType::boolean, 1) : T.Operands[0];
  if (std::optional<int64_t> Fixed = T.At.constant(); Fixed && T.K == Term::Position)
    return literal(Scalar::fromInteger(T.Type, *Fixed));
  if (T.is(Fn::Select) && T.Operands[0]->K == Term::Literal)
    return T.Operands[T.Operands[0]->Value.integer() ? 1 : 2];
  if (T.is(Fn::Cast) && T.Operands[0]->K == Term::Literal)
    return literal(T.Operands[0]->Value.convertedTo(T.Type));
  return nullptr;
}

const Term *make(Term T) {
  if (const Term *Simpler = simplified(T))
    return Simpler;
  if (T.K != Term::Named)
    T.Changes =
        (T.K == Term::Load && T.From->Where != Space::Global && T.From->Where != Space::Argument) ||
        llvm::any_of(T.Operands, [](const Term *Part) { return Part->Changes; });
  size_t Hash = llvm::hash_combine(T.K, T.Type, llvm::ArrayRef(T.Operands), T.At,
                                   llvm::ArrayRef(T.Guards), T.From, T.F, T.Value.bits(), T.Text);
  static auto &Known = *new std::unordered_multimap<size_t, Term>;
  for (auto [It, End] = Known.equal_range(Hash); It != End; ++It)
    if (identityOf(It->second) == identityOf(T))
      return &It->second;
  findFreeVariables(T);
  T.Id = Known.size();
  return &Known.emplace(Hash, std::move(T))->second;
}

const Term *literal(Scalar Value) {
  return make({.K = Term::Literal, .Type = Value.dtype(), .Value = Value});
}

const Term *literal(DType Type, double Value) { return literal(Scalar::fromFloat(Type, Value)); }

const Term *position(DType Type, Expr Value) {
  return make({.K = Term::Position, .Type = Type, .At = Value});
}

const Term *load(const Buffer *From, Expr At, Index Guards) {
  return make(
      {.K = Term::Load, .Type = From->Type, .At = At, .Guards = std::move(Guards), .From = From});
}

const Term *apply(Fn F, Terms Operands) {
  DType Type = Operands.back()->Type;
  // A kernel holds true as all ones, which is -1, so the order of bools is spelled with logic.
  if (Type == DType::boolean) {
    if (F == Fn::Lt || F == Fn::Le)
      Operands[0] = apply(Fn::Not, {Operands[0]});
    F = F == Fn::Max || F == Fn::Le ? Fn::Or : F == Fn::Min || F == Fn::Lt ? Fn::And : F;
  }
  if (infoOf(F).Takes == Signature::Compare)
    Type = DType::boolean;
  return make({.K = Term::Apply, .Type = Type, .Operands = std::move(Operands), .F = F});
}

const Term *convert(const Term *X, DType To) {
  if (X->Type == To)
    return X;
  if (X->Type == DType::boolean)
    return apply(Fn::Select, {X, literal(To, 1), literal(To, 0)});
  // The 16-bit floats convert only to and from f32, and f16 also from f64.
  bool Direct =
      To == DType::f32 || X->Type == DType::f32 || (X->Type == DType::f64 && To == DType::f16);
  if (!Direct && (is_storage_float(X->Type) || is_storage_float(To)))
    return convert(convert(X, DType::f32), To);
  if (To == DType::boolean)
    return apply(Fn::Ne, {X, literal(X->Type, 0)});
  return make({.K = Term::Apply, .Type = To, .Operands = {X}, .F = Fn::Cast});
}

const Term *holds(Index Guards) {
  return make({.K = Term::Holds, .Type = DType::boolean, .Guards = std::move(Guards)});
}

const Term *guarded(Index Guards, const Term *X, const Term *Otherwise) {
  return make({.K = Term::Guarded,
               .Type = X->Type,
               .Operands = {X, Otherwise},
               .Guards = std::move(Guards)});
}

const Term *amongZeros(Index Guards, const Term *X) {
  return guarded(std::move(Guards), X, literal(X->Type, 0));
}

bool isAmongZeros(const Term *T) {
  return T->K == Term::Guarded && T->Operands[1] == literal(T->Type, 0);
}

const Term *reduction(Combiner How, const Term *X, Expr Over, Expr At) {
  Term All{
      .K = Term::Reduce, .Type = X->Type, .Operands = {X}, .At = At, .Over = {Over}, .How = How};
  return field(make(All), 0, X->Type);
}

const Term *field(const Term *Reduction, unsigned Number, DType Type) {
  return make({.K = Term::Field, .Type = Type, .Operands = {Reduction}, .Number = Number});
}

const Term *loopOf(const LoopParts &Parts, Expr Round, unsigned Number) {
  Terms Operands{Parts.Count, Parts.Going};
  for (const Terms *Each : {&Parts.Now, &Parts.First, &Parts.Next})
    Operands.append(*Each);
  return make({.K = Term::Loop,
               .Type = Parts.Now[Number]->Type,
               .Operands = Operands,
               .Over = {Round},
               .Number = Number});
}

LoopParts partsOf(const Term *Loop) {
  llvm::ArrayRef<const Term *> States = llvm::ArrayRef(Loop->Operands).drop_front(2);
  size_t Count = States.size() / 3;
  return {Loop->Operands[0], Loop->Operands[1], Terms(States.take_front(Count)),
          Terms(States.slice(Count, Count)), Terms(States.take_back(Count))};
}

bool holdsLoop(llvm::ArrayRef<const Term *> Roots) {
  return !outermost(Roots, [](const Term *T) { return T->K == Term::Loop; }).empty();
}

bool reads(llvm::ArrayRef<const Term *> Roots, const Buffer *From) {
  return !outermost(Roots, [&](const Term *T) { return T->From == From; }).empty();
}

void forEachTerm(llvm::ArrayRef<const Term *> Roots, llvm::function_ref<void(const Term *)> Visit,
                 llvm::function_ref<bool(const Term *)> Enter) {
  llvm::DenseSet<const Term *> Seen;
  auto Walk = [&](auto &Self, const Term *T) -> void {
    if (!Seen.insert(T).second)
      return;
    if (!Enter || Enter(T))
      for (const Term *Part : llvm::concat<const Term *const>(T->Lookups, T->Operands))
        Self(Self, Part);
    Visit(T);
  };
  for (const Term *Root : Roots)
    Walk(Walk, Root);
}

Terms outermost(llvm::ArrayRef<const Term *> Roots, llvm::function_ref<bool(const Term *)> Wanted) {
  Terms Found;
  forEachTerm(
      Roots,
      [&](const Term *T) {
        if (Wanted(T))
          Found.push_back(T);
      },
      [&](const Term *T) { return !Wanted(T); });
  return Found;
}

Terms valuesOf(llvm::ArrayRef<Store> Stores) {
  return llvm::to_vector<4>(llvm::map_range(Stores, [](const Store &S) { return S.Value; }));
}

const Term *Rewriter::operator()(const Term *T) {
  if (T->K == Term::Literal)
    return T;
  if (const Term *Known = Done.lookup(T))
    return Known;
  Term New = *T;
  New.Operands = (*this)(T->Operands);
  if (!T->Lookups.empty())
    for (Expr E : llvm::concat<const Expr>(llvm::ArrayRef(T->At), T->Guards))
      for (const Atom *Variable : E.variables())
        if (const Term *Value = lookedUp(Variable))
          Lookups.set(Expr::of(Variable), lookupVariable((*this)(Value), Variable->A));
  New.At = Variables(T->Lookups.empty() ? T->At : Lookups(T->At));
  New.Guards = Variables(T->Lookups.empty() ? T->Guards : Lookups(T->Guards));
  // A loop outside the mask would run on zeros, and its condition might never end it.
  if (T->K == Term::Loop)
    New.Operands[0] = amongZeros(Mask, New.Operands[0]);
  if ((T->K == Term::Load && T->From->Where != Space::Argument) || T->K == Term::Check ||
      T->K == Term::Call)
    New.Guards.append(Mask);
  // A variable that is split into several leaves the reduction running over all of those.
  New.Over.clear();
  for (Expr Bound : T->Over)
    for (const Atom *Part : Variables(Bound).variables())
      New.Over.push_back(Expr::of(Part));
  return Done[T] = make(std::move(New));
}

Terms Rewriter::operator()(llvm::ArrayRef<const Term *> List) {
  Terms Result;
  for (const Term *T : List)
    Result.push_back((*this)(T));
  return Result;
}

Store Rewriter::operator()(const Store &S) {
  Store New{S.To, Variables(S.At), (*this)(S.Value), Variables(S.Guards)};
  New.Guards.append(Mask);
  return New;
}

std::vector<Store> Rewriter::operator()(llvm::ArrayRef<Store> List) {
  std::vector<Store> Result;
  for (const Store &S : List)
    Result.push_back((*this)(S));
  return Result;
}

} // namespace clinker
