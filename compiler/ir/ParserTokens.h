// The lower half of the IR's parser: words, strings, numbers and size expressions.
//
// The first error is kept, and from then on the text is at its end. So a caller needs no check
// after each step, and every loop over the text stops.
#pragma once

#include "compiler/ir/Expr.h"
#include "compiler/ir/Scalar.h"
#include "compiler/support/Diagnostic.h"

namespace clinker {

class TokenReader {
public:
  explicit TokenReader(const SourceFile &File);

  bool atEnd() const { return Rest.empty(); }
  Location here() const;
  void fail(Location Loc, std::string Message);
  /// Fails here, saying what should have come.
  void expected(llvm::StringRef What) { fail(here(), "expected " + What.str()); }
  llvm::Error takeError();

  /// These take a punctuation mark or a whole word.
  bool peek(llvm::StringRef Token) const;
  bool accept(llvm::StringRef Token);
  void expect(llvm::StringRef Token);

  /// Letters, digits and underscores; empty where there are none.
  llvm::StringRef word();
  std::string string();
  /// A word or a string.
  std::string name();
  int64_t integer();
  unsigned smallInteger();
  Scalar scalar(DType Type);
  /// A word is the variable of that name among `Variables`, and otherwise a size.
  Expr expression(llvm::ArrayRef<std::pair<std::string, Expr>> Variables = {});

  /// Calls `Item` for each entry of a list with commas between `Open` and `Close`.
  void list(llvm::StringRef Open, llvm::StringRef Close, llvm::function_ref<void()> Item);
  /// Calls `Inner` one level down, unless that is too deep for the stack.
  void nested(llvm::function_ref<void()> Inner);

private:
  llvm::StringRef take(size_t Length);
  Expr sum();
  Expr term();
  Expr factor();
  Expr call(llvm::StringRef Function);

  const SourceFile &File;
  llvm::StringRef Rest; ///< starts at a token
  const char *LineStart;
  unsigned Line = 1;
  unsigned Depth = 0;
  llvm::ArrayRef<std::pair<std::string, Expr>> Scope;
  std::optional<Diagnostic::Remark> Failure;
};

} // namespace clinker
