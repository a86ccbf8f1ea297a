#include "passes/KernelKey.h"

#include "compiler/ir/Printer.h"
#include "runtime/format/hash.h"
#include "runtime/format/tuning_file.h"

#include "llvm/Support/DJB.h"

namespace clinker {
namespace {

class KeyWriter {
public:
  explicit KeyWriter(KernelKey &Key) : Key(Key) {}

  /// Nodes are numbered as they are reached from the outputs, whatever the source's order.
  void write(const Graph &G) {
    llvm::DenseMap<const Node *, size_t> Numbers;
    std::vector<const Node *> Reached;
    auto Reach = [&](const Node *N) {
      auto [Found, IsNew] = Numbers.try_emplace(N, Reached.size());
      if (IsNew)
        Reached.push_back(N);
      OS << " %" << Found->second;
    };
    for (const Output &Out : G.Outputs)
      Reach(Out.Value);
    llvm::for_each(G.Effects, Reach);
    for (size_t I = 0; I < Reached.size(); ++I) {
      const Node &N = *Reached[I];
      OS << "\n" << keywordOf(N) << " " << name_of(N.dtype());
      write(N.shape());
      llvm::for_each(N.Operands, Reach);
      writeAttribute(N);
      if (N.Body)
        write(*N.Body);
    }
    OS << "\n";
  }

  std::string Text;

private:
  void writeAttribute(const Node &N) {
    if (const auto *Value = std::get_if<Expr>(&N.Attr))
      write(*Value);
    if (const auto *Map = std::get_if<IndexMap>(&N.Attr)) {
      write(Map->Results, Map->Lookups);
      write(Map->Guards, Map->Lookups);
    }
    if (const auto *R = std::get_if<Reduction>(&N.Attr)) {
      OS << " " << ReducerNames[static_cast<size_t>(R->How)];
      for (unsigned Axis : R->Axes)
        OS << " " << Axis;
    }
    if (const auto *Callee = std::get_if<const ExternFunction *>(&N.Attr))
      OS << " " << (*Callee)->Cost;
  }

  /// The order in which an expression prints depends on all that came before it, so each is
  /// written as its value at an arbitrary point.
  void write(llvm::ArrayRef<Expr> List, llvm::ArrayRef<Expr> Lookups = {}) {
    constexpr int64_t Spread = 1021;
    auto ValueOf = [](const Atom *A) { return Expr(2 + llvm::djbHash(A->Name) % Spread); };
    for (Expr E : List) {
      Substitution Point;
      for (const Atom *Symbol : E.symbols()) {
        Key.Sizes[format::as_word(Symbol->Name)] = Expr::of(Symbol);
        Point.set(Expr::of(Symbol), ValueOf(Symbol));
      }
      for (const Atom *Variable : E.variables()) {
        const Expr *Lookup = llvm::find(Lookups, Expr::of(Variable));
        Point.set(Expr::of(Variable), Lookup == Lookups.end()
                                          ? ValueOf(Variable)
                                          : Expr(Spread + (Lookup - Lookups.begin())));
      }
      OS << " " << Point(E).constantTerm();
    }
    OS << ";";
  }

  KernelKey &Key;
  llvm::raw_string_ostream OS{Text};
};

} // namespace

KernelKey::KernelKey(llvm::ArrayRef<const Graph *> Bodies) {
  KeyWriter Writer(*this);
  for (const Graph *Body : Bodies)
    Writer.write(*Body);
  Hash = format::to_hex(format::hash_of(std::as_bytes(std::span(Writer.Text))))
             .substr(0, format::key_digits);
}

} // namespace clinker
