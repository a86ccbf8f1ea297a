#include "compiler/codegen/Statement.h"

#include "compiler/support/CommentText.h"

#include "llvm/ADT/StringExtras.h"

namespace clinker {

static constexpr size_t Columns = 100;

/// Writes a line, broken after commas where it is too long. String literals are left whole.
static void printLine(std::string &Out, size_t Indent, llvm::StringRef Text) {
  for (size_t Margin = Indent;; Margin = Indent + 4) {
    size_t Room = Columns - std::min(Margin, Columns / 2);
    size_t Break = Text.size() <= Room ? llvm::StringRef::npos : Text.take_front(Room).rfind(", ");
    if (Break != llvm::StringRef::npos && Text.take_front(Break).count('"') % 2)
      Break = llvm::StringRef::npos;
    Out.append(Margin, ' ');
    Out += Text.take_front(Break == llvm::StringRef::npos ? Break : Break + 1);
    Out += '\n';
    if (Break == llvm::StringRef::npos)
      return;
    Text = Text.drop_front(Break + 2);
  }
}

static void print(std::string &Out, const Statement &S, size_t Indent) {
  if (S.K == Statement::Comment) {
    Out.append(Indent, ' ');
    Out += "// " + S.Text + "\n";
    return;
  }
  if (S.K == Statement::Simple) {
    printLine(Out, Indent, S.Text);
    return;
  }
  if (S.K == Statement::Else)
    Out.replace(Out.size() - 1, 1, " else {\n");
  else
    printLine(Out, Indent, S.Text.empty() ? "{" : S.Text + " {");
  for (const Statement &Inner : S.Body)
    print(Out, Inner, Indent + 2);
  printLine(Out, Indent, "}");
}

std::string print(const Statement &S) {
  std::string Out;
  print(Out, S, 0);
  return Out;
}

std::string shortComment(llvm::StringRef Text) {
  return commentText(Text.take_front(2 * Columns).trim());
}

std::string identifierText(llvm::StringRef Text) {
  std::string Safe;
  for (char C : Text.drop_until(llvm::isAlpha).take_front(Columns / 3))
    Safe += llvm::isAlnum(C) ? C : '_';
  return Safe;
}

} // namespace clinker
