// The element evaluator: emits the code for a term, as wide as the lanes that it uses. A schedule
// decides only how work-items walk and cooperate, and gets views, prologues, epilogues and dtypes
// from here.
#pragma once

#include "compiler/codegen/KernelText.h"

#include "llvm/ADT/DenseSet.h"

namespace clinker {

/// How far an offset moves when the variable rises by 1, where that is the same everywhere.
std::optional<Expr> strideOf(Expr Offset, Expr Variable);
/// Likewise for a load, whose offset may also reach the variable through a lookup.
std::optional<Expr> strideOf(const Term *Load, Expr Variable);

/// That stride where it is a number, and else 0.
int64_t fixedStrideOf(const Term *Load, Expr Variable);

class Evaluator : public KernelText {
public:
  using KernelText::KernelText;

  /// The name or the literal that holds the term, widened to `Lanes` if it uses none.
  std::string value(const Term *T, unsigned Lanes = 1);
  /// Evaluates all values and then stores them, so that an output may be one of the inputs.
  void store(llvm::ArrayRef<Store> Stores);
  /// Emits the loads first, so that they are in flight together.
  void preload(llvm::ArrayRef<const Term *> Roots);
  /// Evaluates what uses none of the variables, ahead of a loop over them. The result puts the
  /// values in place of those terms.
  Rewriter hoist(llvm::ArrayRef<const Term *> Roots, llvm::ArrayRef<Expr> Variables);

  /// A term for the value as it is now, whose lanes can be picked without recomputing it.
  const Term *freeze(const Term *T);
  /// A variable of the kernel, for `assign`.
  const Term *declare(llvm::StringRef Name, const Term *Initial, unsigned Lanes);
  void assign(llvm::ArrayRef<const Term *> Variables, llvm::ArrayRef<const Term *> Values);
  /// A term for an expression in OpenCL C.
  const Term *named(DType Type, std::string Text, unsigned Lanes = 1, bool Changes = false);

  /// Says that the launch is guarded by this.
  void assumeMultiple(Expr Size, int64_t Factor) { Multiples.emplace_back(Size, Factor); }
  bool knownMultiple(Expr E, int64_t Factor) const;
  /// Lets a load whose guards differ between lanes read the aligned vectors around its elements.
  bool ReadsAround = false;
  /// The term as one aligned load whose guards hold for all lanes or none, or null.
  const Term *asPlainVector(const Term *T);
  /// Whether all that the term reads along its lanes is read in such loads.
  bool readsPlainVectors(const Term *T);

private:
  std::string scalarValue(const Term *T) override { return value(T); }
  std::string compute(const Term *T);
  std::string bind(const Term *T, const std::string &Text);
  std::string applied(const Term *T);
  std::string called(const Term *T);
  std::string converted(const Term *T);
  std::string drawn(const Term *T);
  std::string positioned(const Term *T);
  std::string tested(const Term *T);
  std::string chosen(const Term *T);
  std::string checked(const Term *T);
  std::string looped(const Term *T);
  static std::string fromLanes(DType Type, unsigned Lanes,
                               llvm::function_ref<std::string(unsigned)> Lane);
  /// The guards that all lanes share, and those that differ between them.
  std::pair<Index, Index> splitGuards(llvm::ArrayRef<Expr> Guards, unsigned Lanes);

  std::string loaded(const Term *T);
  std::string loadedVector(const Term *T, const Index &Guards);
  std::string orZero(const Index &Guards, const std::string &Text, const std::string &Type);
  std::string loadedAndMasked(const Term *T, int64_t Stride, const Index &Shared,
                              const Index &PerLane);
  std::string loadedLane(const Term *T, unsigned Lane);
  std::string laneOfSpan(const Term *T, unsigned Lane, int64_t Stride);
  std::string laneOfAligned(const Term *T, unsigned Lane);
  bool movesWords(const Buffer *B, unsigned Lanes) const;
  std::string vectorAt(const Buffer *B, Expr At, unsigned Lanes, bool Writes);
  void write(const Store &S);
  void interleave(std::vector<Store> &Stores);

  llvm::SmallVector<std::pair<Expr, int64_t>> Multiples;
  llvm::DenseSet<std::pair<const SourceFile *, unsigned>> Quoted;
};

/// One lane of a term, or of a list of guards.
const Term *laneOf(const Term *T, unsigned Lanes, Expr Lane);
Index laneOf(llvm::ArrayRef<Expr> List, unsigned Lanes, Expr Lane);

} // namespace clinker
