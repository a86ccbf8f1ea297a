#include "compiler/ir/Builder.h"

#include "llvm/ADT/STLExtras.h"

namespace clinker {

Node *Builder::add(Node N) {
  N.Id = G.Nodes.size();
  if (!N.Loc)
    N.Loc = Loc;
  Node *Added = G.Nodes.emplace_back(std::make_unique<Node>(std::move(N))).get();
  if (Added->Kind == Op::Input)
    G.Inputs.push_back(Added);
  return Added;
}

Node *Builder::clone(const Node &Like, llvm::ArrayRef<Node *> Operands) {
  Node Copy = Like;
  Copy.Operands.assign(Operands.begin(), Operands.end());
  return add(std::move(Copy));
}

Node *Builder::input(std::string Name, TensorType Type, ParameterKind Kind) {
  return add({.Kind = Op::Input, .Type = std::move(Type), .Attr = Kind, .Name = std::move(Name)});
}

Node *Builder::splat(TensorType Type, Scalar Value) {
  Value = Value.convertedTo(computedAs(Type.Element));
  return add({Op::Splat, std::move(Type), {}, Value});
}

Node *Builder::splat(TensorType Type, double Value) {
  return splat(std::move(Type), Scalar::fromFloat(DType::f64, Value));
}

Node *Builder::constant(TensorType Type, Bytes Data) {
  return add({Op::Constant, std::move(Type), {}, std::move(Data)});
}

Node *Builder::constant(TensorType Type, llvm::ArrayRef<Scalar> Elements) {
  size_t Width = size_of(Type.Element);
  auto Data = std::make_shared<std::vector<std::byte>>(Elements.size() * Width);
  for (auto [I, Element] : llvm::enumerate(Elements))
    Element.convertedTo(Type.Element).store(Data->data() + I * Width);
  return constant(std::move(Type), Bytes{*Data, Data});
}

Node *Builder::index(TensorType Type, Expr Value) {
  return add({Op::Index, std::move(Type), {}, Value});
}

Node *Builder::indexAt(const Shape &Sizes, Expr Value, llvm::ArrayRef<Expr> Unknowns,
                       llvm::ArrayRef<Node *> Tensors) {
  auto IsKnown = [&](Expr E) {
    return llvm::none_of(Unknowns, [&](Expr Unknown) {
      return E.uses(Unknown) || llvm::is_contained(E.symbols(), Unknown.atom());
    });
  };
  auto Of = [&](Expr E) { return indexAt(Sizes, E, Unknowns, Tensors); };
  if (IsKnown(Value))
    return index({DType::i64, Sizes}, Value);
  if (const Expr *Found = llvm::find(Unknowns, Value); Found != Unknowns.end()) {
    Node *X = Tensors[Found - Unknowns.begin()];
    return X->dtype() == DType::i64 ? X : cast(X, DType::i64);
  }
  if (const Atom *A = Value.atom())
    return elementwise(A->K == Atom::Quotient ? Fn::FloorDiv : Fn::Max, {Of(A->A), Of(A->B)});
  Monomial Part =
      *llvm::find_if(Value.terms(), [&](const Monomial &M) { return !IsKnown(Expr::of(M)); });
  if (Value.terms().size() > 1)
    return elementwise(Fn::Add, {Of(Expr::of(Part)), Of(Value - Expr::of(Part))});
  Expr Last = Expr::of(Part.Factors.pop_back_val());
  return elementwise(Fn::Mul, {Of(Last), Of(Expr::of(Part))});
}

Node *Builder::elementwise(Fn F, llvm::ArrayRef<Node *> Operands) {
  TensorType Type = Operands.back()->Type;
  if (infoOf(F).Takes == Signature::Compare)
    Type.Element = DType::boolean;
  return add({Op::Elementwise, std::move(Type), llvm::to_vector<3>(Operands), F});
}

Node *Builder::cast(Node *X, DType To) {
  return add({Op::Elementwise, {To, X->shape()}, {X}, Fn::Cast});
}

Node *Builder::bitcast(Node *X, DType To) {
  return add({Op::Elementwise, {To, X->shape()}, {X}, Fn::Bitcast});
}

Node *Builder::reshape(Node *X, Shape Sizes) {
  return Sizes == X->shape() ? X : add({Op::Reshape, {X->dtype(), std::move(Sizes)}, {X}});
}

Node *Builder::view(Node *X, Shape Sizes, IndexMap Map, llvm::ArrayRef<Node *> Indices) {
  if (Indices.empty() && Sizes == X->shape() && Map.Results == axesOf(Sizes))
    return X;
  Node View{Op::View, {X->dtype(), std::move(Sizes)}, {X}, std::move(Map)};
  View.Operands.append(Indices.begin(), Indices.end());
  return add(std::move(View));
}

Node *Builder::place(Node *X, Node *Base, IndexMap Map) {
  auto NeverHolds = [](Expr Guard) { return knownAtLeast(-1, Guard); };
  if (X->Type.count() == 0 || llvm::any_of(Map.Guards, NeverHolds))
    return Base;
  llvm::erase_if(Map.Guards, knownNonNegative);
  if (Map.Guards.empty())
    return view(X, Base->shape(), std::move(Map));
  return add({Op::Place, Base->Type, {X, Base}, std::move(Map)});
}

Node *Builder::broadcast(Node *X, Shape Sizes) {
  Index Axes = axesOf(Sizes);
  IndexMap Map;
  for (auto [Axis, Size] : llvm::enumerate(X->shape()))
    Map.Results.push_back(Size == 1 ? Expr(0) : Axes[Sizes.size() - X->Type.rank() + Axis]);
  return view(X, std::move(Sizes), std::move(Map));
}

Node *Builder::permute(Node *X, llvm::ArrayRef<unsigned> Order) {
  Shape Sizes;
  for (unsigned From : Order)
    Sizes.push_back(X->shape()[From]);
  IndexMap Map{Index(Order.size())};
  for (auto [From, Axis] : llvm::zip_equal(Order, axesOf(Sizes)))
    Map.Results[From] = Axis;
  return view(X, std::move(Sizes), std::move(Map));
}

Node *Builder::slice(Node *X, unsigned Axis, Expr Start, Expr Step, Expr Count) {
  Shape Sizes = X->shape();
  Sizes[Axis] = Count;
  IndexMap Map{axesOf(Sizes)};
  Map.Results[Axis] = Start + Map.Results[Axis] * Step;
  return view(X, std::move(Sizes), std::move(Map));
}

Node *Builder::insert(Node *X, Node *Base, unsigned Axis, Expr Start, int64_t Step) {
  IndexMap Map{axesOf(Base->shape())};
  Expr Distance = (Map.Results[Axis] - Start) * (Step < 0 ? -1 : 1);
  Expr Stride = std::abs(Step);
  Map.Results[Axis] = floorDiv(Distance, Stride);
  Map.Guards = {Distance, (X->shape()[Axis] - 1) * Stride - Distance, -mod(Distance, Stride)};
  return place(X, Base, std::move(Map));
}

Node *Builder::concat(llvm::ArrayRef<Node *> Parts, unsigned Axis) {
  if (Parts.size() == 1)
    return Parts[0];
  // Halving keeps the tests that an element passes logarithmic in the number of parts.
  Node *Left = concat(Parts.take_front(Parts.size() / 2), Axis);
  Node *Right = concat(Parts.drop_front(Parts.size() / 2), Axis);
  TensorType Type = Left->Type;
  Type.Sizes[Axis] = Left->shape()[Axis] + Right->shape()[Axis];
  return insert(Left, insert(Right, splat(Type, 0), Axis, Left->shape()[Axis]), Axis, 0);
}

Node *Builder::reduce(Node *X, Reduction R) {
  bool Position = givesPosition(R.How);
  TensorType Type{Position ? DType::i64 : X->dtype(), {}};
  for (auto [Axis, Size] : llvm::enumerate(X->shape()))
    if (!llvm::is_contained(R.Axes, Axis))
      Type.Sizes.push_back(Size);
  return add({Op::Reduce, std::move(Type), {X}, std::move(R)});
}

Node *Builder::scan(Node *X, Reducer How, unsigned Axis) {
  return add({Op::Scan, X->Type, {X}, Reduction{How, {Axis}}});
}

Node *Builder::check(Node *X, Node *Ok, std::string Message) {
  return add({Op::Check, X->Type, {X, Ok}, std::move(Message)});
}

Node *Builder::result(Node *Of, unsigned Number) {
  return add({Op::Result, Of->Body->Outputs[Number].Value->Type, {Of}, Number});
}

Node *Builder::same(Node *X) { return add({Op::View, X->Type, {X}, IndexMap{axesOf(X->shape())}}); }

void rewrite(Graph &G,
             llvm::function_ref<Node *(Builder &, const Node &, llvm::ArrayRef<Node *>)> Rule) {
  std::vector<std::unique_ptr<Node>> Old = std::exchange(G.Nodes, {});
  G.Inputs.clear();
  std::vector<Node *> New;
  Builder B(G);
  for (const auto &N : Old) {
    llvm::SmallVector<Node *> Operands;
    for (Node *Operand : N->Operands)
      Operands.push_back(New[Operand->Id]);
    B.Loc = N->Loc;
    Node *Value = N->Kind == Op::Input ? nullptr : Rule(B, *N, Operands);
    if (!Value)
      Value = B.clone(*N, Operands);
    if (Value->Name.empty())
      Value->Name = N->Name;
    New.push_back(Value);
  }
  for (Output &Out : G.Outputs)
    Out.Value = New[Out.Value->Id];
  for (Node *&Effect : G.Effects)
    Effect = New[Effect->Id];
}

IndexMap mapOf(const Node &N) {
  if (N.Kind != Op::Reshape)
    return N.get<IndexMap>();
  return {unflatten(flatten(axesOf(N.shape()), N.shape()), N.Operands[0]->shape())};
}

} // namespace clinker
