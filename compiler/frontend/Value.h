// What an expression of the language evaluates to while a graph is built.
#pragma once

#include "compiler/ir/Graph.h"

#include <map>

namespace clinker::frontend {

struct Builtin;
struct Formula;
struct Function;
struct List;
struct Module;

/// Wide enough for every i64 and u64, and for the arithmetic that spells them.
using Integer = __int128;
using ListRef = std::shared_ptr<List>;
using FormulaRef = std::shared_ptr<Formula>;

struct None {};
struct Ellipsis {};
/// What a name holds once the statement that should have bound it has failed.
struct Poison {};
struct Slice {
  ListRef Bounds; ///< start, stop and step
};
/// A truth that depends on run-time sizes: it holds where each of the expressions is >= 0.
struct Condition {
  llvm::SmallVector<Expr, 2> AllOf;
};

/// A `var`, as one graph has it.
struct Variable {
  Node *Given = nullptr; ///< the input that holds its value before the call
  Node *Current = nullptr;

  const std::string &name() const { return Given->Name; }
};

class Value {
  using Storage = std::variant<None, bool, Integer, double, Expr, Condition, FormulaRef,
                               std::string, DType, ListRef, Node *, const Function *,
                               const Builtin *, const Module *, Slice, Ellipsis, Poison>;

public:
  // NOLINTBEGIN(google-explicit-constructor)
  Value() = default;
  template <typename T>
    requires requires(Storage &S) { S.template emplace<T>(); }
  Value(T Content) : Held(std::in_place_type<T>, std::move(Content)) {}
  Value(int64_t Number) : Value(Integer(Number)) {}
  Value(size_t Number) : Value(Integer(Number)) {}
  Value(unsigned Number) : Value(Integer(Number)) {}
  Value(int Number) : Value(Integer(Number)) {}
  Value(const char *Text) : Value(std::string(Text)) {}
  Value(llvm::StringRef Text) : Value(Text.str()) {}
  /// A size that is fixed becomes an Integer, so an Expr is always a run-time size.
  Value(Expr Size);
  Value(std::vector<Value> Items);
  Value(const Shape &Sizes);
  /// A tensor that is always the variable's latest value.
  Value(Variable *Referred) : Held(Referred->Given), Referred(Referred) {}
  // NOLINTEND(google-explicit-constructor)
  /// A bool where the answer is the same for all sizes, and otherwise a Condition.
  static Value allOf(llvm::ArrayRef<Expr> NonNegative);

  template <typename... T> bool is() const { return (std::holds_alternative<T>(Held) || ...); }
  template <typename T> const T &as() const { return std::get<T>(Held); }
  Node *tensor() const {
    return Referred ? Referred->Current : is<Node *>() ? as<Node *>() : nullptr;
  }
  /// Whether it is a tensor, or a list with one at any depth.
  bool hasTensor() const;
  Variable *variable() const { return Referred; }
  /// The value as it is now, which no later write changes; the items of a list stay as they are.
  Value snapshot() const { return Referred ? Value(Referred->Current) : *this; }
  /// The same, for the items of lists too.
  Value deepSnapshot() const;
  llvm::ArrayRef<Value> items() const; ///< of a list
  bool isSize() const { return is<Integer, Expr>(); }
  bool isTruth() const { return is<bool, Condition>(); }
  bool isFixedNumber() const { return is<bool, Integer, double>(); }
  /// A number has no dtype of its own: it adapts to the tensor beside it.
  bool isNumber() const { return isFixedNumber() || is<Expr, Condition, FormulaRef>(); }
  Integer integer() const { return is<bool>() ? as<bool>() : as<Integer>(); }
  double real() const { return is<double>() ? as<double>() : static_cast<double>(integer()); }

  /// One word, which the library tests: "int", "size", "tensor", "list" and so on.
  llvm::StringRef kind() const;
  /// As `str` gives it; a tensor gives its type. With `Sizes`, each run-time size is put there, and
  /// "{}" stands for it.
  std::string str(llvm::SmallVectorImpl<Expr> *Sizes = nullptr) const;
  /// For errors: "the number 3", "a tensor f32[N]".
  std::string describe() const;

private:
  Storage Held;
  Variable *Referred = nullptr;
};

struct List {
  std::vector<Value> Items;
  unsigned Depth = 1;
  uint64_t Weight = 0; ///< the number of items, with those of nested lists

  void append(Value Item);
};

/// A float that depends on run-time sizes, such as 1 / sqrt(N). It is computed once the tensor
/// beside it has said at which precision.
struct Formula {
  Fn Operator;
  std::vector<Value> Operands;
  unsigned Depth = 1;
  std::map<DType, Node *> Computed = {};
};

/// The value of an element of an integer dtype.
inline Integer integerOf(Scalar Element, DType Type) {
  return is_signed(Type) ? Integer(Element.integer()) : Integer(Element.bits());
}

/// Puts the next of `Arguments` in the place of each "{}". `Sizes` is as for Value::str.
std::string fillIn(llvm::StringRef Format, llvm::ArrayRef<Value> Arguments,
                   llvm::SmallVectorImpl<Expr> *Sizes = nullptr);
/// "; did you mean 'NAME'?" for the nearest of the names, if any is near.
std::string suggestion(llvm::StringRef Wrong, llvm::ArrayRef<llvm::StringRef> Names);

} // namespace clinker::frontend
