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

Node *gatherOr(Builder &B, Node *X, Node *Keys, Expr Key, Index At, Node *Otherwise) {
  Node *Inside = B.elementwise(Fn::Max, {Keys, B.splat(Keys->Type, 0)});
  // A source that is empty at run time has no element 0 to read in place of a missing one.
  Node *Gathered = B.place(B.view(X, Keys->shape(), {std::move(At), {}, {Key}}, Inside), Otherwise,
                           {axesOf(Keys->shape()), {X->Type.count() - 1}});
  return B.elementwise(Fn::Select, {picksElement(B, Keys), Gathered, Otherwise});
}

} // namespace clinker
