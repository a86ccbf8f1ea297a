// What each kind of reduction keeps while it runs, and how two such states combine. All of it is
// terms, so that it works at any width and in any schedule.
#pragma once

#include "compiler/codegen/Evaluator.h"

namespace clinker {

using State = Terms;

/// One element of a reduction: the reduction's operands at some position, and where it exists.
struct Element {
  Terms Values;
  Index Guards = {};
};

const Term *expOfDifference(const Term *A, const Term *B);

class Accumulator {
public:
  explicit Accumulator(const Term *Reduction);
  Accumulator(Combiner How, DType Type) : How(How), Types{Type} {}

  State identity() const;
  State combine(const State &A, const State &B) const;
  /// The state of some elements, after `Before` if that is given.
  State absorb(llvm::ArrayRef<Element> Elements, const State *Before = nullptr) const;
  /// Likewise for elements that are states.
  State merge(llvm::ArrayRef<Element> States) const;
  /// Combines the lanes of a state.
  State acrossLanes(Evaluator &E, State S, unsigned Lanes) const;

  Combiner How;
  llvm::SmallVector<DType, 3> Types; ///< of the fields
  bool TakesStates = true;           ///< an element is a state as it stands

private:
  State sumOfExponentials(llvm::ArrayRef<Element> Elements, const State *Before) const;
  State moments(llvm::ArrayRef<Element> Elements) const;
};

/// A state in variables of the kernel, for a loop to add to. A float sum keeps its rounding errors
/// apart, so that its error does not grow with the length of the loop.
class RunningState {
public:
  /// `InStep` says that all lanes get the same number of elements.
  RunningState(Evaluator &E, Accumulator Of, unsigned Lanes, bool InStep);
  void absorb(llvm::ArrayRef<Element> Elements);
  State result() const;

private:
  Evaluator &E;
  Accumulator Of;
  State Variables;
  const Term *Lost = nullptr;
};

/// Rewrites a sum of exp(x - c), and a sum of (x - c)^2, so that neither waits for the reduction
/// that c comes from. A row that does not stay on chip is then read once less.
std::vector<Store> withSinglePassReductions(std::vector<Store> Stores, llvm::ArrayRef<Expr> Along);

} // namespace clinker
