#include "tools/clinker/Drawing.h"

#include "compiler/ir/Printer.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/JSON.h"

#include <fmt/core.h>

namespace clinker {
namespace {

/// A value, or a cluster of them: a kernel, a loop or a whole graph.
struct Box {
  std::string Id;
  llvm::StringRef Kind;
  std::vector<std::string> Label;
  std::vector<Box> Inside = {};
};

struct Picture {
  std::vector<Box> Graphs;
  std::vector<std::pair<std::string, std::string>> Edges;
};

class Painter {
public:
  Picture paint(const Lowered &Model) {
    for (auto [Entry, Plans] : llvm::zip_equal(Model.Module.entries, Model.Reports)) {
      Plan = &Plans.front();
      Box Whole{newId(), "graph", {"graph " + titleOf(Entry)}};
      addNodes(*Plan->Fused, Whole);
      for (const Output &Out : Plan->Fused->Outputs) {
        Whole.Inside.push_back({newId(), "output", {Out.Name, Out.Value->Type.str()}});
        Done.Edges.emplace_back(Ids.at(Out.Value), Whole.Inside.back().Id);
      }
      Done.Graphs.push_back(std::move(Whole));
    }
    return std::move(Done);
  }

private:
  std::string newId() { return "n" + std::to_string(Boxes++); }

  /// "y = mul(_, 0.5)": a number stands in its user's box.
  static std::string operationOf(const Node &N) {
    std::string Text = keywordOf(N).str();
    if (const auto *R = std::get_if<Reduction>(&N.Attr))
      Text += " " + ReducerNames[static_cast<size_t>(R->How)].str();
    if (const auto *Callee = std::get_if<const ExternFunction *>(&N.Attr))
      Text = (*Callee)->Symbol;
    auto IsNumber = [](const Node *X) { return X->Kind == Op::Splat; };
    auto TextOf = [&](const Node *X) { return IsNumber(X) ? X->get<Scalar>().str() : "_"; };
    if (IsNumber(&N))
      Text = TextOf(&N);
    else if (llvm::any_of(N.Operands, IsNumber))
      Text += "(" + llvm::join(llvm::map_range(N.Operands, TextOf), ", ") + ")";
    return N.Name.empty() ? Text : N.Name + " = " + Text;
  }

  void addValue(const Node &N, Box &Into) {
    bool IsLeaf = N.Kind == Op::Input || N.Kind == Op::Constant;
    Box New{Ids[&N] = newId(), IsLeaf ? keywordOf(N) : "value", {operationOf(N), N.Type.str()}};
    if (N.Kind == Op::Input)
      New.Label.front() = N.Name;
    if (!IsLeaf && N.Loc)
      New.Label.push_back(briefLine(N.Loc));
    for (const Node *X : N.Operands)
      if (X->Kind != Op::Splat)
        Done.Edges.emplace_back(Ids.at(X), New.Id);
    Into.Inside.push_back(std::move(New));
  }

  void addKernel(const Node &N, Box &Into) {
    auto Report = std::ranges::find(Plan->Kernels, &N, &KernelReport::Of);
    Box Cluster{newId(),
                "kernel",
                {fmt::format("kernel {}, {}", Report - Plan->Kernels.begin() + 1, Report->Name)}};
    // Only the schedule's kind, since edges would run through a longer label.
    Cluster.Label.push_back(llvm::StringRef(Report->Schedule).split(',').first.str());
    for (auto [Inner, Outer] : llvm::zip_equal(N.Body->Inputs, N.Operands))
      Ids[Inner] = std::string(Ids.at(Outer));
    addNodes(*N.Body, Cluster);
    Into.Inside.push_back(std::move(Cluster));
  }

  void addLoop(const Node &N, Box &Into) {
    Box Cluster{newId(), "loop", {"loop", briefLine(N.Loc)}};
    // Several kernels may each hold the same body.
    for (const auto &Inner : N.Body->Nodes)
      Ids.erase(Inner.get());
    for (auto [Number, Inner, Outer] : llvm::enumerate(N.Body->Inputs, N.Operands)) {
      bool IsDrawn = Ids.contains(Outer);
      if (Number > N.Body->Outputs.size() && IsDrawn) {
        Ids[Inner] = std::string(Ids.at(Outer));
        continue;
      }
      addValue(*Inner, Cluster);
      if (IsDrawn)
        Done.Edges.emplace_back(Ids.at(Outer), Ids.at(Inner));
    }
    addNodes(*N.Body, Cluster);
    for (auto [Next, Now] : llvm::zip(N.Body->Outputs, llvm::drop_begin(N.Body->Inputs)))
      Done.Edges.emplace_back(Ids.at(Next.Value), Ids.at(Now));
    Into.Inside.push_back(std::move(Cluster));
  }

  void addNodes(const Graph &G, Box &Into) {
    for (const auto &N : G.Nodes) {
      auto IsResult = [&](const Output &Out) { return Out.Value == N.get(); };
      if (N->Kind == Op::Kernel)
        addKernel(*N, Into);
      else if (N->Kind == Op::Loop)
        addLoop(*N, Into);
      else if (N->Kind == Op::Result)
        Ids[N.get()] = std::string(Ids.at(N->Operands[0]->Body->Outputs[N->get<unsigned>()].Value));
      else if (!Ids.contains(N.get()) &&
               (N->Kind != Op::Splat || llvm::any_of(G.Outputs, IsResult)))
        addValue(*N, Into);
    }
  }

  const PlanReport *Plan = nullptr;
  Picture Done;
  llvm::DenseMap<const Node *, std::string> Ids;
  unsigned Boxes = 0;
};

/// The label's lines as XML text. DOT's HTML-like labels take the same.
std::string labelOf(const Box &B, llvm::StringRef Break) {
  std::string Text;
  llvm::raw_string_ostream OS(Text);
  llvm::ListSeparator Between(Break);
  for (std::string Line : B.Label) {
    // XML has no control characters, and Graphviz reads a backslash as an escape.
    std::ranges::replace_if(Line, [](unsigned char C) { return C < ' ' || C == '\\'; }, '_');
    llvm::printHTMLEscaped(asUTF8(Line), OS << Between);
  }
  return Text;
}

llvm::StringRef styleOf(llvm::StringRef Kind) {
  static const llvm::StringMap<llvm::StringRef> Styles{
      {"graph", R"(style=dashed, color="#999999")"},
      {"loop", R"(style=dashed, color="#b5651d")"},
      {"kernel", R"(style="rounded,filled", color="#7a93b5", fillcolor="#eef3fa")"},
      {"input", R"(fillcolor="#d9f0d3")"},
      {"constant", R"(fillcolor="#e8e8e8")"},
      {"value", "fillcolor=white"},
      {"output", R"(fillcolor="#fde3b8")"}};
  return Styles.at(Kind);
}

void printDot(llvm::raw_ostream &OS, const Box &B, unsigned Depth) {
  std::string Attributes =
      fmt::format("[label=<{}>, {}];\n", labelOf(B, "<br/>"), styleOf(B.Kind).str());
  if (B.Inside.empty()) {
    OS.indent(2 * Depth) << B.Id << " " << Attributes;
    return;
  }
  OS.indent(2 * Depth) << "subgraph cluster_" << B.Id << " {\n";
  OS.indent(2 * Depth + 2) << "graph " << Attributes;
  for (const Box &Inner : B.Inside)
    printDot(OS, Inner, Depth + 1);
  OS.indent(2 * Depth) << "}\n";
}

void printGraphML(llvm::raw_ostream &OS, const Box &B, unsigned Depth) {
  OS.indent(2 * Depth) << fmt::format(
      R"(<node id="{}"><data key="kind">{}</data><data key="label">{}</data>)", B.Id, B.Kind.str(),
      labelOf(B, "&#10;"));
  if (!B.Inside.empty()) {
    OS << fmt::format("<graph id=\"{}:\" edgedefault=\"directed\">\n", B.Id);
    for (const Box &Inner : B.Inside)
      printGraphML(OS, Inner, Depth + 1);
    OS.indent(2 * Depth) << "</graph>";
  }
  OS << "</node>\n";
}

} // namespace

std::string titleOf(const format::Entry &Entry) {
  std::string Title = Entry.graph;
  for (const auto &[Name, Type] : Entry.dtype_arguments)
    Title += fmt::format(", {}={}", Name, name_of(Type));
  return Title;
}

std::string asUTF8(llvm::StringRef Text) {
  return llvm::json::isUTF8(Text) ? Text.str() : llvm::json::fixUTF8(Text);
}

void printDot(llvm::raw_ostream &OS, const Lowered &Model) {
  Picture All = Painter().paint(Model);
  OS << "digraph {\n"
        "  graph [fontname=Helvetica, fontsize=11, labeljust=l, ranksep=0.3];\n"
        "  node [fontname=Helvetica, fontsize=10, shape=box, style=\"rounded,filled\"];\n";
  for (const Box &Whole : All.Graphs)
    printDot(OS, Whole, 1);
  for (const auto &[From, To] : All.Edges)
    OS << "  " << From << " -> " << To << ";\n";
  OS << "}\n";
}

void printGraphML(llvm::raw_ostream &OS, const Lowered &Model) {
  Picture All = Painter().paint(Model);
  OS << R"(<?xml version="1.0" encoding="UTF-8"?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
  <key id="kind" for="node" attr.name="kind" attr.type="string"/>
  <key id="label" for="node" attr.name="label" attr.type="string"/>
  <graph id="model" edgedefault="directed">
)";
  for (const Box &Whole : All.Graphs)
    printGraphML(OS, Whole, 2);
  for (const auto &[From, To] : All.Edges)
    OS << fmt::format("    <edge source=\"{}\" target=\"{}\"/>\n", From, To);
  OS << "  </graph>\n</graphml>\n";
}

} // namespace clinker
