#include "compiler/stub/Interface.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

#include <fmt/core.h>

namespace clinker {

using format::Entry;
using format::Parameter;
using format::ParameterKind;
using Strings = std::vector<std::string>;

static constexpr size_t LineWidth = 100;

static DType hostDType(const Parameter &P) {
  return P.kind == ParameterKind::size ? DType::i64 : P.dtype;
}

static std::string cElement(DType Type) {
  if (Type == DType::boolean)
    return "bool";
  if (Type == DType::f32 || Type == DType::f64)
    return Type == DType::f32 ? "float" : "double";
  return fmt::format("{}int{}_t", is_signed(Type) ? "" : "u", 8 * size_of(Type));
}

static std::string cxxElement(DType Type) {
  if (is_storage_float(Type))
    return Type == DType::f16 ? "::clinker::Half" : "::clinker::BFloat16";
  return cElement(Type);
}

static std::string cxxTensor(const Parameter &P) {
  return "::clinker::Tensor<" + cxxElement(P.dtype) + ">";
}

/// With the space or the sign that comes before a name.
static std::string cxxInput(const Parameter &P) {
  return P.kind == ParameterKind::tensor ? "const " + cxxTensor(P) + " &"
                                         : cxxElement(hostDType(P)) + " ";
}

static std::string cInput(const Parameter &P) {
  return P.kind == ParameterKind::tensor ? "const clinker_tensor *" : cElement(hostDType(P)) + " ";
}

/// "Head(a, b)", with a line for each parameter if one line is too short for all.
static std::string signature(const std::string &Indent, const std::string &Head,
                             const Strings &Parameters) {
  std::string Line = fmt::format("{}{}({})", Indent, Head, llvm::join(Parameters, ", "));
  if (Line.size() + 2 <= LineWidth)
    return Line;
  const std::string Break = "\n    " + Indent;
  return fmt::format("{}{}({}{})", Indent, Head, Break, llvm::join(Parameters, "," + Break));
}

/// The graph as its source declares it.
static std::string describe(const Entry &E) {
  auto List = [](std::span<const Parameter> Parameters) {
    Strings Items;
    for (const Parameter &P : Parameters)
      Items.push_back(P.declared.empty() ? P.name : P.name + ": " + P.declared);
    return llvm::join(Items, ", ");
  };
  std::string Text =
      fmt::format("{}({}) -> ({})", E.graph, List(E.given_inputs()), List(E.results()));
  for (const auto &[Name, Type] : E.dtype_arguments)
    Text += fmt::format(", {} = {}", Name, name_of(Type));
  return commentText(Text);
}

namespace {

/// Writes one entry. Declarations use the graph's names. Definitions number their parameters, so
/// that no name of the user's can hide what a body needs.
class EntryWriter {
public:
  EntryWriter(const Entry &E, size_t Index, NameScope Scope, StubInterface &Out)
      : E(E), Index(Index), Out(Out) {
    for (auto [I, P] : llvm::enumerate(E.given_inputs())) {
      Declared.Inputs.push_back(Scope.claim(P.name));
      Numbered.Inputs.push_back(fmt::format("in{}", I));
    }
    for (auto [I, P] : llvm::enumerate(E.results())) {
      Declared.Outputs.push_back(Scope.claim(P.name));
      Numbered.Outputs.push_back(fmt::format("out{}", I));
    }
  }

  void writeResult(const std::string &Type, NameScope Members) {
    Out.Results += "\nstruct " + Type + " {\n";
    for (const Parameter &P : E.results())
      Out.Results += fmt::format("  {} {};\n", cxxTensor(P), Members.claim(P.name));
    Out.Results += "};\n";
  }

  /// The method that returns its results calls the one that takes them.
  void writeReturningMethod(const std::string &Name, const std::string &ResultType) {
    declareMethod(ResultType + " " + Name, inputs(Declared, cxxInput));
    std::string Body;
    Strings Moved;
    for (auto [P, Local] : llvm::zip(E.results(), Numbered.Outputs)) {
      Body += fmt::format("  {} {};\n", cxxTensor(P), Local);
      Moved.push_back("::std::move(" + Local + ")");
    }
    Strings Arguments = Numbered.Inputs;
    llvm::append_range(Arguments, Numbered.Outputs);
    Body += fmt::format("  this->{}({});\n  return {};\n", Name, llvm::join(Arguments, ", "),
                        Moved.size() == 1 ? "out0" : "{" + llvm::join(Moved, ", ") + "}");
    defineMethod(ResultType + " Model::" + Name, inputs(Numbered, cxxInput), Body);
  }

  void writeFillingMethod(const std::string &Name) {
    auto Parameters = [&](const Naming &Names) {
      Strings All = inputs(Names, cxxInput);
      for (auto [P, Output] : llvm::zip(E.results(), Names.Outputs))
        All.push_back(cxxTensor(P) + " &" + Output);
      return All;
    };
    Strings Inputs, Outputs;
    for (auto [P, Input] : llvm::zip(E.given_inputs(), Numbered.Inputs))
      Inputs.push_back(fmt::format("::clinker::Input::{}({})",
                                   P.kind == ParameterKind::tensor ? "of" : "scalar", Input));
    for (const std::string &Output : Numbered.Outputs)
      Outputs.push_back("&" + Output);
    declareMethod("void " + Name, Parameters(Declared));
    defineMethod("void Model::" + Name, Parameters(Numbered),
                 array("::clinker::Input", "inputs", Inputs) +
                     array("::clinker::AnyTensor *", "outputs", Outputs) +
                     fmt::format("  executable_.call({}, inputs, outputs);\n", Index));
  }

  void writeFunction(const std::string &Prefix, const std::string &Name) {
    auto Head = [&](const Naming &Names, const std::string &Self) {
      Strings All{Prefix + "_model *" + Self};
      llvm::append_range(All, inputs(Names, cInput));
      for (const std::string &Output : Names.Outputs)
        All.push_back("clinker_tensor **" + Output);
      return signature("", "clinker_status " + Prefix + "_" + Name, All);
    };
    Strings Inputs;
    for (auto [P, Input] : llvm::zip(E.given_inputs(), Numbered.Inputs)) {
      const std::string Type = "CLINKER_" + llvm::StringRef(name_of(hostDType(P))).upper();
      Inputs.push_back(P.kind == ParameterKind::tensor
                           ? fmt::format("clinker_input{{{}, {}, nullptr}}", Input, Type)
                           : fmt::format("clinker_input{{nullptr, {}, &{}}}", Type, Input));
    }
    Out.FunctionDeclarations += fmt::format("\n// {}\n{};\n", describe(E), Head(Declared, ""));
    Out.FunctionDefinitions += fmt::format(
        "\n{} {{\n{}{}  return clinker_model_call(reinterpret_cast<clinker_model *>(model), {}, "
        "inputs.data(),\n      inputs.size(), outputs.data(), outputs.size());\n}}\n",
        Head(Numbered, "model"), array("clinker_input", "inputs", Inputs),
        array("clinker_tensor **", "outputs", Numbered.Outputs), Index);
  }

private:
  struct Naming {
    Strings Inputs;
    Strings Outputs;
  };

  Strings inputs(const Naming &Names, std::string (*TypeOf)(const Parameter &)) const {
    Strings Parameters;
    for (auto [P, Name] : llvm::zip(E.given_inputs(), Names.Inputs))
      Parameters.push_back(TypeOf(P) + Name);
    return Parameters;
  }

  static std::string array(const char *Type, const char *Name, const Strings &Items) {
    return fmt::format("  const ::std::array<{}, {}> {}{{\n      {}}};\n", Type, Items.size(), Name,
                       llvm::join(Items, ",\n      "));
  }

  void declareMethod(const std::string &Head, const Strings &Parameters) {
    Out.MethodDeclarations += signature("  ", Head, Parameters) + ";\n";
  }

  void defineMethod(const std::string &Head, const Strings &Parameters, const std::string &Body) {
    Out.MethodDefinitions += fmt::format("\n{} {{\n{}}}\n", signature("", Head, Parameters), Body);
  }

  const Entry &E;
  size_t Index;
  StubInterface &Out;
  Naming Declared;
  Naming Numbered;
};

} // namespace

/// Whether the tensors that a caller passes tell all of a graph's entries apart.
static bool canOverload(const format::Module &Module, const std::string &Graph) {
  std::set<std::vector<DType>> Seen;
  for (const Entry &E : Module.entries) {
    std::vector<DType> Types;
    for (const Parameter &P : E.given_inputs())
      if (P.kind == ParameterKind::tensor)
        Types.push_back(P.dtype);
    if (E.graph == Graph && !Seen.insert(Types).second)
      return false;
  }
  return true;
}

/// "gate_f16", or "gate" where the graph has no dtype parameters.
static std::string distinctName(const Entry &E) {
  std::string Name = E.graph;
  for (const auto &Argument : E.dtype_arguments)
    Name += fmt::format("_{}", name_of(Argument.second));
  return Name;
}

/// The constructor's parameters after the device: a size for each of the variables', and the seed.
static void writeConstructor(const format::State &State, NameScope Scope, StubInterface &Out) {
  Strings Numbered;
  for (const std::string &Size : State.sizes) {
    Numbered.push_back(fmt::format("size{}", Numbered.size()));
    Out.DeclaredSizes += ", int64_t " + Scope.claim(Size);
    Out.NumberedSizes += ", int64_t " + Numbered.back();
  }
  Out.SizeList = llvm::join(Numbered, ", ");
}

static void writeVariable(const Parameter &Variable, size_t Index, const std::string &Prefix,
                          NameScope &Members, NameScope &Functions, StubInterface &Out) {
  const std::string About = commentText("var " + Variable.name + ": " + Variable.declared);
  Out.MethodDeclarations +=
      fmt::format("\n  /// {0}\n  {1} {2}() const {{ return {1}(executable_.get({4})); }}\n"
                  "  void {3}(const {1} &value) {{ executable_.set({4}, value); }}\n",
                  About, cxxTensor(Variable), Members.claim(Variable.name),
                  Members.claim("set_" + Variable.name), Index);
  Out.FunctionDeclarations += fmt::format(
      "\n// {0}\nstatic inline clinker_status {1}_{2}(const {1}_model *model, clinker_tensor "
      "**value) {{\n"
      "  return clinker_model_get((const clinker_model *)model, {4}, value);\n}}\n"
      "static inline clinker_status {1}_{3}({1}_model *model, const clinker_tensor *value) {{\n"
      "  return clinker_model_set((clinker_model *)model, {4}, value);\n}}\n",
      About, Prefix, Functions.claim("get_" + Variable.name),
      Functions.claim("set_" + Variable.name), Index);
}

StubInterface writeInterface(const format::Module &Module, const std::string &Prefix,
                             PossibleMacros &Macros) {
  // Methods and result types share a scope, since a method would hide a type of its name.
  NameScope Members(Macros, {"Model", "executable_"});
  NameScope Functions(Macros, {"model", "create", "release"});
  llvm::StringMap<std::string> Methods;
  StubInterface Out;
  if (Module.state)
    for (llvm::StringRef Name : StateMethods) {
      Members.claim(Name);
      Functions.claim(Name);
    }
  for (auto [Index, E] : llvm::enumerate(Module.entries)) {
    const std::string Wanted = canOverload(Module, E.graph) ? E.graph : distinctName(E);
    std::string &Method = Methods[E.graph + '\n' + Wanted];
    if (Method.empty())
      Method = Members.claim(Wanted);

    EntryWriter Writer(E, Index, NameScope(Macros), Out);
    Out.MethodDeclarations += fmt::format("\n  /// {}\n", describe(E));
    if (E.results().size() == 1) {
      Writer.writeReturningMethod(Method, cxxTensor(E.results()[0]));
    } else if (!E.results().empty()) {
      const std::string Result = Members.claim(distinctName(E) + "_result");
      Writer.writeResult(Result, NameScope(Macros, {Result}));
      Writer.writeReturningMethod(Method, Result);
    }
    Writer.writeFillingMethod(Method);
    Writer.writeFunction(Prefix, Functions.claim(distinctName(E)));
  }
  if (Module.state) {
    writeConstructor(*Module.state, NameScope(Macros, {"device", "seed", "model"}), Out);
    for (auto [Index, Variable] : llvm::enumerate(Module.state->variables))
      writeVariable(Variable, Index, Prefix, Members, Functions, Out);
  }
  return Out;
}

} // namespace clinker
