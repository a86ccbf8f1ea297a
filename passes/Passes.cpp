#include "passes/Passes.h"

namespace clinker {
namespace {

constexpr Pass DTypes{"specialize-dtypes", "Compute f16 and bf16 in f32", specializeDTypes};
constexpr Pass Constants{"fold-constants", "Compute what needs no input", foldConstants};
constexpr Pass Views{"fold-views", "Compose views, and compute before broadcasts", foldViews};
constexpr Pass Simplify{"simplify", "Apply exact algebraic identities", simplify};
constexpr Pass Loops{"simplify-loops", "Carry less, and take views into loops", simplifyLoops};
constexpr Pass Cse{"cse", "Merge nodes that compute one value", eliminateCommonSubexpressions};
constexpr Pass Dce{"dce", "Remove nodes that nothing needs", eliminateDeadCode};
constexpr Pass Hoist{"hoist-scales", "Scale a 16-bit product, not its factors", hoistScales};
constexpr Pass Scales{"fold-scales", "Fold batch norms into constant weights", foldScales};
constexpr Pass Scatters{"fold-scatters", "Scatter into a sum's other operand", foldScatters};
constexpr Pass Activations{"lay-out-activations", "Keep channels last between convolutions",
                           layOutActivations};
constexpr Pass Weights{"lay-out-weights", "Store constant weights in panels", layOutWeights};
constexpr Pass Fma{"form-fma", "Join each single-use product with its sum", formFma};

} // namespace

void Pass::run(Graph &G) const {
  for (const auto &N : G.Nodes)
    if (N->Kind == Op::Loop)
      run(*N->Body);
  Run(G);
}

llvm::ArrayRef<Pass> allPasses() {
  static constexpr Pass All[] = {DTypes, Constants, Views,    Simplify,    Loops,   Cse, Dce,
                                 Hoist,  Scales,    Scatters, Activations, Weights, Fma};
  return All;
}

llvm::ArrayRef<const Pass *> pipeline() {
  // Constants fold before views compose, while a weight's transpose is still apart from the
  // broadcast that follows it. The second round takes what the first uncovers.
  // Loops take in their views and literals before those could be rounded.
  static constexpr const Pass *Order[] = {
      &Loops, &DTypes, &Dce,       &Constants, &Simplify,    &Views,   &Cse,
      &Dce,   &Loops,  &Constants, &Simplify,  &Views,       &Cse,     &Dce,
      &Loops, &Hoist,  &Scales,    &Scatters,  &Activations, &Weights, &Fma};
  return Order;
}

void optimize(Graph &G) {
  for (const Pass *P : pipeline())
    P->run(G);
}

void legalize(Graph &G) {
  for (const Pass *P : {&Loops, &DTypes, &Dce, &Views, &Dce})
    P->run(G);
}

} // namespace clinker
