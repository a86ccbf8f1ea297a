#include "passes/SizeProgram.h"

#include "compiler/schedule/Cost.h"

namespace clinker {

using format::SizeId;
using format::SizeOp;

SizeId SizeProgram::step(SizeOp Op, int64_t A, int64_t B) {
  auto [It, IsNew] = Steps.try_emplace({Op, A, B}, Into.sizes.size());
  if (IsNew)
    Into.sizes.push_back({Op, A, B});
  return It->second;
}

SizeId SizeProgram::of(const Atom &A) {
  if (std::optional<format::DeviceFact> Fact = factOf(A))
    return step(SizeOp::device, int64_t(*Fact));
  if (A.K == Atom::Symbol) {
    auto Number = llvm::find(Into.symbols, A.Name) - Into.symbols.begin();
    if (size_t(Number) == Into.symbols.size())
      Into.symbols.push_back(A.Name);
    return step(SizeOp::symbol, Number);
  }
  assert(A.Variables.empty() && "the host knows only sizes");
  SizeId First = of(A.A);
  if (A.K == Atom::Alias)
    return First;
  return step(A.K == Atom::Quotient ? SizeOp::floor_divide : SizeOp::maximum, First, of(A.B));
}

SizeId SizeProgram::of(Expr E) {
  if (std::optional<int64_t> Fixed = E.constant())
    return step(SizeOp::constant, *Fixed);
  if (auto Found = Known.find(E.pointer()); Found != Known.end())
    return Found->second;
  std::optional<SizeId> Sum;
  for (const Monomial &M : E.terms()) {
    std::optional<SizeId> Product;
    if (M.Coefficient != 1 || M.Factors.empty())
      Product = of(M.Coefficient);
    for (const Atom *Factor : M.Factors)
      Product = Product ? step(SizeOp::multiply, *Product, of(*Factor)) : of(*Factor);
    Sum = Sum ? step(SizeOp::add, *Sum, *Product) : *Product;
  }
  return Known[E.pointer()] = *Sum;
}

SizeId SizeProgram::largest(llvm::ArrayRef<Expr> Sizes) {
  SizeId Most = of(Sizes.front());
  for (Expr Size : Sizes.drop_front())
    Most = step(SizeOp::maximum, Most, of(Size));
  return Most;
}

SizeId SizeProgram::allHold(llvm::ArrayRef<Expr> Guards) {
  if (Guards.empty())
    return of(1);
  Index Shortfalls;
  for (Expr Guard : Guards)
    Shortfalls.push_back(-Guard);
  SizeId Worst = largest(Shortfalls), Least = step(SizeOp::multiply, Worst, of(-1));
  return step(SizeOp::add, Least, of(1));
}

} // namespace clinker
