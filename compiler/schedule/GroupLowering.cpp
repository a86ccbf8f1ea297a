// Brings the values that one kernel stores into one loop nest, or says why they fit none.

#include "compiler/ir/Scatter.h"
#include "compiler/schedule/Attention.h"
#include "compiler/schedule/Cost.h"
#include "compiler/schedule/Nest.h"
#include "compiler/schedule/Rounds.h"
#include "compiler/schedule/Scan.h"
#include "compiler/schedule/TermLowering.h"
#include "compiler/schedule/Update.h"

namespace clinker {
namespace {

constexpr const char *OutOfOrder = "a sort's kernel stores only what follows its own order";

Index axisList(Expr Variable) { return Variable.atom() ? Index{Variable} : Index{}; }

llvm::Error refuse(const char *Reason) { return llvm::createStringError(Reason); }

/// The axes that an offset is a row-major index over, outermost first, if it is one.
std::optional<Index> axesOfOffset(Expr Offset, llvm::ArrayRef<Expr> Candidates) {
  Index Axes;
  Expr Stride = 1;
  while (Offset != 0) {
    const Expr *Next = llvm::find_if(Candidates, [&](Expr Axis) {
      return Offset.uses(Axis) && !(Offset - Stride * Axis).uses(Axis);
    });
    if (Next == Candidates.end())
      return std::nullopt;
    Axes.insert(Axes.begin(), *Next);
    Offset = Offset - Stride * *Next;
    Stride = Stride * extentOf(*Next);
  }
  return Axes;
}

/// Brings each root into a nest with one flat row variable and one flat variable along the rows.
class GroupLowering {
public:
  GroupLowering(llvm::function_ref<const Buffer *(const Node *)> Stored,
                TermLowering::Elements Inputs)
      : Values(Stored, Inputs) {}

  llvm::Expected<Group> run(llvm::ArrayRef<Root> Roots) {
    bool Updates = llvm::any_of(Roots, [](const Root &R) { return R.Value->Kind == Op::Update; });
    if (llvm::any_of(Roots, [](const Root &R) { return R.Value->Kind == Op::Scatter; })) {
      CLINKER_CHECK(addScatter(Roots));
    } else if (llvm::any_of(Roots, [](const Root &R) { return isOrderedUpdate(*R.Value); })) {
      CLINKER_TRY(Result.Scatter, lowerOrderedUpdate(Values, Roots));
    } else if (survey(Roots); !Values.Scans.empty()) {
      if (!Updates)
        CLINKER_CHECK(addScans(Roots));
    } else if (!Updates && !Values.Sorts.empty()) {
      CLINKER_CHECK(addSort(Roots));
    } else {
      llvm::SmallVector<Root> Plain;
      for (const Root &R : Roots) {
        Store S = flatStore(R);
        if (reductionsIn(S.Value).empty())
          Plain.push_back(R);
        else
          CLINKER_CHECK(addReducing(R, S));
      }
      for (const Root &R : Plain)
        CLINKER_CHECK(addPlain(R));
    }
    if (Values.Refusal)
      return refuse(Values.Refusal);
    if (!Values.Scans.empty() && !Scanning)
      return refuse("a scan cannot share a kernel with a scatter or an update");
    CLINKER_CHECK(checkLoops());
    if (Values.Sorts.size() != size_t(Result.Sort.has_value()))
      return refuse(OutOfOrder);
    CLINKER_CHECK(finish(Result.Main));
    if (Result.Across)
      CLINKER_CHECK(finish(*Result.Across));
    if (Nested && (Result.Across || !matchAttention(Result.Main)))
      return refuse("one reduction needs another's results from other rows");
    Result.Reach.append(Values.Reach);
    return std::move(Result);
  }

private:
  Store storeAt(const Root &R, Expr Offset) {
    return {R.To, Offset, Values.at(storedPart(R), unflatten(Offset, storedPart(R)->shape()))};
  }

  Store flatStore(const Root &R) {
    return storeAt(R, Expr::variable("o", storedPart(R)->Type.count()));
  }

  static Expr rowVariable(Expr Count) { return Expr::variable("p", Count); }

  /// Where element r of row p lies in the reduction's operand.
  static Expr spanOf(const Node *Reduction, Expr P, Expr R) {
    return flatten(TermLowering::operandIndex(Reduction, unflatten(P, Reduction->shape()), R),
                   Reduction->Operands[0]->shape());
  }

  static Nest emptyNest(Expr Rows, Expr Length) {
    return {axisList(rowVariable(Rows)), axisList(alongVariable(Length)), {}};
  }

  llvm::Error addScans(llvm::ArrayRef<Root> Roots) {
    const Node *Scan = Values.Scans.front();
    Shape Kept = keptPart(Scan, Scan->shape());
    Expr Rows = product(Kept), Length = reducedSizes(Scan)[0];
    Nest &Main = Result.Main = emptyNest(Rows, Length);
    Expr P = flatIndexOf(Main.Rows), Along = Main.Along[0];
    Expr Span = flatten(TermLowering::operandIndex(Scan, unflatten(P, Kept), Along), Scan->shape());
    for (const Root &R : Roots) {
      Expr Count = R.Value->Type.count();
      if (Count != Rows * Length && Count != Rows)
        return refuse("they store different numbers of elements");
      Main.Stores.push_back(storeAt(R, Count == Rows * Length ? Span : P));
    }
    bool Own =
        llvm::all_of(Values.Scans, [&](const Node *N) { return reducedSizes(N)[0] == Length; });
    forEachTerm(valuesOf(Main.Stores), [&](const Term *T) {
      Own &= T->K != Term::Scan || T->At == P * Length + Along;
      Own &= !T->isReduction() || (T->At == P && T->Over == Main.Along);
    });
    Scanning = true;
    return Own ? llvm::Error::success()
               : refuse("a scan's values are needed at other places than their own");
  }

  llvm::Error addScatter(llvm::ArrayRef<Root> Roots) {
    if (Roots.size() > 1)
      return refuse("a scatter stores only its own result");
    const Node *Scatter = Roots[0].Value, *Updates = Scatter->Operands[1];
    const auto &[How, Axes] = Scatter->get<Reduction>();
    CLINKER_CHECK(addPlain({Scatter->Operands[0], Roots[0].To}));
    Index At = axesOf(Updates->shape(), "u"), Row(llvm::drop_end(At));
    Nest Each{Row, axisList(At.back()), {}};
    llvm::erase(Each.Rows, Expr(0));
    for (const Node *Part : std::array<const Node *, 2>{Scatter->Operands[2], Updates})
      Each.Stores.push_back({nullptr, 0, Values.at(Part, At)});
    if (!reductionsIn(valuesOf(Each.Stores)).empty() ||
        !reductionsIn(valuesOf(Result.Main.Stores)).empty())
      return refuse("a scatter's elements cannot hold a reduction");
    Result.Reach.push_back(Updates->Type.count());
    Result.Reach.append(reachOf(Each.Stores));
    const Shape &Sizes = Scatter->shape();
    Expr Key = Expr::variable("key", product(partSizes(Sizes, Axes).first));
    Result.Scatter = {Each, flatten(keyedIndex(Sizes, Axes, Key, Row), Sizes), Key,
                      combinerOf(How)};
    return llvm::Error::success();
  }

  /// Finds the scans and sorts that the roots need.
  void survey(llvm::ArrayRef<Root> Roots) {
    for (const Root &R : Roots)
      flatStore(R);
  }

  llvm::Error addSort(llvm::ArrayRef<Root> Roots) {
    auto [Sort, Order] = *Values.Sorts.begin();
    const Node *Keys = Sort->Operands[0];
    Shape Rows(llvm::drop_end(Sort->shape()));
    Nest &Main = Result.Main = emptyNest(product(Rows), Sort->shape().back());
    for (const Root &R : Roots) {
      CLINKER_TRY(Main.Stores.emplace_back(), storeByRank(R, Order));
    }
    Nest Ordered = emptyNest(product(Rows), Keys->shape().back());
    Index At = unflatten(flatIndexOf(Main.Rows), Rows);
    At.push_back(flatIndexOf(Ordered.Along));
    Main.Stores.push_back({nullptr, 0, Values.at(Keys, At)});
    if (!reductionsIn(valuesOf(Main.Stores)).empty())
      return refuse("a sort's kernel cannot hold a reduction");
    splitAxes(Main.Rows, Main.Stores);
    Result.Sort = {{Main.Rows, Ordered.Along, {Main.Stores.back()}}};
    Main.Stores.pop_back();
    Result.Reach.push_back(Keys->Type.count());
    Result.Reach.append(reachOf(Result.Sort->Keys.Stores));
    return llvm::Error::success();
  }

  /// The root over the sort's rows and ranks, if each of its elements takes one of the positions.
  llvm::Expected<Store> storeByRank(const Root &R, const Buffer *Order) {
    auto PositionsIn = [&](const Store &S) {
      return outermost(S.Value, [&](const Term *T) { return T->From == Order; });
    };
    Store Flat = flatStore(R);
    Terms Positions = PositionsIn(Flat);
    if (Positions.size() != 1 || R.Value->Type.count() != Order->Count)
      return refuse(OutOfOrder);
    Index Axes = axisList(Flat.At);
    std::vector<Store> Split{{nullptr, Positions[0]->At, Flat.Value}, Flat};
    splitAxes(Axes, Split);
    std::optional<Index> Picking = axesOfOffset(Split[0].At, Axes);
    if (!Picking || Picking->size() != Axes.size())
      return refuse(OutOfOrder);
    const Nest &Main = Result.Main;
    Expr Own = flatIndexOf(Main.Rows) * Main.rowLength() + flatIndexOf(Main.Along);
    Rewriter Placed(Substitution(*Picking, unflatten(Own, extentsOf(*Picking))));
    Placed.replace(PositionsIn(Split[1])[0], Sorting::found());
    return Placed(Split[1]);
  }

  /// The nest that a reduction belongs in, or null.
  Nest *nestOf(const Node *Reduction) {
    Expr Rows = Reduction->Type.count(), Length = product(reducedSizes(Reduction));
    if (!Leader) {
      Leader = Reduction;
      Result.Main = emptyNest(Rows, Length);
    }
    Nest &Main = Result.Main;
    Expr P = flatIndexOf(Main.Rows), R = flatIndexOf(Main.Along);
    bool Same = Rows == Main.rowCount() && Length == Main.rowLength();
    bool Crossed = Length == Main.rowCount() && Rows == Main.rowLength();
    if (Same && !(Crossed && spanOf(Reduction, R, P) == spanOf(Leader, P, R)))
      return &Main;
    if (Crossed && !Result.Across)
      Result.Across = emptyNest(Rows, Length);
    return Crossed ? &*Result.Across : nullptr;
  }

  llvm::Error addReducing(const Root &R, const Store &Flat) {
    // The one with the most results sets the rows; in attention the others have fewer.
    Terms Outer = outermost(Flat.Value, [](const Term *T) { return T->isReduction(); });
    const Term *Leading = *std::ranges::max_element(Outer, {}, [&](const Term *T) {
      return estimated(Values.Origins.lookup(T)->Type.count());
    });
    const Node *Reduction = Values.Origins.lookup(Leading);
    Nest *Into = nestOf(Reduction);
    if (!Into)
      return refuse("their reductions run over different rows");
    // The root's own axes fall into those that pick the reduction's row, and the rest.
    Index Axes = axisList(Flat.At);
    std::vector<Store> Split{{nullptr, Leading->At, Flat.Value}, Flat};
    splitAxes(Axes, Split);
    std::optional<Index> Picking = axesOfOffset(Split[0].At, Axes);
    if (!Picking || product(extentsOf(*Picking)) != Into->rowCount())
      return refuse("the reduction's results are not used one to a row");
    llvm::erase_if(Axes, [&](Expr Axis) { return llvm::is_contained(*Picking, Axis); });
    if (!Axes.empty() && (Into != &Result.Main || product(extentsOf(Axes)) != Into->rowLength()))
      return refuse("the reduction's results are spread over rows of another length");
    Index To = unflatten(flatIndexOf(Into->Rows), extentsOf(*Picking));
    To.append(unflatten(flatIndexOf(Into->Along), extentsOf(Axes)));
    Picking->append(Axes);
    Store Placed = Rewriter(Substitution(*Picking, To))(Split[1]);
    // Each row may repeat a reduction that all rows share, such as the norm before a matrix-vector
    // product. Only for fixed sizes can the cost model tell whether that pays.
    bool MayRepeat = Into == &Result.Main && (Into->rowCount() * Into->rowLength()).constant();
    for (const Term *Inner : reductionsIn(Placed.Value)) {
      bool Own = Inner->At == flatIndexOf(Into->Rows);
      Nested |= Inner->Over != Into->Along || !(Own || (MayRepeat && Inner->At.constant()));
    }
    Into->Stores.push_back(placedInBase(Values, R, Placed));
    return llvm::Error::success();
  }

  llvm::Error addPlain(const Root &R) {
    Nest &Main = Result.Main;
    Expr Count = storedPart(R)->Type.count();
    if (!Leader && Main.Stores.empty())
      Main = emptyNest(Count, 1);
    Expr P = flatIndexOf(Main.Rows);
    if (Count == Main.rowCount())
      Main.Stores.push_back(placedInBase(Values, R, storeAt(R, P)));
    else if (Leader && Count == Main.rowCount() * Main.rowLength())
      Main.Stores.push_back(
          placedInBase(Values, R, storeAt(R, spanOf(Leader, P, flatIndexOf(Main.Along)))));
    else
      return refuse("they store different numbers of elements");
    return llvm::Error::success();
  }

  /// A loop runs for each element of a plain kernel, or of its one pass of reductions.
  llvm::Error checkLoops() const {
    for (const Nest *N : Result.nests()) {
      Terms All = valuesOf(N->Stores), Reductions = reductionsIn(All);
      if (!holdsLoop(All))
        continue;
      bool Fits =
          Result.nests().size() == 1 && !Scanning &&
          llvm::all_of(Reductions, [](const Term *R) { return reductionsIn(R->Operands).empty(); });
      forEachTerm(All, [&](const Term *T) { Fits &= T->K != Term::Guarded || !holdsLoop(T); });
      // A sweep that needs no reduction goes along with their pass.
      auto IsOuter = [](const Term *T) { return T->isReduction() || T->K == Term::Loop; };
      for (const Store &S : N->Stores)
        Fits &= Reductions.empty() ||
                (N->sweeps(S)
                     ? reductionsIn(S.Value).empty()
                     : llvm::all_of(outermost(S.Value, IsOuter), std::mem_fn(&Term::isReduction)));
      if (!Fits)
        return refuse("a loop would run more than once, or for only some elements");
    }
    return llvm::Error::success();
  }

  llvm::Error finish(Nest &N) {
    // A row's own reductions are made for all rows, whichever elements need them.
    bool Conditional = false;
    forEachTerm(valuesOf(N.Stores), [&](const Term *T) {
      if (T->K == Term::Guarded)
        for (const Term *R : reductionsIn(T->Operands))
          Conditional |= Nested || R->At != flatIndexOf(N.Rows) || !N.hasSweep();
    });
    if (Conditional)
      return refuse("a reduction would be needed for only some elements");
    // A scan's order is that of its one axis, and so is a sort's.
    if (!Scanning && !Result.Sort)
      splitAxes(N.Along, N.Stores);
    splitAxes(N.Rows, N.Stores);
    Result.Reach.append({N.rowCount(), N.rowLength()});
    Result.Reach.append(reachOf(N.Stores));
    return llvm::Error::success();
  }

  TermLowering Values;
  const Node *Leader = nullptr;
  bool Nested = false, Scanning = false;
  Group Result;
};

} // namespace

llvm::Expected<Group> lowerGroup(llvm::ArrayRef<Root> Roots,
                                 llvm::function_ref<const Buffer *(const Node *)> Stored,
                                 TermLowering::Elements Inputs) {
  if (!Inputs && llvm::any_of(Roots, [](const Root &R) { return needsOwnKernel(*R.Value); }))
    return lowerRounds(Roots, Stored);
  CLINKER_TRY(Group G, GroupLowering(Stored, Inputs).run(Roots));
  CLINKER_CHECK(checkUpdates(G, Roots, Stored));
  return G;
}

} // namespace clinker
