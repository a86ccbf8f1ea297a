#include "compiler/ir/IndexMap.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

namespace clinker {

std::string shapeText(llvm::ArrayRef<Expr> Sizes) {
  return "[" + llvm::join(llvm::map_range(Sizes, [](Expr E) { return E.str(); }), ", ") + "]";
}

Index axesOf(llvm::ArrayRef<Expr> Sizes, llvm::StringRef Prefix) {
  Index Axes;
  for (Expr Size : Sizes)
    Axes.push_back(Expr::variable(Prefix.str() + std::to_string(Axes.size()), Size));
  return Axes;
}

Expr flatten(llvm::ArrayRef<Expr> At, llvm::ArrayRef<Expr> Sizes) {
  Expr Offset = 0;
  for (auto [Position, Size] : llvm::zip_equal(At, Sizes))
    Offset = Offset * Size + Position;
  return Offset;
}

Index unflatten(Expr Offset, llvm::ArrayRef<Expr> Sizes) {
  Index At(Sizes.size());
  if (llvm::is_contained(Sizes, Expr(0)))
    return At;
  const Expr *Outermost = llvm::find_if(Sizes, [](Expr Size) { return Size != 1; });
  for (size_t Axis = Sizes.size(); Axis-- > 0;) {
    if (&Sizes[Axis] == Outermost) {
      At[Axis] = Offset;
      break;
    }
    At[Axis] = mod(Offset, Sizes[Axis]);
    Offset = floorDiv(Offset, Sizes[Axis]);
  }
  return At;
}

} // namespace clinker
