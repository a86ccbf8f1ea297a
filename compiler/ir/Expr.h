// Integer expressions, for sizes and for indices alike. An Expr is an interned polynomial in a
// normal form, so equal expressions are usually the same pointer and copying one is free.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"

#include <optional>
#include <string>

namespace clinker {

struct Atom;
struct Monomial;
struct Polynomial;

class Expr {
public:
  Expr(int64_t Value = 0); // NOLINT(google-explicit-constructor)
  /// A size given at run time, which is never negative.
  static Expr symbol(llvm::StringRef Name);
  /// An index in [0, Extent). Name and extent together identify it; an extent of 1 gives 0.
  static Expr variable(llvm::StringRef Name, Expr Extent);
  /// A size that is never negative, under a name that keeps the expressions built on it short.
  static Expr alias(llvm::StringRef Name, Expr Value);
  static Expr of(const Atom *A);
  static Expr of(const Monomial &M);

  bool operator==(const Expr &) const = default;
  llvm::ArrayRef<Monomial> terms() const;
  std::optional<int64_t> constant() const;
  int64_t constantTerm() const;
  /// The atom, where the expression is exactly one.
  const Atom *atom() const;
  /// The variables that it uses, at any depth, oldest first.
  llvm::ArrayRef<const Atom *> variables() const;
  llvm::SmallVector<const Atom *, 4> symbols() const;
  bool uses(Expr Variable) const;
  /// Whether a coefficient left 64 bits on the way to this expression, which is then meaningless.
  bool overflowed() const;
  /// In the syntax of the language: "2 * N + max(M - 1, 0) // 4".
  std::string str() const;
  const Polynomial *pointer() const { return P; }
  explicit Expr(const Polynomial &Interned) : P(&Interned) {}

private:
  const Polynomial *P;
};

/// A factor that polynomial arithmetic cannot open.
struct Atom {
  enum Kind : uint8_t {
    Symbol,   ///< Name
    Alias,    ///< Name, for the size A
    Variable, ///< Name, in [0, A)
    Quotient, ///< floor(A / B)
    Positive, ///< max(A, 0)
  } K;
  std::string Name;
  Expr A, B;
  unsigned Id = 0; ///< order of creation
  llvm::SmallVector<const Atom *, 2> Variables = {};
};

struct Monomial {
  int64_t Coefficient;
  llvm::SmallVector<const Atom *, 3> Factors; ///< by Id, with repeats
};

Expr operator+(Expr A, Expr B);
Expr operator-(Expr A, Expr B);
Expr operator-(Expr A);
Expr operator*(Expr A, Expr B);
/// The divisor is a size or a constant other than 0; a size that is 0 at run time gives 0.
Expr floorDiv(Expr A, Expr Divisor);
Expr ceilDiv(Expr A, Expr Divisor);
Expr mod(Expr A, Expr Divisor);
Expr max(Expr A, Expr B);
Expr min(Expr A, Expr B);
Expr product(llvm::ArrayRef<Expr> Factors);
/// 1 where A >= B, else 0.
Expr atLeast(Expr A, Expr B);

/// Q and R with A == Q * Divisor + R, by long division: R has no term that Divisor's first divides.
std::pair<Expr, Expr> divideTerms(Expr A, Expr Divisor);

/// True only where it holds for all values of the symbols and variables.
bool knownNonNegative(Expr E);
inline bool knownAtLeast(Expr A, Expr B) { return knownNonNegative(A - B); }

/// Replaces symbols and variables, all at once, and simplifies.
class Substitution {
public:
  Substitution() = default;
  /// A `From` that is no symbol or variable, such as the 0 of an axis of size 1, is passed over.
  Substitution(llvm::ArrayRef<Expr> From, llvm::ArrayRef<Expr> To);
  void set(Expr From, Expr To);
  Expr operator()(Expr E) const;
  llvm::SmallVector<Expr, 4> operator()(llvm::ArrayRef<Expr> List) const;

private:
  Expr replace(const Atom *A) const;
  llvm::SmallDenseMap<const Atom *, Expr, 8> Map;
};

/// The value with each symbol given by `ValueOf` and each variable at 0, for cost models.
double estimate(Expr E, llvm::function_ref<double(const Atom &)> ValueOf);

inline llvm::hash_code hash_value(Expr E) { return llvm::hash_value(E.pointer()); }

} // namespace clinker
