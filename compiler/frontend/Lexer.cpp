#include "compiler/frontend/Lexer.h"

#include "compiler/support/Words.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"

#include <charconv>

namespace clinker::frontend {
namespace {

/// Longer ones come before those that they begin with.
constexpr std::array<llvm::StringLiteral, 47> Symbols{
    "(",   ")",   ",",   "[",  "]",  "{",  "}",  ":",  ";",  "...", ".",  "**=",
    "//=", "<<=", ">>=", "**", "//", "<<", ">>", "<=", ">=", "==",  "!=", "->",
    "+=",  "-=",  "*=",  "/=", "%=", "@=", "&=", "|=", "^=", "&&",  "||", "+",
    "-",   "*",   "/",   "%",  "@",  "&",  "|",  "^",  "~",  "<",   ">"};

class Lexer {
public:
  explicit Lexer(const SourceFile &File) : File(File), Rest(File.Text), LineStart(Rest.data()) {}

  llvm::Expected<std::vector<Token>> run() {
    while (!(Rest = Rest.ltrim(" \t\r\f")).empty())
      CLINKER_CHECK(next());
    if (!Open.empty())
      return errorAt(Open.back().Loc, fillIn("this '{}' is never closed", {Open.back().Text}));
    add(Token::End, 0);
    return std::move(Tokens);
  }

private:
  Location here() const {
    return {&File, Line, static_cast<unsigned>(Rest.data() - LineStart + 1)};
  }

  void add(Token::Kind K, size_t Length, Value Content = {}) {
    Tokens.push_back({K, Rest.take_front(Length), here(), std::move(Content)});
    Rest = Rest.drop_front(Length);
  }

  llvm::Error next() {
    char First = Rest.front();
    if (llvm::isDigit(First) || (First == '.' && Rest.size() > 1 && llvm::isDigit(Rest[1])))
      return number();
    if (First == '"' || First == '\'')
      return string();
    if (First == '`')
      return quotedName();
    if (First == '#')
      Rest = Rest.substr(Rest.find('\n'));
    else if (First == '\n')
      newline();
    else if (isWordCharacter(First))
      add(Token::Word, Rest.take_while(isWordCharacter).size());
    else
      return symbol();
    return llvm::Error::success();
  }

  void newline() {
    add(Token::Newline, 1);
    if (!Open.empty() && Open.back().Text != "{")
      Tokens.pop_back();
    ++Line;
    LineStart = Rest.data();
  }

  llvm::Error number() {
    bool HasRadix = Rest.size() > 1 && Rest[0] == '0' && llvm::StringRef("xXbBo").contains(Rest[1]);
    auto IsExponentSign = [&](size_t I) {
      return !HasRadix && (Rest[I] == '+' || Rest[I] == '-') && llvm::toLower(Rest[I - 1]) == 'e';
    };
    size_t Length = 1;
    while (Length < Rest.size() &&
           (isWordCharacter(Rest[Length]) || Rest[Length] == '.' || IsExponentSign(Length)))
      ++Length;
    std::string Digits = Rest.take_front(Length).str();
    std::erase(Digits, '_');
    const char *End = Digits.data() + Digits.size();
    if (HasRadix || llvm::all_of(Digits, llvm::isDigit)) {
      uint64_t Whole = 0;
      if (llvm::StringRef(Digits).getAsInteger(HasRadix ? 0 : 10, Whole))
        return errorAt(here(), fillIn("'{}' is not an integer of up to 64 bits", {Digits}));
      add(Token::Literal, Length, Integer(Whole));
      return llvm::Error::success();
    }
    double Real = 0;
    auto [Stop, Problem] = std::from_chars(Digits.data(), End, Real);
    if (Stop != End || Problem != std::errc())
      return errorAt(
          here(), fillIn(Stop != End ? "'{}' is not a number" : "'{}' is outside the range of f64",
                         {Digits}));
    add(Token::Literal, Length, Real);
    return llvm::Error::success();
  }

  llvm::Error string() {
    constexpr llvm::StringLiteral Escapes = "\\\"'nt", Meanings = "\\\"'\n\t";
    std::string Text;
    for (size_t I = 1; I < Rest.size() && Rest[I] != '\n'; ++I) {
      if (Rest[I] == Rest.front()) {
        add(Token::Literal, I + 1, Text);
        return llvm::Error::success();
      }
      if (Rest[I] != '\\') {
        Text += Rest[I];
        continue;
      }
      size_t Escape = ++I < Rest.size() ? Escapes.find(Rest[I]) : llvm::StringRef::npos;
      if (Escape == llvm::StringRef::npos)
        return errorAt(here(), "this string has an unknown escape; write a backslash as \\\\");
      Text += Meanings[Escape];
    }
    return errorAt(here(), "this string is not closed on its line");
  }

  /// The backquotes stay in the name, so that it never meets a keyword or a plain name.
  llvm::Error quotedName() {
    size_t End = Rest.find_first_of("`\n", 1);
    if (End == llvm::StringRef::npos || End == 1 || Rest[End] != '`')
      return errorAt(here(), "a backquote needs a name, and another backquote on its line");
    add(Token::Word, End + 1);
    return llvm::Error::success();
  }

  llvm::Error symbol() {
    const auto *Found = llvm::find_if(Symbols, [&](auto S) { return Rest.starts_with(S); });
    if (Found == Symbols.end() && Rest.front() != '=')
      return errorAt(here(), strayCharacter());
    add(Token::Symbol, Found == Symbols.end() ? 1 : Found->size());
    return matchBracket(Tokens.back());
  }

  std::string strayCharacter() const {
    if (Rest.front() == '!')
      return "there is no operator '!'; write 'not', or '~' for a tensor";
    if (llvm::isPrint(Rest.front()))
      return fillIn("unexpected character '{}'", {Rest.take_front()});
    const auto *Bytes = Rest.bytes_begin();
    llvm::UTF32 Code = 0;
    if (llvm::convertUTF8Sequence(&Bytes, Rest.bytes_end(), &Code, llvm::strictConversion) !=
        llvm::conversionOK)
      return "this is not UTF-8 text; save the file as UTF-8";
    return fillIn("unexpected character U+{}; outside comments and strings only ASCII is allowed",
                  {llvm::utohexstr(Code, /*LowerCase=*/false, /*Width=*/4)});
  }

  llvm::Error matchBracket(const Token &T) {
    constexpr llvm::StringLiteral Openers = "([{", Closers = ")]}";
    if (Openers.contains(T.Text))
      Open.push_back(T);
    if (!Closers.contains(T.Text))
      return llvm::Error::success();
    if (Open.empty())
      return errorAt(T.Loc, fillIn("this '{}' closes nothing", {T.Text}));
    Token Opener = Open.pop_back_val();
    if (Openers.find(Opener.Text) != Closers.find(T.Text))
      return errorAt(Opener.Loc, fillIn("this '{}' is not closed before the '{}' on line {}",
                                        {Opener.Text, T.Text, T.Loc.Line}));
    return llvm::Error::success();
  }

  const SourceFile &File;
  llvm::StringRef Rest;
  const char *LineStart;
  unsigned Line = 1;
  std::vector<Token> Tokens;
  llvm::SmallVector<Token, 8> Open;
};

} // namespace

llvm::Expected<std::vector<Token>> tokenize(const SourceFile &File) { return Lexer(File).run(); }

} // namespace clinker::frontend
