// A loop as a term: its states are variables of the kernel, as wide as what they are computed from.

#include "compiler/codegen/Evaluator.h"

#include <fmt/core.h>

namespace clinker {

static std::vector<unsigned> widthsOf(const LoopParts &L) {
  std::vector<unsigned> Widths;
  for (auto [Now, First, Next] : llvm::zip_equal(L.Now, L.First, L.Next))
    Widths.push_back(std::max({Now->lanes(), First->lanes(), Next->lanes()}));
  // A mask gives lanes to a value that has none of its own, and so to all that follow from it.
  for (bool Widened = true; std::exchange(Widened, false);)
    for (auto [Next, Width] : llvm::zip_equal(L.Next, Widths))
      forEachTerm(Next, [&, &Width = Width](const Term *T) {
        if (const auto *Read = llvm::find(L.Now, T);
            Read != L.Now.end() && Widths[Read - L.Now.begin()] > Width) {
          Width = Widths[Read - L.Now.begin()];
          Widened = true;
        }
      });
  return Widths;
}

std::string Evaluator::looped(const Term *T) {
  LoopParts L = partsOf(T);
  Terms Variables;
  for (auto [Now, First, Width] : llvm::zip_equal(L.Now, L.First, widthsOf(L)))
    Variables.push_back(declare(identifierText(Now->Name) + "_state", First, Width));
  Rewriter Inside = hoist(L.Next, T->Over);

  // Lanes differ in their count and condition only by a mask, which spares the first if any.
  auto FirstLane = [&](const Term *Of) { return value(laneOf(Of, Of->lanes(), 0)); };
  std::string Round = uniqueName("round"), Test = Round + " < " + FirstLane(L.Count);
  if (const auto *Going = llvm::find(L.Now, L.Going); Going != L.Now.end())
    Test += " && " + FirstLane(Variables[Going - L.Now.begin()]);
  block(fmt::format("for (long {0} = 0; {1}; ++{0})", Round, Test), [&] {
    Inside.replace(position(DType::i64, T->Over[0]), named(DType::i64, Round));
    for (auto [Now, Variable] : llvm::zip_equal(L.Now, Variables))
      Inside.replace(Now, freeze(Variable));
    assign(Variables, Inside(L.Next));
  });

  for (auto [Number, Variable] : llvm::enumerate(Variables)) {
    const Term *Last = loopOf(L, T->Over[0], Number);
    remember(Last, value(Variable, Last->lanes()), Last->Changes);
  }
  return *recall(T);
}

} // namespace clinker
