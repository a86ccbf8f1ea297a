// Parses expressions, with Python's operators and precedence. After the first error every token is
// the end of the file, so the parser unwinds with no checks of its own.
#pragma once

#include "compiler/frontend/Lexer.h"
#include "compiler/frontend/Syntax.h"

namespace clinker::frontend {

const BinaryOperator *binaryOperator(llvm::StringRef Spelling);

class TermParser {
protected:
  explicit TermParser(std::vector<Token> Tokens) : Tokens(std::move(Tokens)) {}

  const Token &peek(size_t Ahead = 0) const;
  const Token &take();
  bool at(llvm::StringRef Text) const { return peek().Text == Text; }
  bool accept(llvm::StringRef Text);
  void expect(llvm::StringRef Text);
  const Token &word(llvm::StringRef What);
  void fail(Location Loc, std::string Message);
  void expected(llvm::StringRef What);
  /// Calls `Item` for each of a list's items, up to and with its closing bracket.
  void commaList(llvm::StringRef Closer, llvm::function_ref<void()> Item);
  /// Goes one level deeper; the caller restores Depth.
  void descend();

  Term expression();
  /// `a` or `a, b`
  Term expressions();
  /// The names after `for`, and the `in` that ends them.
  Term loopTarget();

  std::optional<Diagnostic::Remark> Failure;
  unsigned Depth = 0;

private:
  Term binary(Precedence Least);
  const BinaryOperator *nextOperator() const;
  Term prefixed(Precedence Least);
  Term postfixed();
  Term primary();
  Term bracketed(Location Loc);
  Term parenthesized(Location Loc);
  Term item();
  Term argument();
  Term subscript();
  Term pattern();

  std::vector<Token> Tokens;
  size_t Position = 0;
};

} // namespace clinker::frontend
