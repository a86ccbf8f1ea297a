// Parses declarations and statements.

#include "compiler/frontend/TermParser.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/SaveAndRestore.h"

namespace clinker::frontend {
namespace {

class Parser : TermParser {
public:
  explicit Parser(std::vector<Token> Tokens) : TermParser(std::move(Tokens)) {}

  llvm::Expected<FileSyntax> file() {
    FileSyntax Result;
    while (skipSeparators(), peek().K != Token::End)
      declaration(Result);
    if (Failure)
      return errorAt(Failure->Loc, Failure->Message);
    return Result;
  }

private:
  void skipSeparators() {
    while (accept("\n") || accept(";")) {}
  }
  /// Takes the word or symbol if it is next, on this line or a later one.
  bool acceptOnAnyLine(llvm::StringRef Text) {
    size_t Ahead = 0;
    while (peek(Ahead).K == Token::Newline)
      ++Ahead;
    if (peek(Ahead).Text != Text)
      return false;
    skipSeparators();
    return accept(Text);
  }
  bool atEnd() const { return at("\n") || at(";") || at("}") || peek().K == Token::End; }
  void endStatement() {
    if (!atEnd())
      expected("the end of the statement");
  }

  void declaration(FileSyntax &File) {
    if (at("fn") || at("graph"))
      return File.Functions.push_back(function());
    if (at("import") || at("extern"))
      File.Imports.push_back(importedFile());
    else if (at("const") || at("var"))
      File.Constants.push_back(constant());
    else
      expected("'graph', 'fn', 'const', 'var', 'import' or 'extern'");
    endStatement();
  }

  Import importedFile() {
    bool IsExtern = take().Text == "extern";
    if (!peek().Content.is<std::string>())
      expected("a file's name in quotes");
    const Token &Path = take();
    return {Path.Content.str(), Path.Loc, accept("as") ? word("a name").Text : "", IsExtern};
  }

  Binding constant() {
    bool IsVariable = take().Text == "var";
    Binding Result = binding();
    Result.IsVariable = IsVariable;
    expect("=");
    Result.Initial = expressions();
    return Result;
  }

  Binding binding() {
    const Token &Name = word("a name");
    Binding Result{Name.Text, Name.Loc};
    if (accept(":"))
      Result.Type = type();
    return Result;
  }

  TypeSyntax type() {
    const Token &Name = word("a type, such as f32[N, 4]");
    TypeSyntax Result{{Term::Name, Name.Loc, Name.Text}};
    if (accept("[")) {
      std::vector<Term> &Sizes = Result.Sizes.emplace();
      commaList("]", [&] { Sizes.push_back(expression()); });
    }
    return Result;
  }

  DTypeParameter dtypeParameter() {
    const Token &Name = word("the name of a dtype parameter");
    DTypeParameter Result{Name.Text, Name.Loc};
    expect(":");
    do {
      std::optional<DType> Choice = dtype_named(peek().Text);
      if (!Choice)
        expected("a dtype");
      else if (!llvm::is_contained(Result.Choices, *Choice))
        Result.Choices.push_back(*Choice);
      take();
    } while (accept("|"));
    return Result;
  }

  Binding parameter(bool OfGraph) {
    bool TakesRest = !OfGraph && accept("*");
    Binding Result = binding();
    Result.TakesRest = TakesRest;
    if (OfGraph && !Result.Type)
      fail(Result.Loc,
           fillIn("a graph's parameter needs a type, as in '{}: f32[N]'", {Result.Name}));
    if (OfGraph && at("="))
      fail(peek().Loc, "a graph's parameter has no default; those of a 'fn' may");
    if (!TakesRest && accept("="))
      Result.Initial = expression();
    return Result;
  }

  template <typename List> void refuseRepeats(const List &Declared, llvm::StringSet<> &Seen) {
    for (const auto &Item : Declared)
      if (!Seen.insert(unquoted(Item.Name)).second)
        fail(Item.Loc, fillIn("'{}' is declared twice", {Item.Name}));
  }

  Function function() {
    InGraph = take().Text == "graph";
    const Token &Name = word("a name");
    Function Result{Name.Text, Name.Loc, InGraph};
    if (accept("<"))
      commaList(">", [&] { Result.DTypes.push_back(dtypeParameter()); });
    expect("(");
    commaList(")", [&] { Result.Parameters.push_back(parameter(InGraph)); });
    if (InGraph)
      Result.Results = results();
    llvm::StringSet<> Parameters, Results;
    refuseRepeats(Result.DTypes, Parameters);
    refuseRepeats(Result.Parameters, Parameters);
    refuseRepeats(Result.Results, Results);
    Result.Body = block();
    return Result;
  }

  std::vector<Binding> results() {
    std::vector<Binding> Results;
    if (!acceptOnAnyLine("->"))
      expected("the graph's results, as in '-> (y)'");
    if (accept("("))
      commaList(")", [&] { Results.push_back(binding()); });
    else
      Results.push_back(binding());
    return Results;
  }

  std::vector<Statement> block() {
    llvm::SaveAndRestore Level(Depth);
    descend();
    if (!acceptOnAnyLine("{"))
      expected("'{'");
    std::vector<Statement> Body;
    while (skipSeparators(), !Failure && !accept("}"))
      Body.push_back(statement());
    return Body;
  }

  Statement statement() {
    Statement Result{.Loc = peek().Loc};
    bool IsAssigned = peek(1).Text == "=";
    if (!IsAssigned && accept("if")) {
      conditional(Result);
    } else if (!IsAssigned && accept("for")) {
      Result.K = Statement::For;
      Result.Target = loopTarget();
      Result.Source = expression();
      Result.Body = block();
    } else if (at("loop") && peek(1).K == Token::Word) {
      loop(Result);
    } else if (!IsAssigned && accept("return")) {
      if (InLoop)
        fail(Result.Loc,
             "a 'loop' cannot be left by 'return'; end it with 'while', and return after it");
      if (InGraph)
        fail(Result.Loc, "a graph has no 'return'; assign to the names after its '->'");
      Result.K = Statement::Return;
      Result.Source = atEnd() ? Term{.Loc = Result.Loc} : expressions();
      endStatement();
    } else {
      refuseOtherKeywords();
      assignment(Result);
    }
    return Result;
  }

  void refuseOtherKeywords() {
    if ((at("break") || at("continue")) && (peek(1).K == Token::Newline || peek(1).Text == "}"))
      fail(peek().Loc,
           fillIn(InLoop ? "there is no '{}'; end a 'loop' with 'while', or choose with where"
                         : "there is no '{}'; use 'if', or 'return' from a function",
                  {peek().Text}));
    if (peek(1).K != Token::Word && !peek(1).Content.is<std::string>())
      return;
    if (at("elif"))
      fail(peek().Loc, "write 'else if'");
    else if (at("while"))
      fail(peek().Loc,
           "there is no 'while' statement; write: loop i in range(MOST) while CONDITION { }");
    else if (at("const") || at("var") || at("fn") || at("graph") || at("import") || at("extern"))
      fail(peek().Loc, fillIn("'{}' belongs at the top level of the file", {peek().Text}));
  }

  void loop(Statement &Result) {
    take();
    Result.K = Statement::Loop;
    const Token &Counter = word("the name of a counter");
    Result.Target = {Term::Name, Counter.Loc, Counter.Text};
    expect("in");
    Location Start = peek().Loc;
    Result.Source = expression();
    llvm::ArrayRef<Term> Parts = Result.Source.Parts;
    auto IsPlain = [](const Term &T) { return T.K != Term::Keyword && T.K != Term::Spread; };
    if (Result.Source.K != Term::Call || Parts[0].K != Term::Name || Parts[0].Text != "range" ||
        Parts.size() < 2 || Parts.size() > 4 || !llvm::all_of(Parts, IsPlain))
      fail(Start, "a 'loop' runs over range(stop) or range(start, stop, step); 'for' takes a list");
    if (acceptOnAnyLine("while"))
      Result.Condition = expression();
    llvm::SaveAndRestore Inside(InLoop, true);
    Result.Body = block();
  }

  void conditional(Statement &Result) {
    Result.K = Statement::If;
    Result.Source = expression();
    Result.Body = block();
    if (!acceptOnAnyLine("else"))
      return;
    llvm::SaveAndRestore Level(Depth);
    descend();
    if (at("if"))
      Result.Otherwise.push_back(statement());
    else
      Result.Otherwise = block();
  }

  void assignment(Statement &Result) {
    Result.Source = expressions();
    if (peek().K == Token::Symbol && peek().Text.ends_with("=")) {
      Result.K = Statement::Assign;
      Result.Loc = peek().Loc;
      Result.Operator = binaryOperator(take().Text.drop_back());
      Result.Target = std::exchange(Result.Source, expressions());
      checkTarget(Result.Target, /*MayUnpack=*/Result.Operator == nullptr);
    }
    endStatement();
    if (Result.K == Statement::Evaluate && Result.Source.K != Term::Call)
      fail(Result.Loc, "this value is not used; assign it to a name, or to go on from the line "
                       "above put the whole expression in parentheses");
  }

  void checkTarget(const Term &Target, bool MayUnpack) {
    if (Target.K == Term::List && MayUnpack)
      for (const Term &Part : Target.Parts)
        checkTarget(Part, true);
    else if (Target.K == Term::Subscript)
      checkTarget(Target.Parts[0], false);
    else if (Target.K != Term::Name)
      fail(Target.Loc, "only a name, or an indexed name, can be assigned to");
  }

  bool InGraph = false, InLoop = false;
};

} // namespace

llvm::Expected<FileSyntax> parse(const SourceFile &File) {
  CLINKER_TRY(std::vector<Token> Tokens, tokenize(File));
  return Parser(std::move(Tokens)).file();
}

} // namespace clinker::frontend
