// What a kernel computes for one element, with every index written out. Views have dissolved into
// the offsets of loads, so schedules see only strides and which variables a value depends on.
// Terms are interned: equal computations are one pointer, and are emitted once.
#pragma once

#include "compiler/ir/Elementwise.h"
#include "compiler/ir/Extern.h"
#include "compiler/ir/IndexMap.h"
#include "compiler/support/Diagnostic.h"
#include "runtime/format/module.h"

#include <functional>

namespace clinker {

enum class Space : uint8_t {
  Global,
  Local,
  Private,
  Argument, ///< one element, passed by value
};

struct Buffer {
  std::string Name;
  DType Type;
  Expr Count;
  Space Where = Space::Global;
  format::Bytes Data = {}; ///< of a constant

  /// Keeps a buffer for the life of the process, so that terms can point at it.
  static const Buffer *create(std::string Name, DType Type, Expr Count, Space Where = Space::Global,
                              format::Bytes Data = {});
};

/// The graph's reducers, then those that do two of its passes in one.
enum class Combiner : uint8_t {
  Sum,
  Product,
  Max,
  Min,
  ArgMax,  ///< fields: the value, and its position
  ArgMin,  ///< likewise
  SumExp,  ///< fields: a finite m near the maximum, and the sum of exp(x - m)
  Moments, ///< fields: the count, the mean, and the sum of squared deviations from it
};

struct Term;
using Terms = llvm::SmallVector<const Term *, 4>;

struct Term {
  enum Kind : uint8_t {
    Literal,  ///< Value
    Position, ///< the integer At
    Load,     ///< From[At], or 0 where a guard fails
    Named,    ///< lane At of the kernel's variable Text, which has Number lanes
    Apply,    ///< F of the operands
    Call,     ///< Callee of the operands; 0, and no call, where a guard fails
    Holds,    ///< whether all guards hold
    Guarded,  ///< (x, y): x where the guards hold, else y; x is not evaluated elsewhere
    Reduce,   ///< (x): the state of How over the variables Over, for result number At
    Merge,    ///< (fields...): likewise, where the elements are themselves states
    Scan,     ///< (x): How of x from the start of its row, at the place At among all rows
    Field,    ///< (reduction): field Number of its state
    Check,    ///< (x, ok): x. Where the guards hold and ok does not, reports the fault Text at At.
    Carried,  ///< (round): element At of a loop's carried value Number, as that round begins
    Loop,     ///< (LoopParts...): state Number after the last round. Over has the round's variable.
  } K;
  DType Type;
  Terms Operands = {};
  Expr At = 0;
  Index Guards = {};
  Index Over = {};
  const Buffer *From = nullptr;
  Fn F = Fn::Add;
  const ExternFunction *Callee = nullptr;
  Combiner How = Combiner::Sum;
  Scalar Value = {};
  std::string Text = {};
  unsigned Number = 0;
  bool Changes = false; ///< it reads something that the kernel may write

  // The rest is no part of a term's identity.
  Terms Lookups = {}; ///< the terms that variables in At and Guards stand for
  llvm::SmallVector<const Atom *, 4> Free = {};
  unsigned Id = 0;
  mutable llvm::StringRef Name = {}; ///< the user's, for the emitted variable
  mutable Location Loc = {};

  bool is(Fn Which) const { return K == Apply && F == Which; }
  bool isFunction() const { return K == Apply || K == Call; }
  bool isReduction() const { return K == Reduce || K == Merge; }
  bool uses(Expr Variable) const { return llvm::is_contained(Free, Variable.atom()); }
  bool usesAny(llvm::ArrayRef<Expr> Variables) const;
  /// 1, or the extent of the lane variable that it uses.
  unsigned lanes() const;
};

/// Writes Value to To[At] where the guards hold. With no buffer it only evaluates Value.
struct Store {
  const Buffer *To;
  Expr At;
  const Term *Value;
  Index Guards = {};

  bool movesAlong(llvm::ArrayRef<Expr> Axes) const;
};

struct LoopParts {
  const Term *Count;
  const Term *Going;      ///< the state that ends the loop where it is false, or the literal true
  Terms Now, First, Next; ///< by state
};

/// How many values a variable has. One that has only one is the number 0.
inline Expr extentOf(Expr Variable) { return Variable.atom() ? Variable.atom()->A : 1; }
/// The variable that runs over the lanes of a vector. A term that uses it is emitted as a vector.
Expr laneVariable(unsigned Lanes);
/// A variable in [0, Extent) that stands for the value of an integer term.
Expr lookupVariable(const Term *Value, Expr Extent);
/// The term that a lookup variable stands for; null for any other atom.
const Term *lookedUp(const Atom *Variable);

const Term *make(Term T);
const Term *literal(Scalar Value);
const Term *literal(DType Type, double Value);
const Term *position(DType Type, Expr Value);
const Term *load(const Buffer *From, Expr At, Index Guards = {});
const Term *apply(Fn F, Terms Operands);
const Term *convert(const Term *X, DType To);
const Term *holds(Index Guards);
const Term *guarded(Index Guards, const Term *X, const Term *Otherwise);
/// The value where the guards hold, and 0 elsewhere.
const Term *amongZeros(Index Guards, const Term *X);
bool isAmongZeros(const Term *T);
/// The result of a plain reduction of `X` over a variable, for the row `At`.
const Term *reduction(Combiner How, const Term *X, Expr Over, Expr At);
const Term *field(const Term *Reduction, unsigned Number, DType Type);

const Term *loopOf(const LoopParts &Parts, Expr Round, unsigned Number);
LoopParts partsOf(const Term *Loop);
bool holdsLoop(llvm::ArrayRef<const Term *> Roots);
bool reads(llvm::ArrayRef<const Term *> Roots, const Buffer *From);

/// Calls `Visit` once for each term, operands first. It does not enter terms that `Enter` refuses.
void forEachTerm(llvm::ArrayRef<const Term *> Roots, llvm::function_ref<void(const Term *)> Visit,
                 llvm::function_ref<bool(const Term *)> Enter = {});
/// The terms that `Wanted` accepts, without looking inside those.
Terms outermost(llvm::ArrayRef<const Term *> Roots, llvm::function_ref<bool(const Term *)> Wanted);
Terms valuesOf(llvm::ArrayRef<Store> Stores);

/// Rebuilds terms with some variables and some subterms replaced, and remembers what it has built.
class Rewriter {
public:
  Rewriter() = default;
  explicit Rewriter(Substitution Variables, Index Mask = {})
      : Variables(std::move(Variables)), Mask(std::move(Mask)) {}

  /// `New` is taken as it is.
  void replace(const Term *Old, const Term *New) { Done[Old] = New; }
  const Term *operator()(const Term *T);
  Terms operator()(llvm::ArrayRef<const Term *> List);
  Store operator()(const Store &S);
  std::vector<Store> operator()(llvm::ArrayRef<Store> List);

private:
  Substitution Variables;
  /// The lookups in terms. Those of a store are the same for all its elements, and stay.
  Substitution Lookups;
  /// Guards, over the new variables, outside which nothing may be read, written or reported.
  Index Mask;
  llvm::DenseMap<const Term *, const Term *> Done;
};

} // namespace clinker
