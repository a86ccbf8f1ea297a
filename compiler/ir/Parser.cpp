#include "compiler/ir/Parser.h"

#include "compiler/ir/Builder.h"
#include "compiler/ir/ParserTokens.h"
#include "compiler/ir/Printer.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

#include <map>

namespace clinker {
namespace {

template <typename Enum>
std::optional<Enum> named(llvm::ArrayRef<llvm::StringRef> Names, llvm::StringRef Name) {
  const auto *Found = llvm::find(Names, Name);
  if (Found == Names.end())
    return std::nullopt;
  return static_cast<Enum>(Found - Names.begin());
}

using Scope = std::vector<std::pair<std::string, Expr>>;

Scope axesInScope(llvm::ArrayRef<Expr> Sizes) {
  Scope Axes;
  for (Expr Axis : axesOf(Sizes))
    Axes.emplace_back("i" + std::to_string(Axes.size()), Axis);
  return Axes;
}

class GraphParser {
public:
  GraphParser(TokenReader &In, llvm::StringMap<const SourceFile *> &Files, Graph &G)
      : In(In), Files(Files), G(G) {}

  void parse() {
    Location Start = In.here();
    In.expect("graph");
    G.Name = In.name();
    if (In.peek("<"))
      In.list("<", ">", [&] {
        std::string Parameter = In.name();
        In.expect("=");
        G.DTypeArguments.emplace_back(Parameter, dtype());
      });
    G.Loc = location(Start);
    In.expect("{");
    while (!In.atEnd() && !In.peek("}"))
      statement();
    In.expect("}");
  }

private:
  /// A value's name, and the number that tells it from others of that name.
  using Label = std::pair<std::string, std::string>;

  void statement() {
    Location Start = In.here();
    if (In.peek("%")) {
      node();
    } else if (In.accept("require")) {
      Requirement &R = G.Requirements.emplace_back();
      R.Condition = condition({});
      In.expect(",");
      R.Message = In.string();
      R.Values = expressions({});
      R.Loc = location(Start);
    } else if (In.accept("effect")) {
      G.Effects.push_back(value());
    } else if (In.accept("output")) {
      std::string Name = In.name();
      In.expect("=");
      G.Outputs.push_back({Name, value()});
    } else {
      In.expected("a value, 'require', 'effect', 'output' or '}'");
    }
  }

  Location location(Location Default) {
    if (!In.accept("at"))
      return Default;
    if (In.accept("none"))
      return {};
    std::string Path = In.string();
    const SourceFile *&File = Files[Path];
    if (!File)
      File = SourceFile::create(Path, "");
    In.expect(":");
    unsigned Line = In.smallInteger();
    In.expect(":");
    return {File, Line, In.smallInteger()};
  }

  DType dtype() {
    Location Start = In.here();
    std::optional<DType> Type = dtype_named(In.word());
    if (!Type)
      In.fail(Start, "expected a dtype");
    return Type.value_or(DType::f32);
  }

  Index expressions(const Scope &Variables) {
    Index List;
    In.list("[", "]", [&] { List.push_back(In.expression(Variables)); });
    return List;
  }

  Expr condition(const Scope &Variables) {
    Expr Left = In.expression(Variables);
    In.expect(">=");
    return Left - In.expression(Variables);
  }

  Label label() {
    In.expect("%");
    bool Quoted = In.peek("\"");
    std::string Name = In.name();
    if (!Quoted && llvm::all_of(Name, llvm::isDigit))
      return {"", Name};
    return {Name, In.accept(".") ? In.word().str() : ""};
  }

  Node *value() {
    Location Start = In.here();
    auto Found = Values.find(label());
    if (Found != Values.end())
      return Found->second;
    In.fail(Start, "no earlier value of this graph has this name");
    return nullptr;
  }

  void node() {
    Location Start = In.here();
    Label Defined = label();
    Node N{.Name = Defined.first};
    bool Typed = In.accept(":");
    if (Typed)
      N.Type = {dtype(), expressions({})};
    In.expect("=");
    operation(N);
    bool HasBody = N.Kind == Op::Kernel || N.Kind == Op::Loop;
    if (Typed == HasBody)
      In.fail(Start,
              Typed ? "a " + keywordOf(N).str() + " has no type" : "this value needs a type");
    if (In.peek("("))
      In.list("(", ")", [&] { N.Operands.push_back(value()); });
    attribute(N);
    if (HasBody) {
      N.Body = std::make_shared<Graph>();
      In.nested([&] { GraphParser(In, Files, *N.Body).parse(); });
    }
    N.Loc = location(Start);
    if (!Values.emplace(Defined, Builder(G).add(std::move(N))).second)
      In.fail(Start, "an earlier value has this name");
  }

  void operation(Node &N) {
    Location Start = In.here();
    llvm::StringRef Word = In.word();
    if (std::optional<Fn> F = fnNamed(Word)) {
      N.Kind = Op::Elementwise;
      N.Attr = *F;
    } else if (std::optional<Op> Kind = named<Op>(OpNames, Word); Kind && Kind != Op::Elementwise) {
      N.Kind = *Kind;
    } else {
      In.fail(Start, "unknown operation '" + Word.str() + "'");
    }
  }

  void attribute(Node &N) {
    switch (N.Kind) {
    case Op::Input:
      N.Attr = parameterKind();
      break;
    case Op::Splat:
      N.Attr = In.scalar(computedAs(N.dtype()));
      break;
    case Op::Constant:
      N.Attr = elements(N.dtype());
      break;
    case Op::Index:
      In.expect("[");
      N.Attr = In.expression(axesInScope(N.shape()));
      In.expect("]");
      break;
    case Op::Extern:
      N.Attr = externFunction();
      break;
    case Op::View:
    case Op::Place:
      N.Attr = indexMap(axesInScope(N.shape()));
      break;
    case Op::Update:
      N.Attr = indexMap(N.Operands.size() > 1 && N.Operands[1] ? axesInScope(N.Operands[1]->shape())
                                                               : Scope());
      break;
    case Op::Loop:
      if (In.accept("while"))
        N.Attr = In.smallInteger();
      break;
    case Op::Reduce:
    case Op::Scan:
    case Op::Scatter:
      N.Attr = reduction();
      break;
    case Op::Check:
    case Op::Kernel:
      if (N.Kind == Op::Check || In.peek("\""))
        N.Attr = In.string();
      break;
    case Op::Result:
      N.Attr = In.smallInteger();
      break;
    case Op::Elementwise:
    case Op::Reshape:
    case Op::Sort:
      break;
    }
  }

  ParameterKind parameterKind() {
    for (auto [Kind, Word] : llvm::enumerate(ParameterKindNames))
      if (In.accept(Word))
        return static_cast<ParameterKind>(Kind);
    return ParameterKind::tensor;
  }

  const ExternFunction *externFunction() {
    ExternFunction Callee{In.name()};
    In.expect("cost");
    Callee.Cost = In.smallInteger();
    Callee.NeedsF64 = In.accept("f64");
    In.list("[", "]", [&] { Callee.Definitions.push_back(In.string()); });
    return ExternFunction::intern(std::move(Callee));
  }

  Bytes elements(DType Type) {
    auto Data = std::make_shared<std::string>();
    Location Start = In.here();
    if (!In.peek("\""))
      In.list("[", "]", [&] {
        std::array<std::byte, sizeof(uint64_t)> Element{};
        In.scalar(Type).store(Element.data());
        Data->append(reinterpret_cast<const char *>(Element.data()), size_of(Type));
      });
    else if (!llvm::tryGetFromHex(In.string(), *Data))
      In.fail(Start, "expected bytes in hexadecimal");
    return {std::as_bytes(std::span(*Data)), Data};
  }

  IndexMap indexMap(Scope Variables) {
    IndexMap Map;
    if (In.accept("lookup"))
      In.list("[", "]", [&] {
        std::string Name = In.name();
        In.expect("<");
        Map.Lookups.push_back(Expr::variable(Name, In.expression()));
        Variables.emplace_back(Name, Map.Lookups.back());
      });
    Map.Results = expressions(Variables);
    if (In.accept("where"))
      In.list("[", "]", [&] { Map.Guards.push_back(condition(Variables)); });
    return Map;
  }

  Reduction reduction() {
    Location Start = In.here();
    std::optional<Reducer> How = named<Reducer>(ReducerNames, In.word());
    if (!How)
      In.fail(Start, "expected one of: " + llvm::join(llvm::ArrayRef(ReducerNames), ", "));
    Reduction R{How.value_or(Reducer::Sum), {}};
    In.list("[", "]", [&] { R.Axes.push_back(In.smallInteger()); });
    return R;
  }

  TokenReader &In;
  llvm::StringMap<const SourceFile *> &Files; ///< those that locations name, by path
  Graph &G;
  std::map<Label, Node *> Values;
};

} // namespace

llvm::Expected<Program> parseProgram(const SourceFile &File) {
  TokenReader In(File);
  llvm::StringMap<const SourceFile *> Files;
  Program P;
  if (In.accept("program"))
    P.Name = In.name();
  while (!In.atEnd())
    GraphParser(In, Files, P.Graphs.emplace_back()).parse();
  CLINKER_CHECK(In.takeError());
  return P;
}

} // namespace clinker
