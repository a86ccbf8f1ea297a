#include "compiler/ir/Scatter.h"

#include "llvm/ADT/STLExtras.h"

namespace clinker {

std::pair<Shape, Shape> partSizes(const Shape &Sizes, llvm::ArrayRef<unsigned> Axes) {
  Shape Along, Others;
  for (auto [Axis, Size] : llvm::enumerate(Sizes))
    (llvm::is_contained(Axes, Axis) ? Along : Others).push_back(Size);
  return {Along, Others};
}

Index keyedIndex(const Shape &Sizes, llvm::ArrayRef<unsigned> Axes, Expr Key, Index Others) {
  for (auto [Axis, At] : llvm::zip_equal(Axes, unflatten(Key, partSizes(Sizes, Axes).first)))
    Others.insert(Others.begin() + Axis, At);
  return Others;
}

Node *extendKeys(Builder &B, Node *Keys, Node *Positions, Expr Extent) {
  if (Positions->dtype() != DType::i64)
    Positions = B.cast(Positions, DType::i64);
  if (!Keys)
    return Positions;
  Node *Scaled = B.elementwise(Fn::Mul, {Keys, B.index(Keys->Type, Extent)});
  return B.elementwise(Fn::Add, {Scaled, Positions});
}

Node *picksElement(Builder &B, Node *Keys) {
  return B.elementwise(Fn::Le, {B.splat(Keys->Type, 0), Keys});
}

Node *scatter(Builder &B, Node *Base, Node *Updates, Node *Keys, const Reduction &R) {
  const Shape &Sizes = Base->shape();
  if (Updates->Type.count() == 0 || Base->Type.count() == 0)
    return Base;
  if (Updates->shape().back() != 1)
    return B.add({Op::Scatter, Base->Type, {Base, Updates, Keys}, R});
  auto [Along, Row] = partSizes(axesOf(Sizes), R.Axes);
  Row.push_back(0);
  Node *Position = B.index({DType::i64, Sizes}, flatten(Along, partSizes(Sizes, R.Axes).first));
  Node *Hit = B.elementwise(Fn::Eq, {B.view(Keys, Sizes, {Row}), Position});
  Node *Combined = B.elementwise(R.How == Reducer::Sum ? Fn::Add : Fn::Max,
                                 {Base, B.view(Updates, Sizes, {Row})});
  return B.elementwise(Fn::Select, {Hit, Combined, Base});
}

Node *gatherOr(Builder &B, Node *X, llvm::ArrayRef<unsigned> Axes, Node *Keys, const Index &Others,
               Node *Otherwise) {
  // A negative key reads element 0, which an axis that is empty at run time has to be given.
  Shape Sizes = X->shape();
  for (unsigned Axis : Axes)
    Sizes[Axis] = max(Sizes[Axis], 1);
  IndexMap Own{axesOf(Sizes)};
  for (unsigned Axis : Axes)
    Own.Guards.push_back(X->shape()[Axis] - 1 - Own.Results[Axis]);
  Node *Padded = B.place(X, B.splat({X->dtype(), Sizes}, 0), std::move(Own));
  Node *Left = B.elementwise(Fn::Max, {Keys, B.splat(Keys->Type, 0)});
  IndexMap Map{keyedIndex(Sizes, Axes, 0, Others)};
  llvm::SmallVector<Node *> Positions;
  for (unsigned Axis : llvm::reverse(Axes)) {
    Map.Results[Axis] = Expr::variable("v" + std::to_string(Axis), Sizes[Axis]);
    Map.Lookups.push_back(Map.Results[Axis]);
    Node *Extent = B.index(Keys->Type, Sizes[Axis]);
    Positions.push_back(Axis == Axes.front() ? Left : B.elementwise(Fn::Mod, {Left, Extent}));
    Left = B.elementwise(Fn::FloorDiv, {Left, Extent});
  }
  Node *Gathered = B.view(Padded, Keys->shape(), std::move(Map), Positions);
  return B.elementwise(Fn::Select, {picksElement(B, Keys), Gathered, Otherwise});
}

} // namespace clinker
