// Source locations, and the errors that point at them. A user's mistake is a Diagnostic; a fault
// of the compiler is an assertion.
#pragma once

#include "llvm/Support/Error.h"

#include <string>
#include <vector>

namespace clinker {

struct SourceFile {
  std::string Path;
  std::string Text; ///< empty where only the path is known

  /// Keeps a file for the life of the process, so that locations can point at it.
  static const SourceFile *create(std::string Path, std::string Text);
  /// The text of a line, counted from 1, without its end.
  llvm::StringRef line(unsigned Number) const;

private:
  std::vector<size_t> LineStarts;
};

struct Location {
  const SourceFile *File = nullptr;
  unsigned Line = 0;   ///< from 1
  unsigned Column = 0; ///< from 1, in bytes

  explicit operator bool() const { return File != nullptr; }
  bool operator==(const Location &) const = default;
  /// "file:line:column"
  std::string str() const;
  /// Likewise without the folder, for output that must not depend on where it was built.
  std::string brief() const;
};

/// Logs as "file:line:column: error: message", the line and a caret, then its notes likewise.
class Diagnostic : public llvm::ErrorInfo<Diagnostic> {
public:
  struct Remark {
    Location Loc;
    std::string Message;
  };

  Diagnostic(Location Loc, std::string Message) : Main{Loc, std::move(Message)} {}
  void log(llvm::raw_ostream &OS) const override;
  std::error_code convertToErrorCode() const override { return llvm::inconvertibleErrorCode(); }

  static char ID;
  Remark Main;
  std::vector<Remark> Notes;
};

inline llvm::Error errorAt(Location Loc, std::string Message) {
  return llvm::make_error<Diagnostic>(Loc, std::move(Message));
}

} // namespace clinker

/// Returns the error of an llvm::Error expression, if it has one.
#define CLINKER_CHECK(Expression)                                                                  \
  do {                                                                                             \
    if (llvm::Error Failure = (Expression))                                                        \
      return Failure;                                                                              \
  } while (false)

/// Gives `Target` the value of an llvm::Expected expression, or returns its error.
#define CLINKER_TRY(Target, Expression) CLINKER_TRY_AT(__LINE__, Target, Expression)
#define CLINKER_TRY_AT(Line, Target, Expression) CLINKER_TRY_NAMED(Line, Target, Expression)
#define CLINKER_TRY_NAMED(Line, Target, Expression)                                                \
  auto Tried##Line = (Expression);                                                                 \
  if (!Tried##Line)                                                                                \
    return Tried##Line.takeError();                                                                \
  Target = std::move(*Tried##Line)
