// Makes an output of each tensor that the user's code names, for --trace and --check.

#include "compiler/frontend/Evaluator.h"

namespace clinker::frontend {

void Evaluator::noteForTrace(const Value &V, llvm::StringRef Name, const Scope &S) {
  // A loop's body has many values for each name; its results are noted once it has ended.
  if (!Named || !V.tensor() || !C.Loops.Open.empty() || S.Home->IsLibrary)
    return;
  std::string Function = C.Calls.empty() ? "" : unquoted(C.Calls.back().Name).str() + ".";
  Named->push_back({{Function + unquoted(Name).str(), V.tensor()}, C.Loc});
}

void Evaluator::declareTraces() {
  if (!Named)
    return;
  llvm::StringMap<unsigned> Bindings, Seen;
  for (const Node *Input : C.G.Inputs)
    ++Bindings[Input->Name];
  for (const Output &Given : C.G.Outputs) {
    ++Bindings[Given.Name];
    std::erase_if(*Named, [&](const auto &Each) {
      return Each.first.Name == Given.Name && Each.first.Value == Given.Value;
    });
  }
  for (const Output &Each : llvm::make_first_range(*Named))
    ++Bindings[Each.Name];
  for (auto [Each, Loc] : *Named) {
    if (Bindings[Each.Name] > 1)
      Each.Name += "#" + std::to_string(++Seen[Each.Name]);
    C.G.Outputs.push_back(Each);
    C.G.Traces.push_back(Loc);
  }
}

} // namespace clinker::frontend
