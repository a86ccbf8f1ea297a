#include "compiler/ir/ParserTokens.h"

#include "compiler/ir/Polynomial.h"
#include "compiler/support/Words.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"

#include <charconv>

namespace clinker {

/// Of parentheses and bodies together: far above what the compiler prints, and safe for the stack.
static constexpr unsigned DeepestNesting = 200;

TokenReader::TokenReader(const SourceFile &File)
    : File(File), Rest(File.Text), LineStart(Rest.data()) {
  Rest.consume_front("\xEF\xBB\xBF");
  take(0);
}

llvm::StringRef TokenReader::take(size_t Length) {
  llvm::StringRef Token = Rest.take_front(Length);
  Rest = Rest.drop_front(Token.size());
  while (true) {
    Rest = Rest.ltrim(" \t\r");
    if (Rest.starts_with("#"))
      Rest = Rest.substr(Rest.find('\n'));
    if (!Rest.consume_front("\n"))
      return Token;
    LineStart = Rest.data();
    ++Line;
  }
}

Location TokenReader::here() const {
  return {&File, Line, static_cast<unsigned>(Rest.data() - LineStart + 1)};
}

void TokenReader::fail(Location Loc, std::string Message) {
  if (!Failure)
    Failure = {Loc, std::move(Message)};
  Rest = Rest.take_front(0);
}

llvm::Error TokenReader::takeError() {
  return Failure ? errorAt(Failure->Loc, Failure->Message) : llvm::Error::success();
}

bool TokenReader::peek(llvm::StringRef Token) const {
  return isWordCharacter(Token.front()) ? Rest.take_while(isWordCharacter) == Token
                                        : Rest.starts_with(Token);
}

bool TokenReader::accept(llvm::StringRef Token) {
  return peek(Token) && !take(Token.size()).empty();
}

void TokenReader::expect(llvm::StringRef Token) {
  if (!accept(Token))
    expected("'" + Token.str() + "'");
}

llvm::StringRef TokenReader::word() { return take(Rest.take_while(isWordCharacter).size()); }

std::string TokenReader::string() {
  Location Start = here();
  size_t End = Rest.find_first_of("\"\n", 1);
  if (!peek("\"") || !Rest.substr(End).starts_with("\"")) {
    expected("a string that ends on its line");
    return "";
  }
  std::string Text;
  for (llvm::StringRef Raw = take(End + 1).drop_front().drop_back(); !Raw.empty();) {
    uint8_t Byte = Raw.front();
    Raw = Raw.drop_front();
    if (Byte == '\\' && !Raw.consume_front("\\")) {
      if (Raw.size() < 2 || !llvm::tryGetHexFromNibbles(Raw[0], Raw[1], Byte))
        fail(Start, "a backslash takes another, or two hexadecimal digits");
      Raw = Raw.substr(2);
    }
    Text.push_back(static_cast<char>(Byte));
  }
  return Text;
}

std::string TokenReader::name() {
  if (peek("\""))
    return string();
  llvm::StringRef Word = word();
  if (Word.empty())
    expected("a name");
  return Word.str();
}

int64_t TokenReader::integer() {
  Location Start = here();
  int64_t Value = 0;
  if (word().getAsInteger(10, Value))
    fail(Start, "expected a whole number of at most 63 bits");
  return Value;
}

unsigned TokenReader::smallInteger() {
  Location Start = here();
  int64_t Value = integer();
  if (!llvm::isUInt<32>(Value))
    fail(Start, "this number is too large");
  return static_cast<unsigned>(Value);
}

template <typename T> static std::optional<T> readNumber(llvm::StringRef Text) {
  T Value{};
  auto [End, Problem] = std::from_chars(Text.begin(), Text.end(), Value);
  return Problem == std::errc() && End == Text.end() ? std::optional(Value) : std::nullopt;
}

static std::optional<Scalar> readScalar(llvm::StringRef Text, DType Type) {
  if (uint64_t Bits = 0; Text.consume_front("0x")) {
    if (Text.getAsInteger(16, Bits) || !llvm::isUIntN(8 * size_of(Type), Bits))
      return std::nullopt;
    return Scalar::load(Type, reinterpret_cast<const std::byte *>(&Bits));
  }
  if (Type == DType::boolean && (Text == "true" || Text == "false"))
    return Scalar::fromInteger(Type, Text == "true");
  if (is_float(Type)) {
    std::optional<double> Value = readNumber<double>(Text);
    if (Type != DType::f64)
      Value = readNumber<float>(Text);
    return Value ? std::optional(Scalar::fromFloat(Type, *Value)) : std::nullopt;
  }
  std::optional<int64_t> Value = readNumber<int64_t>(Text);
  if (is_unsigned(Type))
    Value = readNumber<uint64_t>(Text);
  if (!Value || Scalar::fromInteger(Type, *Value).integer() != *Value)
    return std::nullopt;
  return Scalar::fromInteger(Type, *Value);
}

Scalar TokenReader::scalar(DType Type) {
  Location Start = here();
  auto InNumber = [](char C) { return llvm::isAlnum(C) || C == '+' || C == '-' || C == '.'; };
  std::optional<Scalar> Value = readScalar(take(Rest.take_while(InNumber).size()), Type);
  if (!Value)
    fail(Start, "expected a value that fits " + std::string(name_of(Type)));
  return Value.value_or(Scalar());
}

void TokenReader::list(llvm::StringRef Open, llvm::StringRef Close,
                       llvm::function_ref<void()> Item) {
  expect(Open);
  if (accept(Close))
    return;
  Item();
  while (accept(","))
    Item();
  expect(Close);
}

void TokenReader::nested(llvm::function_ref<void()> Inner) {
  if (Depth == DeepestNesting) {
    fail(here(), "this is nested more than " + std::to_string(DeepestNesting) + " deep");
    return;
  }
  ++Depth;
  Inner();
  --Depth;
}

Expr TokenReader::expression(llvm::ArrayRef<std::pair<std::string, Expr>> Variables) {
  Location Start = here();
  Scope = Variables;
  Expr Value = sum();
  if (Value.overflowed())
    fail(Start, "this expression overflows 64 bits");
  return Value;
}

Expr TokenReader::sum() {
  Expr Value = term();
  while (peek("+") || peek("-")) {
    bool Adds = take(1) == "+";
    Value = Adds ? Value + term() : Value - term();
  }
  return Value;
}

Expr TokenReader::term() {
  Expr Value = factor();
  while (true) {
    if (accept("*"))
      Value = Value * factor();
    else if (accept("//"))
      Value = floorDiv(Value, factor());
    else
      return Value;
  }
}

Expr TokenReader::factor() {
  if (peek("\""))
    return Expr::symbol(string());
  if (!atEnd() && llvm::isDigit(Rest.front()))
    return integer();
  Expr Value;
  if (accept("-")) {
    nested([&] { Value = -factor(); });
    return Value;
  }
  if (accept("(")) {
    nested([&] { Value = sum(); });
    expect(")");
    return Value;
  }
  llvm::StringRef Name = word();
  if (Name.empty())
    expected("an expression");
  if ((Name == "max" || Name == "min") && peek("("))
    return call(Name);
  for (const auto &[Known, Variable] : Scope)
    if (Known == Name)
      return Variable;
  return Expr::symbol(Name);
}

Expr TokenReader::call(llvm::StringRef Function) {
  Expr First, Second;
  nested([&] {
    expect("(");
    First = sum();
    expect(",");
    Second = sum();
    expect(")");
  });
  if (Function == "min")
    return min(First, Second);
  // Which way round max() writes an atom depends on the age of the symbols, so one that was printed
  // must be taken as it stands.
  if (Second == 0 && !knownNonNegative(First) && !knownNonNegative(-First))
    return internAtom(Atom::Positive, "", First, 0);
  return max(First, Second);
}

} // namespace clinker
