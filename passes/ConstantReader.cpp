#include "passes/ConstantReader.h"

#include "passes/Queries.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <cstring>

namespace clinker {

/// A transpose reads this many lines of the source side by side, which the cache keeps.
static constexpr int64_t StripWidth = 32;

std::optional<ConstantReader> ConstantReader::of(const Node &N) {
  const Node &Source = isPlainView(N) ? *N.Operands[0] : N;
  if (Source.Kind != Op::Constant || !N.Type.count().constant())
    return std::nullopt;
  Index At = isPlainView(N) ? N.get<IndexMap>().Results : axesOf(N.shape());
  Expr Offset = flatten(At, Source.shape());
  if (N.Type.count() == 0 || !Offset.symbols().empty())
    return std::nullopt;
  return ConstantReader(Source, N.shape(), Offset);
}

ConstantReader::ConstantReader(const Node &Source, llvm::ArrayRef<Expr> Sizes, Expr Offset)
    : Source(&Source), Strided(Offset.constantTerm()), Rest(Offset - Strided) {
  Index Variables = axesOf(Sizes);
  for (auto [Variable, Size] : llvm::reverse(llvm::zip_equal(Variables, Sizes))) {
    if (Size == 1)
      continue;
    int64_t Stride = divideTerms(Rest, Variable).first.constantTerm();
    Rest = Rest - Variable * Stride;
    Axes.push_back({Variable.atom(), Size.constantTerm(), Stride, Count});
    Count *= Size.constantTerm();
  }
}

int64_t ConstantReader::evaluate(Expr E) const {
  int64_t Sum = 0;
  for (const Monomial &M : E.terms()) {
    int64_t Term = M.Coefficient;
    for (const Atom *A : M.Factors) {
      if (A->K == Atom::Quotient)
        Term *= llvm::divideFloorSigned(evaluate(A->A), std::max<int64_t>(evaluate(A->B), 1));
      else if (A->K == Atom::Positive)
        Term *= std::max<int64_t>(evaluate(A->A), 0);
      else
        Term *= llvm::find_if(Axes, [&](const Axis &X) { return X.Variable == A; })->Position;
    }
    Sum += Term;
  }
  return Sum;
}

inline int64_t ConstantReader::nextOffset() {
  static const Expr Zero = 0;
  int64_t Offset = Rest == Zero ? Strided : Strided + evaluate(Rest);
  for (Axis &X : Axes) {
    Strided += X.Stride;
    if (++X.Position < X.Size)
      break;
    Strided -= X.Stride * X.Size;
    X.Position = 0;
  }
  return Offset;
}

Scalar ConstantReader::next() {
  DType Type = Source->dtype();
  return Scalar::load(Type, Source->get<Bytes>().view.data() + nextOffset() * size_of(Type));
}

std::optional<Bytes> ConstantReader::contiguous() const {
  int64_t Dense = 1;
  for (const Axis &X : Axes) {
    if (X.Stride != Dense)
      return std::nullopt;
    Dense *= X.Size;
  }
  if (Rest != 0)
    return std::nullopt;
  const auto &[All, Owner] = Source->get<Bytes>();
  size_t Width = size_of(Source->dtype());
  return Bytes{All.subspan(Strided * Width, Count * Width), Owner};
}

/// Takes an axis that its stride alone walks out of `Axes`; an axis of size 1 for any other.
ConstantReader::Axis ConstantReader::takeAxis(const Axis *Wanted) {
  if (Wanted == Axes.end() || Rest.uses(Expr::of(Wanted->Variable)))
    return {nullptr, 1};
  Axis Taken = *Wanted;
  Axes.erase(Wanted);
  return Taken;
}

/// Copies a plane at a time: the result's rows, across the axis along which the source runs.
template <size_t Width> void ConstantReader::copyElements(std::byte *To) {
  const std::byte *From = Source->get<Bytes>().view.data();
  Axis Row = takeAxis(Axes.begin());
  auto IsNearer = [&](const Axis &X) { return std::abs(X.Stride) == 1 && Row.Stride != 1; };
  Axis Across = takeAxis(llvm::find_if(Axes, IsNearer));
  for (int64_t Plane = 0; Plane < Count / (Row.Size * Across.Size); ++Plane) {
    int64_t Place = 0;
    for (const Axis &X : Axes)
      Place += X.Position * X.Pitch;
    const std::byte *Corner = From + nextOffset() * int64_t(Width);
    if (Row.Stride == 1) {
      std::memcpy(To + Place * Width, Corner, Row.Size * Width);
      continue;
    }
    for (int64_t First = 0; First < Row.Size; First += StripWidth)
      for (int64_t I = 0; I < Across.Size; ++I)
        for (int64_t J = First; J < std::min(First + StripWidth, Row.Size); ++J)
          std::memcpy(To + (Place + I * Across.Pitch + J) * Width,
                      Corner + (I * Across.Stride + J * Row.Stride) * int64_t(Width), Width);
  }
}

Bytes ConstantReader::copy() {
  size_t Width = size_of(Source->dtype());
  auto Data = std::make_shared<std::vector<std::byte>>(Count * Width);
  if (Width == 1)
    copyElements<1>(Data->data());
  else if (Width == 2)
    copyElements<2>(Data->data());
  else if (Width == 4)
    copyElements<4>(Data->data());
  else
    copyElements<8>(Data->data());
  return {*Data, Data};
}

} // namespace clinker
