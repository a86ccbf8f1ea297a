// The normal form of expressions: interning, arithmetic, substitution and text.

#include "compiler/ir/Expr.h"

#include "compiler/ir/Polynomial.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"

#include <cmath>
#include <map>
#include <unordered_map>

namespace clinker {

static bool older(const Atom *A, const Atom *B) { return A->Id < B->Id; }

/// A graded order, which long division needs: higher degree first, then older atoms first.
static bool before(const Monomial &A, const Monomial &B) {
  if (A.Factors.size() != B.Factors.size())
    return A.Factors.size() > B.Factors.size();
  return std::ranges::lexicographical_compare(A.Factors, B.Factors, older);
}

template <typename List> static void sortAndMerge(List &Atoms) {
  llvm::sort(Atoms, older);
  Atoms.erase(llvm::unique(Atoms), Atoms.end());
}

Expr intern(llvm::SmallVector<Monomial, 8> Terms, bool Overflowed) {
  llvm::sort(Terms, before);
  Polynomial New{.Overflowed = Overflowed};
  for (Monomial &M : Terms) {
    if (New.Terms.empty() || New.Terms.back().Factors != M.Factors)
      New.Terms.push_back(std::move(M));
    else if (int64_t &Sum = New.Terms.back().Coefficient;
             llvm::AddOverflow(Sum, M.Coefficient, Sum))
      New.Overflowed = true;
  }
  llvm::erase_if(New.Terms, [](const Monomial &M) { return M.Coefficient == 0; });

  size_t Hash = 0;
  for (const Monomial &M : New.Terms)
    Hash = llvm::hash_combine(Hash, M.Coefficient, llvm::ArrayRef(M.Factors));
  static auto &Known = *new std::unordered_multimap<size_t, Polynomial>;
  for (auto [It, End] = Known.equal_range(Hash); It != End; ++It)
    if (It->second.Overflowed == New.Overflowed &&
        std::ranges::equal(It->second.Terms, New.Terms, [](const Monomial &A, const Monomial &B) {
          return A.Coefficient == B.Coefficient && A.Factors == B.Factors;
        }))
      return Expr(It->second);
  for (const Monomial &M : New.Terms)
    for (const Atom *Factor : M.Factors)
      llvm::append_range(New.Variables, Factor->Variables);
  sortAndMerge(New.Variables);
  return Expr(Known.emplace(Hash, std::move(New))->second);
}

Expr internAtom(Atom::Kind K, llvm::StringRef Name, Expr A, Expr B) {
  using Key = std::tuple<Atom::Kind, const Polynomial *, const Polynomial *, std::string>;
  static auto &Known = *new std::map<Key, Atom>;
  auto [It, IsNew] =
      Known.try_emplace({K, A.pointer(), B.pointer(), Name.str()}, Atom{K, Name.str(), A, B});
  Atom &Made = It->second;
  if (IsNew) {
    Made.Id = Known.size();
    if (K == Atom::Variable)
      Made.Variables.push_back(&Made);
    else
      llvm::append_range(Made.Variables, A.variables());
  }
  return intern({{1, {&Made}}}, A.overflowed() || B.overflowed());
}

Expr::Expr(int64_t Value) {
  // Constants are made so often that hashing them would show in compile times.
  static std::array<const Polynomial *, 1021> Recent{};
  const Polynomial *&Slot = Recent[static_cast<uint64_t>(Value) % Recent.size()];
  if (!Slot || Expr(*Slot).constantTerm() != Value)
    Slot = intern({{Value, {}}}).P;
  P = Slot;
}

Expr Expr::symbol(llvm::StringRef Name) { return internAtom(Atom::Symbol, Name, 0, 0); }

Expr Expr::variable(llvm::StringRef Name, Expr Extent) {
  return Extent == 1 ? Expr(0) : internAtom(Atom::Variable, Name, Extent, 0);
}

Expr Expr::alias(llvm::StringRef Name, Expr Value) {
  return Value.constant() ? Value : internAtom(Atom::Alias, Name, Value, 0);
}

Expr Expr::of(const Atom *A) {
  static std::vector<const Polynomial *> ById;
  ById.resize(std::max<size_t>(ById.size(), A->Id + 1));
  if (!ById[A->Id])
    ById[A->Id] = intern({{1, {A}}}).P;
  return Expr(*ById[A->Id]);
}

Expr Expr::of(const Monomial &M) { return intern({M}); }
llvm::ArrayRef<Monomial> Expr::terms() const { return P->Terms; }
llvm::ArrayRef<const Atom *> Expr::variables() const { return P->Variables; }
bool Expr::overflowed() const { return P->Overflowed; }
bool Expr::uses(Expr Variable) const { return llvm::is_contained(variables(), Variable.atom()); }

int64_t Expr::constantTerm() const {
  return !P->Terms.empty() && P->Terms.back().Factors.empty() ? P->Terms.back().Coefficient : 0;
}

std::optional<int64_t> Expr::constant() const {
  if (!P->Terms.empty() && !P->Terms.front().Factors.empty())
    return std::nullopt;
  return constantTerm();
}

const Atom *Expr::atom() const {
  bool Single = P->Terms.size() == 1 && P->Terms[0].Coefficient == 1;
  return Single && P->Terms[0].Factors.size() == 1 ? P->Terms[0].Factors[0] : nullptr;
}

llvm::SmallVector<const Atom *, 4> Expr::symbols() const {
  llvm::SmallVector<const Atom *, 4> Found;
  for (const Monomial &M : terms())
    for (const Atom *A : M.Factors) {
      if (A->K == Atom::Symbol)
        Found.push_back(A);
      else if (A->K != Atom::Variable)
        for (Expr Part : {A->A, A->B})
          Found.append(Part.symbols());
    }
  sortAndMerge(Found);
  return Found;
}

static Expr sumOf(Expr A, Expr B) {
  llvm::SmallVector<Monomial, 8> Terms(A.terms());
  llvm::append_range(Terms, B.terms());
  return intern(std::move(Terms), A.overflowed() || B.overflowed());
}

static Expr productOf(Expr A, Expr B) {
  llvm::SmallVector<Monomial, 8> Terms;
  bool Overflowed = A.overflowed() || B.overflowed();
  for (const Monomial &Left : A.terms())
    for (const Monomial &Right : B.terms()) {
      Monomial &M = Terms.emplace_back();
      Overflowed |= llvm::MulOverflow(Left.Coefficient, Right.Coefficient, M.Coefficient) != 0;
      std::ranges::merge(Left.Factors, Right.Factors, std::back_inserter(M.Factors), older);
    }
  return intern(std::move(Terms), Overflowed);
}

Expr operator+(Expr A, Expr B) {
  if (A == 0 || B == 0)
    return A == 0 ? B : A;
  static Memo<Expr> Sums;
  return Sums.of(A, B, [&] { return sumOf(A, B); });
}

Expr operator*(Expr A, Expr B) {
  if (A == 1 || B == 1)
    return A == 1 ? B : A;
  static Memo<Expr> Products;
  return Products.of(A, B, [&] { return productOf(A, B); });
}

Expr operator-(Expr A) { return A * -1; }
Expr operator-(Expr A, Expr B) { return A + -B; }

Expr product(llvm::ArrayRef<Expr> Factors) {
  Expr Result = 1;
  for (Expr Factor : Factors)
    Result = Result * Factor;
  return Result;
}

static std::pair<Expr, Expr> longDivision(Expr A, Expr Divisor) {
  const Monomial &Lead = Divisor.terms().front();
  auto Divides = [&](const Monomial &M) {
    bool Traps = M.Coefficient == INT64_MIN && Lead.Coefficient == -1;
    return !Traps && M.Coefficient % Lead.Coefficient == 0 &&
           std::ranges::includes(M.Factors, Lead.Factors, older);
  };
  Expr Quotient = 0;
  while (true) {
    llvm::SmallVector<Monomial, 8> Parts;
    for (const Monomial &M : llvm::make_filter_range(A.terms(), Divides)) {
      Monomial &Part = Parts.emplace_back(Monomial{M.Coefficient / Lead.Coefficient, {}});
      std::ranges::set_difference(M.Factors, Lead.Factors, std::back_inserter(Part.Factors), older);
    }
    if (Parts.empty())
      return {Quotient, A};
    Expr Part = intern(std::move(Parts), A.overflowed());
    Quotient = Quotient + Part;
    A = A - Part * Divisor;
  }
}

std::pair<Expr, Expr> divideTerms(Expr A, Expr Divisor) {
  static Memo<std::pair<Expr, Expr>> Divisions;
  return Divisions.of(A, Divisor, [&] { return longDivision(A, Divisor); });
}

Substitution::Substitution(llvm::ArrayRef<Expr> From, llvm::ArrayRef<Expr> To) {
  for (auto [Old, New] : llvm::zip_equal(From, To))
    set(Old, New);
}

void Substitution::set(Expr From, Expr To) {
  if (const Atom *A = From.atom(); A && (A->K == Atom::Symbol || A->K == Atom::Variable))
    Map[A] = To;
}

Expr Substitution::replace(const Atom *A) const {
  if (auto Found = Map.find(A); Found != Map.end())
    return Found->second;
  if (A->K != Atom::Quotient && A->K != Atom::Positive)
    return Expr::of(A);
  Expr First = (*this)(A->A), Second = (*this)(A->B);
  if (First == A->A && Second == A->B)
    return Expr::of(A);
  return A->K == Atom::Quotient ? floorDiv(First, Second) : max(First, 0);
}

Expr Substitution::operator()(Expr E) const {
  auto IsSymbol = [](const auto &Entry) { return Entry.first->K == Atom::Symbol; };
  auto IsReplaced = [&](const Atom *A) { return Map.contains(A); };
  if (E.constant() || (llvm::none_of(E.variables(), IsReplaced) && llvm::none_of(Map, IsSymbol)))
    return E;
  llvm::SmallVector<Monomial, 8> Terms;
  bool Overflowed = E.overflowed();
  for (const Monomial &M : E.terms()) {
    Expr Term = M.Coefficient;
    for (const Atom *A : M.Factors)
      Term = Term * replace(A);
    llvm::append_range(Terms, Term.terms());
    Overflowed |= Term.overflowed();
  }
  return intern(std::move(Terms), Overflowed);
}

llvm::SmallVector<Expr, 4> Substitution::operator()(llvm::ArrayRef<Expr> List) const {
  llvm::SmallVector<Expr, 4> Result;
  for (Expr E : List)
    Result.push_back((*this)(E));
  return Result;
}

double estimate(Expr E, llvm::function_ref<double(const Atom &)> ValueOf) {
  llvm::SmallDenseMap<const Atom *, double, 8> Known;
  auto OfExpr = [&](auto &Self, Expr Whole) -> double {
    auto OfAtom = [&](const Atom &A) {
      if (A.K == Atom::Symbol || A.K == Atom::Variable)
        return A.K == Atom::Symbol ? ValueOf(A) : 0;
      if (auto Found = Known.find(&A); Found != Known.end())
        return Found->second;
      double First = Self(Self, A.A), Second = Self(Self, A.B);
      return Known[&A] = A.K == Atom::Quotient ? std::floor(First / std::max(Second, 1.0))
                                               : std::max(First, 0.0);
    };
    double Sum = 0;
    for (const Monomial &M : Whole.terms()) {
      auto Term = static_cast<double>(M.Coefficient);
      for (const Atom *A : M.Factors)
        Term *= OfAtom(*A);
      Sum += Term;
    }
    return Sum;
  };
  return OfExpr(OfExpr, E);
}

static std::string operandText(Expr E) {
  bool Plain = E.constant().value_or(-1) >= 0 || (E.atom() && E.atom()->K != Atom::Quotient);
  return Plain ? E.str() : "(" + E.str() + ")";
}

static std::string atomText(const Atom &A, bool Alone) {
  if (A.K == Atom::Positive)
    return "max(" + A.A.str() + ", 0)";
  if (A.K != Atom::Quotient)
    return A.Name;
  std::string Text = operandText(A.A) + " // " + operandText(A.B);
  return Alone ? Text : "(" + Text + ")";
}

std::string Expr::str() const {
  // Text is ordered by name, not by age, so that it does not depend on what was built before.
  std::vector<std::tuple<bool, bool, std::string>> Parts;
  for (const Monomial &M : terms()) {
    bool IsLeast = M.Coefficient == INT64_MIN; // its magnitude is no literal
    std::vector<std::string> Factors;
    for (const Atom *A : M.Factors)
      Factors.push_back(atomText(*A, M.Factors.size() == 1 && M.Coefficient == 1));
    llvm::sort(Factors);
    if (IsLeast)
      Factors.insert(Factors.begin(), "(" + std::to_string(INT64_MIN + 1) + " - 1)");
    else if (std::abs(M.Coefficient) != 1 || Factors.empty())
      Factors.insert(Factors.begin(), std::to_string(std::abs(M.Coefficient)));
    Parts.emplace_back(M.Factors.empty(), M.Coefficient < 0 && !IsLeast,
                       llvm::join(Factors, " * "));
  }
  llvm::sort(Parts);
  std::string Text;
  for (const auto &[IsConstant, Negative, Part] : Parts)
    Text += (Text.empty() ? (Negative ? "-" : "") : (Negative ? " - " : " + ")) + Part;
  return Text.empty() ? "0" : Text;
}

} // namespace clinker
