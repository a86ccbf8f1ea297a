// The syntax tree of a .clk file, and the parser that makes it.
#pragma once

#include "compiler/frontend/Value.h"

namespace clinker::frontend {

/// Binds more tightly going down.
enum class Precedence : uint8_t {
  Or,
  And,
  Not,
  Comparison,
  BitOr,
  BitXor,
  BitAnd,
  Shift,
  Sum,
  Product,
  Sign,
  Power
};

struct BinaryOperator {
  llvm::StringLiteral Spelling;
  Precedence Level;
  std::optional<Fn> Applies = {};
  bool Swapped = false;           ///< a > b is b < a
  llvm::StringLiteral Calls = ""; ///< the library function that it stands for
};

struct Term {
  enum Kind : uint8_t {
    Literal,     ///< Content
    Name,        ///< Text
    List,        ///< [Parts...], or a tuple
    Unary,       ///< Text Parts[0]
    Chain,       ///< Parts[0], then Operations from the left. Flat, so that long sums do not nest.
    Operation,   ///< Operator Parts[0], within a Chain
    Conditional, ///< Parts[0] if Parts[1] else Parts[2]
    Comprehension, ///< [Parts[0] for Parts[1] in Parts[2] if Parts[3]]; the last is optional
    Call,          ///< Parts[0](Parts[1...])
    Keyword,       ///< Text = Parts[0], within a Call
    Spread,        ///< *Parts[0], within a Call or a List
    Subscript,     ///< Parts[0][Parts[1...]]
    Range,         ///< Parts[0]:Parts[1]:Parts[2], within a Subscript
    Attribute,     ///< Parts[0].Text
  } K = Literal;
  Location Loc = {};
  llvm::StringRef Text = {};
  std::vector<Term> Parts = {};
  Value Content = {};
  const BinaryOperator *Operator = nullptr;
};

struct Statement {
  enum Kind : uint8_t {
    Evaluate, ///< Source
    Assign,   ///< Target = Source, or Target Operator= Source
    If,       ///< if Source Body else Otherwise
    For,      ///< for Target in Source Body
    Loop,     ///< loop Target in Source while Condition Body, where Source calls range
    Return,   ///< return Source
  } K = Evaluate;
  Location Loc = {};
  Term Target = {}, Source = {};
  const BinaryOperator *Operator = nullptr;
  std::vector<Statement> Body = {}, Otherwise = {};
  std::optional<Term> Condition = {};
};

/// `f32[N, 4]`, `f32` or `size`.
struct TypeSyntax {
  Term Element;
  std::optional<std::vector<Term>> Sizes = {};

  bool isSize() const { return Element.Text == "size" && !Sizes; }
};

/// A name that is being declared: a parameter, a result, a constant or a variable.
struct Binding {
  llvm::StringRef Name;
  Location Loc;
  std::optional<TypeSyntax> Type = {};
  std::optional<Term> Initial = {}; ///< a parameter's default, or a constant's value
  bool TakesRest = false;           ///< *name
  bool IsVariable = false;
};

struct DTypeParameter {
  llvm::StringRef Name;
  Location Loc;
  llvm::SmallVector<DType, 4> Choices = {};
};

struct ExternDeclaration;

/// A `fn`, a `graph`, or a function of an `extern` file.
struct Function {
  llvm::StringRef Name;
  Location Loc;
  bool IsGraph = false;
  std::vector<DTypeParameter> DTypes = {};
  std::vector<Binding> Parameters = {}, Results = {};
  std::vector<Statement> Body = {};
  const Module *Home = nullptr;
  std::shared_ptr<const ExternDeclaration> Extern = {};
};

struct Import {
  std::string Path;
  Location Loc;
  llvm::StringRef Alias = {};
  bool IsExtern = false;
};

struct FileSyntax {
  std::vector<Import> Imports;
  std::vector<Binding> Constants; ///< and variables
  std::vector<Function> Functions;
};

/// The name without its backquotes, as files, the stub and the command line know it.
inline llvm::StringRef unquoted(llvm::StringRef Name) { return Name.trim('`'); }

/// Stops at the first error, since what follows one cannot be trusted.
llvm::Expected<FileSyntax> parse(const SourceFile &File);

} // namespace clinker::frontend
