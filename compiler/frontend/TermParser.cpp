#include "compiler/frontend/TermParser.h"

#include "compiler/frontend/Limits.h"

#include "llvm/Support/SaveAndRestore.h"

namespace clinker::frontend {

using enum Precedence;
static constexpr std::array<BinaryOperator, 23> Operators{{
    {"or", Or, Fn::Or},
    {"and", And, Fn::And},
    {"in", Comparison},
    {"not in", Comparison},
    {"==", Comparison, Fn::Eq},
    {"!=", Comparison, Fn::Ne},
    {"<", Comparison, Fn::Lt},
    {"<=", Comparison, Fn::Le},
    {">", Comparison, Fn::Lt, true},
    {">=", Comparison, Fn::Le, true},
    {"|", BitOr, Fn::Or},
    {"^", BitXor, Fn::Xor},
    {"&", BitAnd, Fn::And},
    {"<<", Shift, Fn::Shl},
    {">>", Shift, Fn::Shr},
    {"+", Sum, Fn::Add},
    {"-", Sum, Fn::Sub},
    {"*", Product, Fn::Mul},
    {"/", Product, Fn::Div},
    {"//", Product, Fn::FloorDiv},
    {"%", Product, Fn::Mod},
    {"@", Product, {}, false, "matmul"},
    {"**", Power, {}, false, "pow"},
}};

const BinaryOperator *binaryOperator(llvm::StringRef Spelling) {
  for (const BinaryOperator &Operator : Operators)
    if (Operator.Spelling == Spelling)
      return &Operator;
  return nullptr;
}

/// A term whose first part is `First`, which a braced list would copy.
static Term around(Term First, Term::Kind K, Location Loc, llvm::StringRef Text = {}) {
  Term Outer{K, Loc, Text};
  Outer.Parts.push_back(std::move(First));
  return Outer;
}

const Token &TermParser::peek(size_t Ahead) const {
  return Failure || Position + Ahead >= Tokens.size() ? Tokens.back() : Tokens[Position + Ahead];
}

const Token &TermParser::take() {
  const Token &Taken = peek();
  ++Position;
  return Taken;
}

bool TermParser::accept(llvm::StringRef Text) {
  bool Found = at(Text);
  Position += Found ? 1 : 0;
  return Found;
}

void TermParser::expect(llvm::StringRef Text) {
  if (!accept(Text))
    expected("'" + Text.str() + "'");
}

const Token &TermParser::word(llvm::StringRef What) {
  if (peek().K != Token::Word)
    expected(What);
  return take();
}

void TermParser::fail(Location Loc, std::string Message) {
  if (!Failure)
    Failure = {Loc, std::move(Message)};
}

void TermParser::expected(llvm::StringRef What) {
  const Token &T = peek();
  std::string Found = "'" + T.Text.str() + "'";
  if (T.K == Token::Newline || T.K == Token::End)
    Found = T.K == Token::End ? "the end of the file" : "the end of the line";
  if (at("&&") || at("||"))
    Found += "; write 'and' or 'or', or '&' or '|' for tensors";
  else if (at("is"))
    Found += "; compare with '=='";
  else if (at("//"))
    Found += "; a comment starts with '#'";
  fail(T.Loc, fillIn("expected {}, found {}", {What, Found}));
}

void TermParser::commaList(llvm::StringRef Closer, llvm::function_ref<void()> Item) {
  while (!Failure && !accept(Closer)) {
    Item();
    if (!at(Closer) && !accept(","))
      expected("',' or '" + Closer.str() + "'");
  }
}

void TermParser::descend() {
  if (++Depth > limits::Nesting)
    fail(peek().Loc,
         fillIn("this is nested more than {} deep; give its parts names", {limits::Nesting}));
}

Term TermParser::expression() {
  llvm::SaveAndRestore Level(Depth);
  descend();
  Term Result = binary(Or);
  if (!at("if"))
    return Result;
  Result = around(std::move(Result), Term::Conditional, take().Loc);
  Result.Parts.push_back(binary(Or));
  expect("else");
  Result.Parts.push_back(expression());
  return Result;
}

Term TermParser::expressions() {
  Location Start = peek().Loc;
  Term Result = expression();
  if (at(","))
    Result = around(std::move(Result), Term::List, Start);
  while (accept(","))
    Result.Parts.push_back(expression());
  return Result;
}

const BinaryOperator *TermParser::nextOperator() const {
  return binaryOperator(at("not") && peek(1).Text == "in" ? "not in" : peek().Text);
}

Term TermParser::binary(Precedence Least) {
  llvm::SaveAndRestore Level(Depth);
  Location Start = peek().Loc;
  Term Result = around(prefixed(Least), Term::Chain, Start);
  for (const BinaryOperator *Next = nullptr; (Next = nextOperator()) && Next->Level >= Least;) {
    Location Loc = take().Loc;
    if (Next->Spelling == "not in")
      take();
    if (Next->Level == Comparison && Result.Parts.size() > 1 &&
        Result.Parts.back().Operator->Level == Comparison)
      fail(Loc, "comparisons do not chain; write (a < b) & (b < c), with the parentheses");
    if (Next->Level == Power)
      descend();
    auto Tighter = static_cast<Precedence>(static_cast<int>(Next->Level) + 1);
    Term Right = binary(Next->Level == Power ? Sign : Tighter);
    Result.Parts.push_back(around(std::move(Right), Term::Operation, Loc));
    Result.Parts.back().Operator = Next;
  }
  return Result.Parts.size() == 1 ? std::move(Result.Parts[0]) : std::move(Result);
}

Term TermParser::prefixed(Precedence Least) {
  bool IsNot = at("not") && Least <= Not;
  if (!IsNot && !at("-") && !at("+") && !at("~"))
    return postfixed();
  llvm::SaveAndRestore Level(Depth);
  descend();
  const Token &Operator = take();
  return around(binary(IsNot ? Not : Sign), Term::Unary, Operator.Loc, Operator.Text);
}

Term TermParser::postfixed() {
  llvm::SaveAndRestore Level(Depth);
  Term Result = primary();
  for (bool First = true; at("(") || at("[") || at("."); First = false) {
    if (!First)
      descend();
    const Token &Opener = take();
    if (Opener.Text == ".") {
      const Token &Name = word("a name after '.'");
      Result = around(std::move(Result), Term::Attribute, Name.Loc, Name.Text);
    } else if (Opener.Text == "(") {
      Location Loc = Result.Loc;
      Result = around(std::move(Result), Term::Call, Loc);
      commaList(")", [&] { Result.Parts.push_back(argument()); });
    } else {
      Result = around(std::move(Result), Term::Subscript, Opener.Loc);
      commaList("]", [&] { Result.Parts.push_back(subscript()); });
    }
  }
  return Result;
}

Term TermParser::primary() {
  const Token &First = peek();
  if (First.K == Token::Word)
    return {Term::Name, First.Loc, take().Text};
  if (First.K == Token::Literal)
    return {.Loc = First.Loc, .Content = take().Content};
  if (accept("..."))
    return {.Loc = First.Loc, .Content = Ellipsis()};
  if (accept("["))
    return bracketed(First.Loc);
  if (accept("("))
    return parenthesized(First.Loc);
  expected("a value");
  return {};
}

Term TermParser::bracketed(Location Loc) {
  Term Result{Term::List, Loc};
  commaList("]", [&] {
    Result.Parts.push_back(item());
    if (Result.Parts.size() > 1 || Result.Parts[0].K == Term::Spread || !accept("for"))
      return;
    Result.K = Term::Comprehension;
    Result.Parts.push_back(loopTarget());
    Result.Parts.push_back(binary(Or));
    if (accept("if"))
      Result.Parts.push_back(binary(Or));
    if (!at("]"))
      expected("']'");
  });
  return Result;
}

Term TermParser::parenthesized(Location Loc) {
  Term Result{Term::List, Loc};
  bool IsTuple = at(")");
  commaList(")", [&] {
    Result.Parts.push_back(item());
    IsTuple |= at(",") || Result.Parts.back().K == Term::Spread;
  });
  return IsTuple || Failure ? std::move(Result) : std::move(Result.Parts[0]);
}

Term TermParser::item() {
  Location Loc = peek().Loc;
  return accept("*") ? around(expression(), Term::Spread, Loc) : expression();
}

Term TermParser::argument() {
  if (peek().K != Token::Word || peek(1).Text != "=")
    return item();
  const Token &Name = take();
  take();
  return around(expression(), Term::Keyword, Name.Loc, Name.Text);
}

Term TermParser::subscript() {
  Location Start = peek().Loc;
  auto Bound = [&] { return at(":") || at(",") || at("]") ? Term{.Loc = Start} : expression(); };
  Term Result = at(":") ? Bound() : item();
  if (Result.K == Term::Spread || !accept(":"))
    return Result;
  Result = around(std::move(Result), Term::Range, Start);
  Result.Parts.push_back(Bound());
  Result.Parts.push_back(accept(":") ? Bound() : Term{.Loc = Start});
  return Result;
}

Term TermParser::pattern() {
  llvm::SaveAndRestore Level(Depth);
  descend();
  Term Result{Term::List, peek().Loc};
  if (!accept("("))
    return {Term::Name, Result.Loc, word("a name").Text};
  commaList(")", [&] { Result.Parts.push_back(pattern()); });
  return Result;
}

Term TermParser::loopTarget() {
  Location Start = peek().Loc;
  Term Result = pattern();
  if (at(","))
    Result = around(std::move(Result), Term::List, Start);
  while (accept(","))
    Result.Parts.push_back(pattern());
  expect("in");
  return Result;
}

} // namespace clinker::frontend
