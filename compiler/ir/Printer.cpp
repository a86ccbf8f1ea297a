#include "compiler/ir/Printer.h"

#include "compiler/support/Words.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

#include <cmath>

namespace clinker {
namespace {

/// A constant of more elements is nothing to read, and is printed as its bytes in hexadecimal.
constexpr size_t MostListedElements = 64;

std::string quoted(llvm::StringRef Text) {
  std::string Result;
  llvm::raw_string_ostream OS(Result);
  llvm::printEscapedString(Text, OS);
  return '"' + Result + '"';
}

bool isWord(llvm::StringRef Name) {
  return !Name.empty() && !llvm::isDigit(Name[0]) && llvm::all_of(Name, isWordCharacter);
}

std::string nameText(llvm::StringRef Name) { return isWord(Name) ? Name.str() : quoted(Name); }

bool looksLikeAxis(llvm::StringRef Name) {
  return Name.consume_front("i") && !Name.empty() && llvm::all_of(Name, llvm::isDigit);
}

/// A NaN other than the usual one is written as its bits.
std::string scalarText(Scalar Value) {
  bool IsNaN = is_float(Value.dtype()) && std::isnan(Value.real());
  if (!IsNaN || Value == Scalar::fromFloat(Value.dtype(), std::nan("")))
    return Value.str();
  uint64_t Bits = 0;
  Value.store(reinterpret_cast<std::byte *>(&Bits));
  return "0x" + llvm::utohexstr(Bits);
}

class GraphPrinter {
public:
  GraphPrinter(llvm::raw_ostream &OS, const Graph &G, Locations Mode, unsigned Depth = 0)
      : OS(OS), G(G), Mode(Mode), Depth(Depth) {}

  void print() {
    OS << "graph " << nameText(G.Name);
    if (!G.DTypeArguments.empty())
      list("<", G.DTypeArguments, ">", [](const auto &Argument) {
        return nameText(Argument.first) + " = " + std::string(name_of(Argument.second));
      });
    location(G.Loc);
    OS << " {";
    for (const Requirement &R : G.Requirements) {
      newLine() << "require " << text(R.Condition) << " >= 0, " << quoted(R.Message);
      expressions(" [", R.Values);
      location(R.Loc);
    }
    for (const auto &N : G.Nodes)
      node(*N);
    for (const Node *Effect : G.Effects)
      newLine() << "effect " << Labels[Effect->Id];
    for (const Output &Out : G.Outputs)
      newLine() << "output " << nameText(Out.Name) << " = " << Labels[Out.Value->Id];
    (OS << "\n").indent(2 * Depth) << "}";
  }

private:
  llvm::raw_ostream &newLine() { return (OS << "\n").indent(2 * Depth + 2); }

  template <typename Range, typename Text>
  void list(llvm::StringRef Open, const Range &Items, llvm::StringRef Close, Text TextOf) {
    OS << Open;
    llvm::interleaveComma(Items, OS, [&](const auto &Item) { OS << TextOf(Item); });
    OS << Close;
  }

  /// Quotes each size whose name would otherwise read as a variable, or not at all.
  static std::string text(Expr E, llvm::ArrayRef<Expr> Lookups = {}) {
    Substitution Quote;
    for (const Atom *Size : E.symbols()) {
      auto Shadows = [&](Expr Lookup) { return Lookup.str() == Size->Name; };
      if (!isWord(Size->Name) || looksLikeAxis(Size->Name) || llvm::any_of(Lookups, Shadows))
        Quote.set(Expr::of(Size), Expr::symbol(quoted(Size->Name)));
    }
    return Quote(E).str();
  }

  void expressions(llvm::StringRef Open, llvm::ArrayRef<Expr> List,
                   llvm::ArrayRef<Expr> Lookups = {}) {
    list(Open, List, "]", [&](Expr E) { return text(E, Lookups); });
  }

  void location(Location Loc) {
    if (Mode == Locations::Hide)
      return;
    if (Loc)
      OS << " at " << quoted(Loc.File->Path) << ":" << Loc.Line << ":" << Loc.Column;
    else
      OS << " at none";
  }

  /// "%y" for the first value of that name, "%y.7" for a later one, and "%7" for one with no name.
  std::string label(const Node &N) {
    if (N.Name.empty())
      return "%" + std::to_string(N.Id);
    bool First = Names.insert(N.Name).second;
    return "%" + nameText(N.Name) + (First ? "" : "." + std::to_string(N.Id));
  }

  void node(const Node &N) {
    newLine() << Labels.emplace_back(label(N));
    if (!N.Body)
      expressions(": " + std::string(name_of(N.dtype())) + "[", N.shape());
    OS << " = " << keywordOf(N);
    if (!N.Operands.empty())
      list("(", N.Operands, ")", [&](const Node *Operand) { return Labels[Operand->Id]; });
    std::visit([&](const auto &Value) { attribute(N, Value); }, N.Attr);
    if (N.Body)
      GraphPrinter(OS << " ", *N.Body, Mode, Depth + 1).print();
    location(N.Loc);
  }

  void attribute(const Node &, std::monostate) {}
  void attribute(const Node &, Fn) {}
  void attribute(const Node &, Scalar Value) { OS << " " << scalarText(Value); }
  void attribute(const Node &, Expr Value) { expressions(" [", Value); }
  void attribute(const Node &, const std::string &Text) { OS << " " << quoted(Text); }
  void attribute(const Node &N, unsigned Number) {
    OS << (N.Kind == Op::Loop ? " while " : " ") << Number;
  }

  void attribute(const Node &, const ExternFunction *Callee) {
    OS << " " << nameText(Callee->Symbol) << " cost " << Callee->Cost
       << (Callee->NeedsF64 ? " f64" : "");
    list(" [", Callee->Definitions, "]", quoted);
  }

  void attribute(const Node &, ParameterKind Kind) {
    if (Kind != ParameterKind::tensor)
      OS << " " << ParameterKindNames[static_cast<size_t>(Kind)];
  }

  void attribute(const Node &, const Reduction &R) {
    OS << " " << ReducerNames[static_cast<size_t>(R.How)];
    list(" [", R.Axes, "]", std::identity());
  }

  void attribute(const Node &, const IndexMap &Map) {
    // A lookup among no more than one element is the constant 0, and needs no name.
    if (!Map.Lookups.empty())
      list(" lookup [", Map.Lookups, "]", [](Expr Lookup) {
        return Lookup.atom() ? Lookup.str() + " < " + text(Lookup.atom()->A) : "_ < 1";
      });
    expressions(" [", Map.Results, Map.Lookups);
    if (!Map.Guards.empty())
      list(" where [", Map.Guards, "]", [](Expr Guard) { return text(Guard) + " >= 0"; });
  }

  void attribute(const Node &N, const Bytes &Data) {
    size_t Width = size_of(N.dtype()), Count = Data.view.size() / Width;
    if (Count > MostListedElements) {
      llvm::StringRef Raw(reinterpret_cast<const char *>(Data.view.data()), Data.view.size());
      OS << " \"" << llvm::toHex(Raw) << "\"";
      return;
    }
    list(" [", llvm::seq(Count), "]",
         [&](size_t I) { return scalarText(Scalar::load(N.dtype(), &Data.view[I * Width])); });
  }

  llvm::raw_ostream &OS;
  const Graph &G;
  Locations Mode;
  unsigned Depth;
  std::vector<std::string> Labels; ///< by Id
  llvm::StringSet<> Names;
};

} // namespace

llvm::StringRef keywordOf(const Node &N) {
  const Fn *F = std::get_if<Fn>(&N.Attr);
  return F ? infoOf(*F).Name : OpNames[static_cast<size_t>(N.Kind)];
}

void print(llvm::raw_ostream &OS, const Program &P, Locations Mode) {
  if (!P.Name.empty())
    OS << "program " << nameText(P.Name) << "\n\n";
  llvm::ListSeparator Gap("\n");
  for (const Graph &G : P.Graphs) {
    GraphPrinter(OS << Gap, G, Mode).print();
    OS << "\n";
  }
}

} // namespace clinker
