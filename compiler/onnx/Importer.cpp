#include "compiler/onnx/Importer.h"

#include "compiler/ir/Scalar.h"
#include "compiler/onnx/ModelFile.h"
#include "compiler/onnx/Spelling.h"
#include "compiler/support/CommentText.h"
#include "runtime/format/files.h"
#include "runtime/format/sizes.h"
#include "runtime/include/clinker/half.h"

#include "llvm/Support/Path.h"

#include <fmt/core.h>
#include <onnx/onnx_pb.h>

#include <cmath>

namespace clinker {
namespace {

using format::Error;
using format::HostTensor;
using Attribute = onnx::AttributeProto;
using Words = std::vector<std::string>;

/// A later set may change what an operator means.
constexpr int64_t NewestOpset = 26;
constexpr std::array<llvm::StringLiteral, 7> DTypeAttributes{
    "to",        "dtype", "output_dtype", "output_datatype", "precision", "softmax_precision",
    "stash_type"};
constexpr size_t MostNodesListed = 5;
constexpr float LargestHalf = 65504;

bool isStandard(llvm::StringRef Domain) { return Domain.empty() || Domain == "ai.onnx"; }
std::string joined(const Words &Items) { return llvm::join(Items, ", "); }

template <typename Range, typename Spell> std::string listOf(const Range &Items, Spell SpellItem) {
  return "[" + llvm::join(llvm::map_range(Items, SpellItem), ", ") + "]";
}

/// An f32 tensor within the range of f16, as Ts. A mask of -3.4e38 must not become infinite, since
/// it is multiplied by 0.
template <typename T> HostTensor clamped(HostTensor Tensor, DType Type) {
  const auto *From = reinterpret_cast<const float *>(Tensor.data.view.data());
  auto To = std::make_shared<std::vector<T>>(Tensor.data.view.size() / sizeof(float));
  std::transform(From, From + To->size(), To->begin(), [](float Value) {
    return T(std::isinf(Value) ? Value : std::clamp(Value, -LargestHalf, LargestHalf));
  });
  return {Tensor.name, Type, Tensor.shape, {std::as_bytes(std::span(*To)), To}};
}

/// The values of one ONNX graph.
struct Scope {
  Scope *Outer = nullptr;
  llvm::StringMap<std::string> Variables = {};
  llvm::StringMap<std::string> Constants = {}; ///< their text holds in any scope
  /// What a subgraph takes from those around it: its own parameters, and their text outside.
  Words Captured = {}, CapturedFrom = {};
  std::string Body = {};
};

class Importer {
public:
  Importer(const std::string &Path, const OnnxOperators &Operators, const OnnxOptions &Options)
      : File(Path), Operators(Operators), Options(Options),
        FileName(llvm::sys::path::filename(Path)) {}

  ImportedModel run() {
    const onnx::GraphProto &G = File.model().graph();
    Opset = opsetOf("");
    refuseUnsupported(G);
    std::string Main = mainGraph(G);
    std::string Text =
        fmt::format("# Imported from {}, opset {}.\n\n", commentText(FileName), Opset);
    Text += Loads + (Loads.empty() ? "" : "\n") + Functions + Main;
    return {std::move(Text), std::move(Weights), File.externalFiles()};
  }

private:
  using Unsupported = std::map<std::string, Words>; ///< the nodes of each kind

  int64_t opsetOf(llvm::StringRef Domain) const {
    for (const auto &Set : File.model().opset_import())
      if (Set.domain() == Domain || (isStandard(Set.domain()) && isStandard(Domain)))
        return Set.version();
    return 0;
  }

  /// "com.example.Fused (opset 1)"
  std::string kindOf(const onnx::NodeProto &N) const {
    return commentText(fmt::format("{}{}{} (opset {})", N.domain(), N.domain().empty() ? "" : ".",
                                   N.op_type(), opsetOf(N.domain())));
  }

  void findUnsupported(const onnx::GraphProto &G, Unsupported &Found) const {
    for (const onnx::NodeProto &N : G.node()) {
      std::string Name =
          stringLiteral(N.name().empty() && N.output_size() ? N.output(0) : N.name());
      auto Known = isStandard(N.domain()) ? Operators.find(N.op_type()) : Operators.end();
      if (Known == Operators.end() && !isConstant(N))
        Found[kindOf(N)].push_back(Name);
      for (const Attribute &A : N.attribute()) {
        if (Known != Operators.end() && !llvm::is_contained(Known->second, A.name()))
          Found[kindOf(N) + " with the attribute " + commentText(A.name())].push_back(Name);
        findUnsupported(A.g(), Found);
      }
    }
  }

  void refuseUnsupported(const onnx::GraphProto &G) const {
    Unsupported Found;
    findUnsupported(G, Found);
    std::string Text;
    for (auto &[Kind, Nodes] : Found) {
      size_t Count = Nodes.size(), More = Count - std::min(Count, MostNodesListed);
      Nodes.resize(Count - More);
      Text += fmt::format("\n  {}: node{} {}{}", Kind, Count > 1 ? "s" : "", joined(Nodes),
                          More ? fmt::format(" and {} more", More) : "");
    }
    if (!Found.empty() && File.model().functions_size())
      Text += "\nThe model has functions of its own, which Python's onnx.inliner can write out.";
    if (!Found.empty())
      throw Error("these operators are not supported:" + Text);
    if (Opset > NewestOpset)
      throw Error(fmt::format("it has opset {}; export or convert it to {} or earlier", Opset,
                              NewestOpset));
    if (G.sparse_initializer_size())
      throw Error("it has sparse weights; save it with dense ones");
  }

  static bool isConstant(const onnx::NodeProto &N) {
    return isStandard(N.domain()) && N.op_type() == "Constant" && N.attribute_size() == 1 &&
           N.output_size() == 1;
  }

  std::string mainGraph(const onnx::GraphProto &G) {
    Scope S;
    Words Results;
    for (const auto &Value : G.input())
      if (llvm::none_of(G.initializer(), [&](auto &W) { return W.name() == Value.name(); }))
        keep(Value.name());
    for (const auto &Value : G.output())
      if (!llvm::is_contained(Results, keep(Value.name())))
        Results.push_back(keep(Value.name()));
    if (Results.empty())
      throw Error("its graph has no outputs");
    Words Parameters = parameters(G, S);
    Words Values = statements(G, S);
    for (auto [Value, Text] : llvm::zip_equal(G.output(), Values)) {
      if (isHalved(Value))
        Text = "astype(" + Text + ", f32)";
      if (Text != keep(Value.name()))
        S.Body += fmt::format("  {} = {}\n", keep(Value.name()), Text);
    }
    return fmt::format("graph main({})\n    -> ({}) {{\n{}}}\n",
                       llvm::join(Parameters, ",\n           "), joined(Results), S.Body);
  }

  std::string keep(const std::string &Name) {
    auto [Entry, IsNew] = Interface.try_emplace(Name);
    return IsNew ? Entry->second = Names.keep(Name) : Entry->second;
  }

  bool isHalved(const onnx::ValueInfoProto &Value) const {
    return Options.HalfPrecision &&
           Value.type().tensor_type().elem_type() == onnx::TensorProto::FLOAT;
  }

  Words parameters(const onnx::GraphProto &G, Scope &S) {
    for (const auto &Value : G.output())
      if (Value.type().value_case() && !Value.type().has_tensor_type())
        throw Error(fmt::format("the output '{}' is not a tensor", Value.name()));
    Words Declared, Inputs;
    for (const auto &Value : G.input()) {
      auto Bound = Options.Bound.find(Value.name());
      bool IsBound = Bound != Options.Bound.end();
      Inputs.push_back(Value.name());
      if (IsBound)
        S.Constants[Value.name()] = constant(fitted(Bound->second.Value, Value));
      if (!Interface.contains(Value.name()) || (IsBound && !Bound->second.StaysParameter))
        continue;
      std::string Name = keep(Value.name());
      Declared.push_back(Name + ": " + typeOf(Value));
      S.Variables[Value.name()] = Name;
      if (isHalved(Value) && !IsBound)
        S.Body += fmt::format("  {0} = astype({0}, f16)\n", Name);
    }
    for (const std::string &Name : llvm::make_first_range(Options.Bound))
      if (!llvm::is_contained(Inputs, Name))
        throw Error(fmt::format("it has no input '{}'; its inputs are: {}", Name, joined(Inputs)));
    return Declared;
  }

  static DType dtypeOf(const onnx::ValueInfoProto &Input) {
    if (!Input.type().has_tensor_type())
      throw Error(fmt::format("the input '{}' is not a tensor", Input.name()));
    return onnxDType(Input.type().tensor_type().elem_type(), "the input '" + Input.name() + "'");
  }

  std::string typeOf(const onnx::ValueInfoProto &Input) {
    std::string Text(name_of(dtypeOf(Input)));
    if (!Input.type().tensor_type().has_shape())
      throw Error(
          fmt::format("the input '{}' has no shape; export the model with the number of its "
                      "axes fixed",
                      Input.name()));
    Words Sizes;
    for (const auto &Size : Input.type().tensor_type().shape().dim()) {
      if (Size.has_dim_value() && Size.dim_value() >= 0) {
        Sizes.push_back(std::to_string(Size.dim_value()));
      } else if (llvm::none_of(Size.dim_param(), llvm::isAlnum)) { // none, or "?"
        Sizes.push_back(Names.claim(fmt::format("{}_{}", Input.name(), Sizes.size())));
      } else {
        auto [Entry, IsNew] = SizeNames.try_emplace(Size.dim_param());
        Sizes.push_back(IsNew ? Entry->second = Names.claim(Size.dim_param()) : Entry->second);
      }
    }
    for (std::string &Size : Sizes)
      if (Options.Folded.contains(Size))
        Size = Options.Folded.at(Size);
    return Text + "[" + joined(Sizes) + "]";
  }

  static HostTensor fitted(HostTensor Given, const onnx::ValueInfoProto &Input) {
    const auto &Type = Input.type().tensor_type();
    auto Agrees = [](const auto &Size, int64_t Actual) {
      return !Size.has_dim_value() || Size.dim_value() < 0 || Size.dim_value() == Actual;
    };
    if (Given.shape.empty())
      Given.shape.assign(Type.shape().dim_size(), 1);
    if (!format::is_convertible(Given.dtype, dtypeOf(Input)) ||
        (Type.has_shape() && !std::ranges::equal(Type.shape().dim(), Given.shape, Agrees)))
      throw Error(fmt::format(
          "the input '{}' is {}{}, but is given {}{}", Input.name(), name_of(dtypeOf(Input)),
          listOf(Type.shape().dim(),
                 [](auto &Size) {
                   return Size.has_dim_value() ? std::to_string(Size.dim_value()) : "?";
                 }),
          name_of(Given.dtype), format::shape_text(Given.shape)));
    Given.name = Input.name();
    return format::convert(Given, dtypeOf(Input));
  }

  /// A literal, or the name of a weight.
  std::string constant(HostTensor Tensor) {
    bool Halve = Options.HalfPrecision && Tensor.dtype == DType::f32;
    if (std::optional<std::string> Literal = tensorLiteral(Tensor))
      return Halve ? tensorLiteral(clamped<float>(Tensor, DType::f32)).value_or("") : *Literal;
    std::string Name = Names.claim(Tensor.name);
    if (!llvm::all_of(Tensor.name, llvm::isPrint) || Tensor.name.empty())
      Tensor.name = Name;
    while (!WeightNames.insert(Tensor.name).second)
      Tensor.name += "_";
    Loads +=
        fmt::format("const {} = load({}, {})\n", Name,
                    stringLiteral(Options.WeightsFile.empty() ? FileName : Options.WeightsFile),
                    stringLiteral(Tensor.name));
    Weights.push_back(Halve ? clamped<Half>(Tensor, DType::f16) : Tensor);
    return Name;
  }

  std::string valueOf(const std::string &Name, Scope &S) {
    for (const Scope *Level = &S; Level; Level = Level->Outer) {
      if (Level->Constants.contains(Name))
        return Level->Constants.at(Name);
      if (Level->Variables.contains(Name))
        break;
    }
    if (S.Variables.contains(Name))
      return S.Variables[Name];
    if (!S.Outer)
      throw Error(fmt::format("the model is corrupt, or its nodes are out of order: '{}' is used "
                              "before any node gives it",
                              Name));
    S.CapturedFrom.push_back(valueOf(Name, *S.Outer));
    return S.Variables[Name] = S.Captured.emplace_back(Names.claim(Name));
  }

  static void addUses(const onnx::NodeProto &N, llvm::StringSet<> &Used) {
    Used.insert(N.input().begin(), N.input().end());
    for (const Attribute &A : N.attribute()) {
      for (const auto &Inner : A.g().node())
        addUses(Inner, Used);
      for (const auto &Value : A.g().output())
        Used.insert(Value.name());
    }
  }

  /// Writes the nodes that the graph's outputs need, and gives the text of those.
  Words statements(const onnx::GraphProto &G, Scope &S) {
    llvm::StringMap<std::string> Made; // all are named, so that Folded does not shift the names
    for (const onnx::NodeProto &N : G.node())
      for (const std::string &Name : N.output())
        if (!isConstant(N) && !Made.contains(Name))
          Made[Name] = !S.Outer && Interface.contains(Name) ? keep(Name) : Names.claim(Name);
    llvm::StringSet<> Used;
    for (const auto &Value : G.output())
      Used.insert(Value.name());
    auto IsFolded = [&](const std::string &Name) {
      return !S.Outer && Options.Folded.contains(Made.lookup(Name));
    };
    auto IsComputed = [&](const std::string &Name) {
      return !Name.empty() && Used.contains(Name) && !IsFolded(Name);
    };
    for (const onnx::NodeProto &N : llvm::reverse(G.node()))
      if (llvm::any_of(N.output(), IsComputed))
        addUses(N, Used);

    for (const onnx::TensorProto &Weight : G.initializer())
      if (Used.contains(Weight.name()) && !S.Constants.contains(Weight.name()))
        S.Constants[Weight.name()] = constant(File.tensor(Weight, Weight.name()));
    for (const onnx::NodeProto &N : G.node()) {
      if (llvm::any_of(N.output(), IsComputed))
        statement(N, Made, S);
      for (const std::string &Name : N.output())
        if (IsFolded(Name))
          S.Variables[Name] = Options.Folded.at(Made[Name]);
    }
    Words Results;
    for (const auto &Value : G.output())
      Results.push_back(valueOf(Value.name(), S));
    return Results;
  }

  void statement(const onnx::NodeProto &N, const llvm::StringMap<std::string> &Made, Scope &S) {
    if (isConstant(N)) {
      S.Constants[N.output(0)] = constant(File.tensor(N.attribute(0), N.output(0)));
      return;
    }
    Words Arguments, Targets;
    for (const std::string &Name : N.input())
      Arguments.push_back(Name.empty() ? "none" : valueOf(Name, S));
    while (!Arguments.empty() && Arguments.back() == "none")
      Arguments.pop_back();
    for (const Attribute &A : N.attribute())
      Arguments.push_back(A.name() + "=" + attribute(A, S));
    for (const std::string &Name : N.output())
      Targets.push_back(S.Variables[Name] = Made.at(Name));
    while (N.output(int(Targets.size()) - 1).empty())
      Targets.pop_back();
    const auto &Parameters = Operators.at(N.op_type());
    if (llvm::is_contained(Parameters, "opset"))
      Arguments.push_back(fmt::format("opset={}", Opset));
    if (Targets.size() > 1)
      Arguments.push_back(fmt::format("outputs={}", Targets.size()));
    S.Body += fmt::format("  {} = onnx.{}({})\n", joined(Targets), N.op_type(), joined(Arguments));
  }

  std::string attribute(const Attribute &A, Scope &S) {
    auto Real = [](float Value) { return Scalar::fromFloat(DType::f32, Value).str(); };
    if (llvm::is_contained(DTypeAttributes, A.name()))
      return A.i() ? std::string(name_of(onnxDType(A.i(), "the attribute " + A.name()))) : "none";
    switch (A.type()) {
    case Attribute::FLOAT:
      return Real(A.f());
    case Attribute::INT:
      return std::to_string(A.i());
    case Attribute::STRING:
      return stringLiteral(A.s());
    case Attribute::FLOATS:
      return listOf(A.floats(), Real);
    case Attribute::INTS:
      return listOf(A.ints(), [](int64_t Value) { return std::to_string(Value); });
    case Attribute::STRINGS:
      return listOf(A.strings(), stringLiteral);
    case Attribute::TENSOR:
      return constant(File.tensor(A.t(), A.name()));
    case Attribute::GRAPH:
      return subgraph(A, S);
    default:
      throw Error(fmt::format("the attribute {} is of a kind that is not supported", A.name()));
    }
  }

  /// A list of a function and the values that it takes after the subgraph's own inputs.
  std::string subgraph(const Attribute &A, Scope &Outer) {
    Scope S{&Outer};
    std::string Name = Names.claim(A.name());
    Words Parameters;
    for (const auto &Value : A.g().input())
      Parameters.push_back(S.Variables[Value.name()] = Names.claim(Value.name()));
    Words Results = statements(A.g(), S);
    llvm::append_range(Parameters, S.Captured);
    Functions += fmt::format("fn {}({}) {{\n{}  return [{}]\n}}\n\n", Name, joined(Parameters),
                             S.Body, joined(Results));
    S.CapturedFrom.insert(S.CapturedFrom.begin(), Name);
    return "[" + joined(S.CapturedFrom) + "]";
  }

  ModelFile File;
  const OnnxOperators &Operators;
  const OnnxOptions &Options;
  std::string FileName;
  int64_t Opset = 0;
  Identifiers Names;
  llvm::StringMap<std::string> Interface, SizeNames; ///< how the model's names are written
  llvm::StringSet<> WeightNames{"__metadata__"};     ///< a .safetensors file's own key
  std::vector<HostTensor> Weights;
  std::string Loads, Functions;
};

} // namespace

bool isOnnxFile(llvm::StringRef Path) {
  return llvm::sys::path::extension(Path).equals_insensitive(".onnx");
}

llvm::Expected<ImportedModel> importOnnx(const std::string &Path, const OnnxOperators &Operators,
                                         const OnnxOptions &Options, Location From) {
  try {
    return Importer(Path, Operators, Options).run();
  } catch (const std::runtime_error &Problem) { // ours, or the file system's
    return errorAt(From, fmt::format("cannot import '{}': {}", Path, Problem.what()));
  }
}

} // namespace clinker
