#include "compiler/ir/Verifier.h"

#include "compiler/ir/Printer.h"
#include "compiler/ir/Scatter.h"

#include "llvm/ADT/STLExtras.h"

#include <fmt/format.h>

namespace clinker {
namespace {

bool belongsTo(const Graph &G, const Node *N) {
  return N && N->Id < G.Nodes.size() && G.Nodes[N->Id].get() == N;
}

/// Checks one node, whose operands have been checked. The first complaint is the one that counts.
class NodeVerifier {
public:
  explicit NodeVerifier(const Node &N) : N(N) {}

  llvm::Error run() {
    bool ReadsBody = llvm::any_of(N.Operands, [](const Node *X) { return X->Body != nullptr; });
    require(ReadsBody == (N.Kind == Op::Result),
            "a kernel or a loop is read by results, and only by them");
    require(bool(N.Body) == (N.Kind == Op::Kernel || N.Kind == Op::Loop),
            "a kernel or a loop has a body, and nothing else does");
    for (Expr Size : N.shape())
      require(Size.variables().empty() && !Size.overflowed() && Size.constant().value_or(0) >= 0,
              "{} is not a size", Size.str());
    if (Complaint.empty())
      checkKind();
    if (!Complaint.empty())
      return errorAt(N.Loc, fmt::format("{}: {}", keywordOf(N).str(), Complaint));
    return N.Body ? verify(*N.Body) : llvm::Error::success();
  }

private:
  template <typename... Args>
  bool require(bool Holds, fmt::format_string<Args...> Message, Args &&...Values) {
    if (!Holds && Complaint.empty())
      Complaint = fmt::format(Message, std::forward<Args>(Values)...);
    return Holds;
  }

  /// Whether the node has that many operands and that kind of attribute.
  template <typename T> bool has(size_t Operands) {
    return require(N.Operands.size() == Operands, "has {} operands, but takes {}",
                   N.Operands.size(), Operands) &&
           require(std::holds_alternative<T>(N.Attr), "has the wrong kind of attribute");
  }

  void requireType(const char *What, const TensorType &Actual, const TensorType &Wanted) {
    if (Actual != Wanted)
      require(false, "{} is {}, but must be {}", What, Actual.str(), Wanted.str());
  }

  const Node &operand(size_t I) const { return *N.Operands[I]; }

  void checkKind() {
    switch (N.Kind) {
    case Op::Input:
      return checkInput();
    case Op::Splat:
      return checkSplat();
    case Op::Constant:
      return checkConstant();
    case Op::Index:
      return checkIndex();
    case Op::Elementwise:
      return checkElementwise();
    case Op::Extern:
      return checkExtern();
    case Op::Reshape:
      return checkReshape();
    case Op::View:
      return checkView();
    case Op::Place:
      return checkPlace();
    case Op::Reduce:
    case Op::Scan:
      return checkReduction();
    case Op::Scatter:
      return checkScatter();
    case Op::Sort:
      return checkSort();
    case Op::Update:
      return checkUpdate();
    case Op::Loop:
      return checkLoop();
    case Op::Check:
      return checkCheck();
    case Op::Kernel:
      return checkKernel();
    case Op::Result:
      return checkResult();
    }
  }

  void checkInput() {
    if (!has<ParameterKind>(0) || N.get<ParameterKind>() == ParameterKind::tensor)
      return;
    bool IsSize = N.get<ParameterKind>() == ParameterKind::size;
    requireType("a host value", N.Type, {IsSize ? DType::i64 : N.dtype(), {}});
  }

  void checkSplat() {
    DType Literal = computedAs(N.dtype());
    if (has<Scalar>(0))
      requireType("the element", {N.get<Scalar>().dtype(), {}}, {Literal, {}});
  }

  void checkConstant() {
    if (!has<Bytes>(0))
      return;
    Expr Wanted = N.Type.count() * static_cast<int64_t>(size_of(N.dtype()));
    auto Actual = static_cast<int64_t>(N.get<Bytes>().view.size());
    require(Wanted == Actual, "has {} bytes, but {} takes {}", Actual, N.Type.str(), Wanted.str());
  }

  void checkIndex() {
    if (has<Expr>(0))
      checkVariables(N.get<Expr>(), N.shape(), {});
  }

  void checkElementwise() {
    const Fn *F = std::get_if<Fn>(&N.Attr);
    if (!has<Fn>(F ? infoOf(*F).Arity : N.Operands.size()))
      return;
    Signature Takes = infoOf(*F).Takes;
    DType Common = N.Operands.back()->dtype();
    for (auto [I, X] : llvm::enumerate(N.Operands))
      requireType("an operand", X->Type,
                  {*F == Fn::Select && I == 0 ? DType::boolean : Common, N.shape()});
    require(accepts(Takes, Common), "does not take {}", name_of(Common));
    if (*F == Fn::Bitcast)
      require(size_of(Common) == size_of(N.dtype()) && Common != DType::boolean &&
                  N.dtype() != DType::boolean,
              "{} and {} are not numbers of one size", name_of(Common), name_of(N.dtype()));
    else if (*F != Fn::Cast)
      requireType("the result", N.Type,
                  {Takes == Signature::Compare ? DType::boolean : Common, N.shape()});
  }

  void checkExtern() {
    has<const ExternFunction *>(N.Operands.size());
    require(!is_storage_float(N.dtype()), "cannot give {}", name_of(N.dtype()));
    for (const Node *X : N.Operands) {
      requireType("an operand", X->Type, {X->dtype(), N.shape()});
      require(!is_storage_float(X->dtype()), "does not take {}", name_of(X->dtype()));
    }
  }

  void checkReshape() {
    if (!has<std::monostate>(1))
      return;
    requireType("the result", N.Type, {operand(0).dtype(), N.shape()});
    // Counts of run-time sizes may be equal by a requirement alone.
    Expr Excess = N.Type.count() - operand(0).Type.count();
    require(Excess.constant().value_or(0) == 0, "{} and {} differ in their number of elements",
            operand(0).Type.str(), N.Type.str());
  }

  void checkVariables(llvm::ArrayRef<Expr> List, const Shape &Over, llvm::ArrayRef<Expr> Lookups) {
    Index Known = axesOf(Over);
    Known.append(Lookups.begin(), Lookups.end());
    for (Expr E : List) {
      require(!E.overflowed(), "an index overflows 64 bits");
      for (const Atom *Variable : E.variables())
        require(llvm::is_contained(Known, Expr::of(Variable)), "{} < {} is not one of its axes",
                Variable->Name, Variable->A.str());
    }
  }

  bool checkMap(const IndexMap &Map) {
    requireType("the result", N.Type, {operand(0).dtype(), N.shape()});
    checkVariables(Map.Results, (N.Kind == Op::Update ? operand(1) : N).shape(), Map.Lookups);
    checkVariables(Map.Guards, N.shape(), {});
    return require(Map.Results.size() == operand(0).Type.rank(), "has {} indices into {}",
                   Map.Results.size(), operand(0).Type.str());
  }

  /// Ranges are not always provable, so this tries only the first element and the last.
  void checkCorners(const IndexMap &Map) {
    if (N.Type.count().constant().value_or(0) == 0)
      return;
    Index First(N.Type.rank()), Last;
    for (Expr Size : N.shape())
      Last.push_back(Size - 1);
    for (const Index &Corner : {First, Last}) {
      Index At = Substitution(axesOf(N.shape()), Corner)(Map.Results);
      for (auto [Position, Size] : llvm::zip_equal(At, operand(0).shape()))
        if (Position.constant() && Size.constant())
          require(Position.constantTerm() >= 0 && Position.constantTerm() < Size.constantTerm(),
                  "reads {} at {}", operand(0).Type.str(), shapeText(At));
    }
  }

  void checkView() {
    const auto *Map = std::get_if<IndexMap>(&N.Attr);
    if (!has<IndexMap>(Map ? 1 + Map->Lookups.size() : N.Operands.size()) || !checkMap(*Map))
      return;
    require(Map->Guards.empty(), "only a place has guards");
    for (const Node *Tensor : llvm::drop_begin(N.Operands))
      require(is_integer(Tensor->dtype()) && Tensor->shape() == N.shape(),
              "an index tensor is {}, but must be integers of shape {}", Tensor->Type.str(),
              shapeText(N.shape()));
    checkCorners(*Map);
  }

  void checkPlace() {
    if (!has<IndexMap>(2) || !checkMap(N.get<IndexMap>()))
      return;
    require(N.get<IndexMap>().Lookups.empty(), "only a view has lookups");
    requireType("the base", operand(1).Type, N.Type);
  }

  void checkUpdate() {
    const auto *Map = std::get_if<IndexMap>(&N.Attr);
    if (!has<IndexMap>(Map ? 3 + Map->Lookups.size() : N.Operands.size()) || !checkMap(*Map))
      return;
    require(Map->Guards.empty(), "only a place has guards");
    requireType("the base", operand(0).Type, N.Type);
    requireType("what is written", operand(1).Type, {N.dtype(), operand(1).shape()});
    Shape Along(llvm::ArrayRef(operand(1).shape()).take_back(operand(2).shape().empty() ? 0 : 1));
    requireType("the condition", operand(2).Type, {DType::boolean, Along});
    for (const Node *Tensor : llvm::drop_begin(N.Operands, 3))
      require(is_integer(Tensor->dtype()) && Tensor->shape() == Along,
              "a position is {}, but must be integers of shape {}", Tensor->Type.str(),
              shapeText(Along));
  }

  bool checkAxes(llvm::ArrayRef<unsigned> Axes) {
    const TensorType &Of = operand(0).Type;
    bool Rising = llvm::is_sorted(Axes) && std::ranges::adjacent_find(Axes) == Axes.end();
    return require(Rising && (Axes.empty() || Axes.back() < Of.rank()),
                   "the axes must rise, and be axes of {}", Of.str());
  }

  void checkScatter() {
    if (!has<Reduction>(3) || !checkAxes(N.get<Reduction>().Axes))
      return;
    const auto &[How, Axes] = N.get<Reduction>();
    require((How == Reducer::Sum || How == Reducer::Max) && N.dtype() != DType::boolean,
            "takes the sum or the maximum of numbers");
    requireType("the result", N.Type, operand(0).Type);
    Shape Rows = partSizes(N.shape(), Axes).second;
    Rows.push_back(operand(1).shape().empty() ? 1 : operand(1).shape().back());
    requireType("the updates' type", operand(1).Type, {N.dtype(), Rows});
    requireType("the keys' type", operand(2).Type, {DType::i64, Rows});
  }

  void checkSort() {
    if (!has<std::monostate>(1) ||
        !require(is_unsigned(operand(0).dtype()) && !operand(0).shape().empty(),
                 "takes rows of unsigned keys, not {}", operand(0).Type.str()))
      return;
    Shape Sizes = operand(0).shape();
    if (!N.shape().empty() && !knownAtLeast(N.shape().back() - 1, Sizes.back()))
      Sizes.back() = N.shape().back();
    requireType("the result", N.Type, {DType::i64, Sizes});
  }

  void checkReduction() {
    if (!has<Reduction>(1) || !checkAxes(N.get<Reduction>().Axes))
      return;
    const auto &[How, Axes] = N.get<Reduction>();
    TensorType Wanted = operand(0).Type;
    bool Position = givesPosition(How);
    bool Arithmetic = How == Reducer::Sum || How == Reducer::Product;
    require(!Arithmetic || Wanted.Element != DType::boolean, "does not take bool");
    if (N.Kind == Op::Scan)
      require(Axes.size() == 1 && !Position, "takes one axis, and gives no positions");
    else
      for (unsigned Axis : llvm::reverse(Axes))
        Wanted.Sizes.erase(Wanted.Sizes.begin() + Axis);
    requireType("the result", N.Type, {Position ? DType::i64 : Wanted.Element, Wanted.Sizes});
  }

  void checkCheck() {
    if (!has<std::string>(2))
      return;
    requireType("the result", N.Type, operand(0).Type);
    requireType("the condition", operand(1).Type, {DType::boolean, N.shape()});
  }

  void checkKernel() {
    if (require(N.Operands.size() == N.Body->Inputs.size(), "has {} operands for {} inputs",
                N.Operands.size(), N.Body->Inputs.size()))
      for (auto [X, Input] : llvm::zip_equal(N.Operands, N.Body->Inputs))
        requireType("an operand", X->Type, Input->Type);
  }

  void checkLoop() {
    checkKernel();
    const std::vector<Output> &Outputs = N.Body->Outputs;
    if (!require(Outputs.size() < N.Operands.size(),
                 "needs a count, and a first value for each output"))
      return;
    requireType("the count", operand(0).Type, {DType::i64, {}});
    for (auto [Out, First] : llvm::zip(Outputs, llvm::drop_begin(N.Operands)))
      requireType("a carried value's next", Out.Value->Type, First->Type);
    if (const auto *Test = std::get_if<unsigned>(&N.Attr);
        Test && require(*Test < Outputs.size(), "carries no value {}", *Test))
      requireType("the condition", Outputs[*Test].Value->Type, {DType::boolean, {}});
  }

  void checkResult() {
    if (!has<unsigned>(1))
      return;
    const std::vector<Output> &Outputs = operand(0).Body->Outputs;
    unsigned Number = N.get<unsigned>();
    if (require(Number < Outputs.size(), "the {} has no result {}", keywordOf(operand(0)).str(),
                Number))
      requireType("the result", N.Type, Outputs[Number].Value->Type);
  }

  const Node &N;
  std::string Complaint;
};

} // namespace

llvm::Error verify(const Graph &G) {
  std::vector<Node *> Inputs;
  for (auto [Position, N] : llvm::enumerate(G.Nodes)) {
    auto Precedes = [&, Id = Position](const Node *X) { return belongsTo(G, X) && X->Id < Id; };
    if (N->Id != Position || !llvm::all_of(N->Operands, Precedes))
      return errorAt(N->Loc, "a node must be numbered by its position, and follow its operands");
    CLINKER_CHECK(NodeVerifier(*N).run());
    if (N->Kind == Op::Input)
      Inputs.push_back(N.get());
  }
  if (Inputs != G.Inputs)
    return errorAt(G.Loc, "a graph's inputs must be its input nodes, in their order");
  for (const Output &Out : G.Outputs)
    if (!belongsTo(G, Out.Value) || Out.Value->Body)
      return errorAt(G.Loc, "output '" + Out.Name + "' is not a tensor of its graph");
  if (!llvm::all_of(G.Effects, [&](const Node *Effect) { return belongsTo(G, Effect); }))
    return errorAt(G.Loc, "an effect is not a node of its graph");
  for (const Requirement &R : G.Requirements)
    if (llvm::StringRef(R.Message).count("{}") != R.Values.size())
      return errorAt(R.Loc, "a requirement needs one value for each {} of its message");
  return llvm::Error::success();
}

} // namespace clinker
