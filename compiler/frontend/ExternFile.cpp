#include "compiler/frontend/ExternFile.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringMap.h"

#include <fmt/core.h>

#include <set>

namespace clinker::frontend {
namespace {

using Tokens = llvm::MutableArrayRef<OpenCLToken>;

/// Between those of `fmin` and `pow`, in the units of Elementwise.def.
constexpr double BuiltInCost = 15;
/// Far past where fusion stores a value in place of computing it again.
constexpr double MostCost = 10'000;

/// How the names begin of the built-ins that depend on more than their arguments.
constexpr std::array<llvm::StringLiteral, 8> Impure{
    "get_", "barrier", "mem_fence", "read_mem_fence", "write_mem_fence",
    "atom", "async_",  "printf"};

int nesting(const OpenCLToken &T) {
  return (T.Text == "(" || T.Text == "{") - (T.Text == ")" || T.Text == "}");
}

/// The position of the parenthesis that closes the one after `Rest[0]`.
size_t endOfCall(Tokens Rest) {
  size_t End = 1;
  for (int Depth = 1; Depth > 0;)
    Depth += nesting(Rest[++End]);
  return End;
}

/// Writes back what Clang's own macros expand to, which other compilers do not know.
void restoreStandardMacros(Tokens All) {
  static const llvm::StringMap<std::string> Constants{{"__builtin_inff", "INFINITY"},
                                                      {"__builtin_huge_valf", "HUGE_VALF"},
                                                      {"__builtin_huge_val", "HUGE_VAL"}};
  for (auto [Position, T] : llvm::enumerate(All)) {
    bool IsReinterpretation = T.Text == "__builtin_astype";
    if (!IsReinterpretation && !Constants.contains(T.Text))
      continue;
    Tokens Call = All.drop_front(Position);
    Call = Call.take_front(endOfCall(Call) + 1);
    // __builtin_astype(x, int) is as_int(x).
    T.Text = IsReinterpretation ? "as_" + Call.drop_back().back().Text : Constants.at(T.Text);
    for (OpenCLToken &Spare : Call.drop_back(IsReinterpretation).take_back(2))
      Spare = {};
  }
}

/// One declaration at the file's scope.
struct Piece {
  std::string Text;
  std::set<std::string> Uses;
  bool NeedsF64 = false;
};

class Splitter {
public:
  Splitter(OpenCLFile &File, llvm::StringRef Suffix) : Suffix(Suffix) {
    restoreStandardMacros(File.Tokens);
    for (const OpenCLFunction &F : File.Functions)
      Functions[F.Name].push_back(&F);
    std::vector<Tokens> Declarations = split(File.Tokens);
    for (auto [Number, Own] : llvm::enumerate(Declarations))
      for (const OpenCLToken &T : Own)
        if (T.Declares)
          DeclaredIn[T.Text].push_back(Number);
    for (Tokens Own : Declarations)
      Pieces.push_back(pieceOf(Own));
  }

  ExternDeclaration declare(const OpenCLFunction &F) {
    ExternDeclaration Made{F};
    if (std::optional<Diagnostic::Remark> Refusal = refusalOf(F)) {
      Made.Refusal = *Refusal;
      return Made;
    }
    ExternFunction Code{F.Name + Suffix.str(), static_cast<unsigned>(Costs.at(&F))};
    for (size_t Number : piecesFor(F.Name)) {
      Code.Definitions.push_back(Pieces[Number].Text);
      Code.NeedsF64 |= Pieces[Number].NeedsF64;
    }
    Made.Code = ExternFunction::intern(std::move(Code));
    return Made;
  }

  bool isFirstOfItsName(const OpenCLFunction &F) const { return Functions.at(F.Name)[0] == &F; }

private:
  using Refusal = std::optional<Diagnostic::Remark>;

  static std::vector<Tokens> split(Tokens All) {
    std::vector<Tokens> Declarations;
    size_t Begin = 0;
    int Depth = 0;
    for (auto [Position, T] : llvm::enumerate(All)) {
      Depth += nesting(T);
      if (T.EndsBody || (Depth == 0 && T.Text == ";"))
        Declarations.push_back(All.slice(Begin, Position + 1 - Begin));
      if (!Declarations.empty() && &Declarations.back().back() == &T)
        Begin = Position + 1;
    }
    return Declarations;
  }

  Piece pieceOf(Tokens Own) const {
    Piece Made;
    int Depth = 0;
    for (const OpenCLToken &T : Own) {
      // In C99 an inline function has no definition to call where a driver does not inline it.
      if (T.Text.empty() || T.Text == "inline" || T.Text == "__inline" || T.Text == "__inline__")
        continue;
      int Outer = std::min(Depth, Depth + nesting(T));
      Depth += nesting(T);
      if (!Made.Text.empty())
        Made.Text += T.StartsLine ? "\n" + std::string(2 * Outer, ' ') : T.FollowsSpace ? " " : "";
      Made.Text += T.Text;
      if (T.IsName && DeclaredIn.contains(T.Text)) {
        Made.Text += Suffix;
        Made.Uses.insert(T.Text);
      }
      Made.NeedsF64 |= namesDouble(T.Text);
    }
    return Made;
  }

  /// double, double4, convert_double_rte or as_double.
  static bool namesDouble(llvm::StringRef Word) {
    if (Word.consume_front("convert_") || Word.consume_front("as_"))
      return Word.starts_with("double");
    return Word.rtrim("123468") == "double";
  }

  /// In the order of the file.
  std::set<size_t> piecesFor(const std::string &Name) const {
    std::set<size_t> Needed;
    for (std::vector<std::string> Names{Name}; !Names.empty();) {
      const std::vector<size_t> &Declaring = DeclaredIn.at(Names.back());
      Names.pop_back();
      for (size_t Number : Declaring)
        if (Needed.insert(Number).second)
          llvm::append_range(Names, Pieces[Number].Uses);
    }
    return Needed;
  }

  Refusal refusalOf(const OpenCLFunction &F) {
    if (Functions.at(F.Name).size() > 1)
      return {{F.Loc, "it is overloaded; give each version a name of its own"}};
    if (!F.Result.Type)
      return {{F.Loc, fmt::format("it returns {}, which is no scalar", F.Result.TypeText)}};
    for (const OpenCLValue &Parameter : F.Parameters)
      if (!Parameter.Type)
        return {{F.Loc, fmt::format("its parameter '{}' is {}, which is no scalar", Parameter.Name,
                                    Parameter.TypeText)}};
    Callers.clear();
    return examine(F);
  }

  /// Works out what the function costs, unless it or one that it calls cannot be in a kernel.
  Refusal examine(const OpenCLFunction &F) {
    if (Costs.contains(&F))
      return std::nullopt;
    if (!F.IsDefined)
      return {{F.Loc, fmt::format("'{}' is declared but not defined", F.Name)}};
    if (!Callers.insert(&F).second)
      return {{F.Loc, fmt::format("'{}' calls itself, and OpenCL has no recursion", F.Name)}};
    double Cost = 1 + F.Operations;
    for (const OpenCLFunction::Call &Call : F.Calls) {
      auto Begins = [&](llvm::StringRef Start) { return Call.Name.starts_with(Start); };
      if (!Functions.contains(Call.Name) && llvm::any_of(Impure, Begins))
        return {{Call.Loc, fmt::format("it needs '{}', but may depend only on its arguments; pass "
                                       "a position as one, made with arange",
                                       Call.Name)}};
      double Each = Functions.contains(Call.Name) ? 0 : BuiltInCost;
      for (const OpenCLFunction *Callee : Functions.lookup(Call.Name)) {
        if (Callee == &F && Functions.at(F.Name).size() > 1)
          continue; // one overload calls another
        if (Refusal Inner = examine(*Callee))
          return Inner;
        Each = std::max(Each, Costs.at(Callee));
      }
      Cost += Call.Times * Each;
    }
    Callers.erase(&F);
    Costs[&F] = std::min(Cost, MostCost);
    return std::nullopt;
  }

  llvm::StringRef Suffix;
  llvm::StringMap<std::vector<const OpenCLFunction *>> Functions;
  llvm::StringMap<std::vector<size_t>> DeclaredIn;
  std::vector<Piece> Pieces;
  llvm::DenseMap<const OpenCLFunction *, double> Costs;
  std::set<const OpenCLFunction *> Callers;
};

} // namespace

std::vector<ExternDeclaration> externDeclarations(OpenCLFile File, llvm::StringRef Suffix) {
  Splitter Parts(File, Suffix);
  std::vector<ExternDeclaration> Declarations;
  for (const OpenCLFunction &F : File.Functions)
    if (!F.IsKernel && Parts.isFirstOfItsName(F))
      Declarations.push_back(Parts.declare(F));
  return Declarations;
}

} // namespace clinker::frontend
