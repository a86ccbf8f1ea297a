// The kernel of a loop over rows: a team makes the row kernel's passes once in each round. A row
// stays in its registers if it fits, and otherwise in its result, which no other team touches.

#include "compiler/codegen/Statement.h"
#include "compiler/schedule/Cost.h"
#include "compiler/schedule/RowKernel.h"

namespace clinker {
namespace {

/// The elements of a row that a work-item holds by choice, and at most.
constexpr int64_t HeldElements = 8, MostHeldElements = 16;

/// Fewer elements keep a GPU busier if each has a work-item.
constexpr int64_t FewestVectorElements = 1 << 17;

class RoundsEmitter {
public:
  RoundsEmitter(const RowKernel &K, const Rounds &R, llvm::ArrayRef<const Buffer *> Homes,
                Evaluator &E, const RowPasses &Row)
      : K(K), R(R), Homes(Homes), E(E), Row(Row), Placed(Row.At), Stores(Placed(K.Stores)) {}

  void emit() {
    begin();
    std::string Name = E.uniqueName("round"), Test = Name + " < " + E.value(Placed(R.Count));
    if (R.Condition)
      Test += " && " + E.value(Now[*R.Condition]);
    E.forgetChanging();
    E.block("for (long " + Name + " = 0; " + Test + "; ++" + Name + ")",
            [&] { round(E.named(DType::i64, Name)); });
    end();
  }

private:
  bool sweeps(const Store &S) const { return S.movesAlong(K.Along.Axes); }

  /// Finds each carried value a place, and puts its first value there.
  void begin() {
    std::vector<Store> Fills;
    for (auto [S, Each, Home] : llvm::zip_equal(Stores, R.Values, Homes)) {
      if (!Each.First) {
        Now.push_back(nullptr);
        continue;
      }
      unsigned Lanes = load(S.To, S.At)->lanes();
      if (!sweeps(S)) {
        Now.push_back(E.declare(identifierText(Each.Name) + "_state", Placed(Each.First), Lanes));
        continue;
      }
      Now.push_back(K.Resident ? load(E.privateArray(identifierText(Each.Name) + "_row", S.To->Type,
                                                     int64_t(K.Slots) * Lanes),
                                      Row.Place * Lanes + laneVariable(Lanes))
                               : load(Home, S.At));
      Fills.push_back({Now.back()->From, Now.back()->At, Placed(Each.First)});
    }
    Row.Run(Fills);
  }

  /// A record's position may depend on the round, or on a carried value.
  Store moved(Store S, Rewriter &Inside) const {
    Substitution Positions;
    for (Expr E : llvm::concat<const Expr>(llvm::ArrayRef(S.At), S.Guards))
      for (const Atom *Variable : E.variables())
        if (const Term *Value = lookedUp(Variable))
          Positions.set(Expr::of(Variable), lookupVariable(Inside(Value), Variable->A));
    S = {S.To, Positions(S.At), Inside(S.Value), Positions(S.Guards)};
    S.Guards.append(Row.Exists);
    return S;
  }

  void round(const Term *Number) {
    unsigned Barriers = E.barrierCount();
    Rewriter Inside;
    Inside.replace(R.Round, Number);
    for (auto [S, Value] : llvm::zip_equal(Stores, Now))
      if (Value)
        Inside.replace(load(S.To, S.At), sweeps(S) ? Value : E.freeze(Value));
    std::vector<Store> Steps;
    for (auto [S, Value] : llvm::zip_equal(Stores, Now))
      if (!Value)
        Steps.push_back(moved(S, Inside));
      else if (sweeps(S))
        Steps.push_back({Value->From, Value->At, Inside(S.Value)});
      else
        Steps.push_back({S.To, S.At, Inside(S.Value)});

    Terms Variables, Values;
    std::vector<Store> Records;
    for (const Store &Left : Row.Run(Steps)) {
      auto Own = llvm::find_if(Stores, [&](const Store &S) { return S.To == Left.To; });
      if (const Term *Variable = Now[Own - Stores.begin()]) {
        Variables.push_back(Variable);
        Values.push_back(Left.Value);
      } else {
        Records.push_back(Left);
      }
    }
    Row.StoreOnce(Records);
    E.assign(Variables, Values);
    if (E.barrierCount() > Barriers)
      E.barrier();
  }

  void end() {
    std::vector<Store> Results;
    for (auto [S, Each, Value] : llvm::zip_equal(Stores, R.Values, Now))
      if (Value && Each.Result && Value->From != Each.Result)
        Results.push_back({Each.Result, S.At, Value, Row.Exists});
    Row.StoreOnce(Row.Run(Results));
  }

  const RowKernel &K;
  const Rounds &R;
  llvm::ArrayRef<const Buffer *> Homes;
  Evaluator &E;
  const RowPasses &Row;
  Rewriter Placed;
  std::vector<Store> Stores;
  Terms Now; ///< by store: the value as a round begins, and null for a record
};

void addRounds(const Planner &P, RowKernel K, const Nest &N, const Rounds &R) {
  std::vector<const Buffer *> Homes;
  for (auto [S, Each] : llvm::zip_equal(K.Stores, R.Values))
    Homes.push_back(Each.Result || K.Resident || !N.sweeps(S)
                        ? Each.Result
                        : P.temporary("state", S.To->Type, S.To->Count));
  K.Repeat = [K, R, Homes](Evaluator &E, const RowPasses &Row) {
    RoundsEmitter(K, R, Homes, E, Row).emit();
  };
  Stage S = K.stage(P.Target);
  S.Description = std::string("a loop over ") + (N.Along.empty() ? "elements held in registers"
                                                 : K.Resident    ? "rows held in registers"
                                                                 : "rows that stay in memory");
  P.add(std::move(S));
}

void planOnCpu(const Planner &P, RowKernel K, const Nest &N, const Rounds &R) {
  if (int64_t Length = N.rowLength().constant().value_or(0);
      Length > 0 && Length <= MostHeldElements) {
    K.AcrossRows = K.Resident = true;
    K.Slots = Length;
    K.Rows.useLanes(CpuLanes);
  } else {
    K.Along.useLanes(CpuLanes);
  }
  addRounds(P, std::move(K), N, R);
}

} // namespace

void planRounds(Planner P, const Nest &N, const Rounds &R) {
  if (N.rowCount() == 0)
    return;
  RowKernel K{
      .Stores = N.Stores, .Rows = {N.Rows}, .Along = {N.Along}, .GroupSize = P.Target.GroupSize};
  if (P.Target.serial())
    return planOnCpu(P, K, N, R);
  Expr Length = N.rowLength();
  int64_t Most = Length.constant() ? MostHeldElements : HeldElements;
  if (std::optional<Planner> Held = P.split({Length - 1, Most * K.GroupSize - Length})) {
    RowKernel Own = K;
    Own.TeamSize = powerOfTwoFor(ceilDiv(Length, HeldElements), K.GroupSize);
    Own.Slots = ceilDiv(Length, Own.TeamSize).constant().value_or(HeldElements);
    Own.Resident = true;
    if (N.Along.empty() && !N.Rows.empty()) {
      RowKernel Wide = Own;
      Wide.Rows.Lanes = std::min(lanesFor(P.Target, N.Stores, N.Rows.back()), 4U);
      if (auto Whole = Held->optionMultiples(Wide.Rows.innerExtent(), Wide.Rows.Lanes,
                                             {N.rowCount() - FewestVectorElements}))
        addRounds(*Whole, Wide, N, R);
    }
    addRounds(*Held, Own, N, R);
  }
  // A team that is the whole group has a row of its own, which no other reads as it changes.
  K.TeamSize = K.GroupSize;
  K.Masked = true;
  addRounds(P, K, N, R);
}

} // namespace clinker
