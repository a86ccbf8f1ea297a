#include "tools/clinker/Trace.h"

#include "compiler/frontend/Value.h"
#include "compiler/ir/Builder.h"
#include "compiler/onnx/Spelling.h"

namespace clinker {

llvm::MutableArrayRef<Output> tracesOf(Graph &G) {
  return llvm::MutableArrayRef(G.Outputs)
      .drop_back(G.StateOutputs.size())
      .take_back(G.Traces.size());
}

Node *observed(Graph &G, Node *Value) {
  Builder B(G);
  B.Loc = Value->Loc;
  return is_storage_float(Value->dtype()) ? B.cast(Value, Value->dtype()) : Value;
}

/// "dense.h#2" is asked for as that, as "dense.h" or as "h".
static std::array<llvm::StringRef, 3> spellingsOf(llvm::StringRef Name) {
  llvm::StringRef Unnumbered = Name.split('#').first;
  return {Name, Unnumbered, Unnumbered.substr(Unnumbered.rfind('.') + 1)};
}

static llvm::Error requireKnown(const Program &P, llvm::ArrayRef<std::string> Names) {
  std::vector<llvm::StringRef> Known;
  for (const Graph &G : P.Graphs)
    for (const Output &Out : llvm::drop_end(G.Outputs, G.StateOutputs.size()))
      llvm::append_range(Known, spellingsOf(Out.Name));
  for (const std::string &Name : Names) {
    if (llvm::is_contained(Known, Name))
      continue;
    // It may be the name that an ONNX file has for the value.
    std::string Imported = identifierStem(Name);
    return errorAt(
        {}, "--trace " + Name + ": no tensor is assigned to this name outside a loop's body" +
                (llvm::is_contained(Known, Imported) ? "; did you mean '" + Imported + "'?"
                                                     : frontend::suggestion(Name, Known)));
  }
  return llvm::Error::success();
}

llvm::Error chooseTraces(Program &P, llvm::ArrayRef<std::string> Names) {
  CLINKER_CHECK(requireKnown(P, Names));
  auto IsAskedFor = [&](llvm::StringRef Name) { return llvm::is_contained(Names, Name); };
  for (Graph &G : P.Graphs) {
    llvm::MutableArrayRef<Output> Traced = tracesOf(G);
    std::vector<Location> Places;
    for (auto [Out, Loc] : llvm::zip_equal(Traced, G.Traces)) {
      bool IsWanted = Names.empty() || llvm::any_of(spellingsOf(Out.Name), IsAskedFor);
      Out.Value = IsWanted ? observed(G, Out.Value) : nullptr;
      if (IsWanted)
        Places.push_back(Loc);
    }
    std::erase_if(G.Outputs, [](const Output &Out) { return !Out.Value; });
    G.Traces = std::move(Places);
  }
  return llvm::Error::success();
}

} // namespace clinker
