#include "passes/ConstantValue.h"

#include "compiler/ir/KnownElements.h"
#include "passes/ConstantReader.h"
#include "passes/Queries.h"
#include "runtime/include/clinker/element.h"

#include "llvm/ADT/STLExtras.h"

#include <cstring>

namespace clinker {
namespace {

/// Enough for a join of a few dozen weights, and few enough to try at every node.
constexpr unsigned MostNodes = 128;
/// A block of each operand, as doubles, stays in the first-level cache.
constexpr size_t BlockLength = 1024;
using Block = std::array<double, BlockLength>;
using Buffer = std::vector<std::byte>;

int64_t countOf(const Node &N) { return N.Type.count().constantTerm(); }

Bytes owned(Buffer Data) {
  auto Owner = std::make_shared<Buffer>(std::move(Data));
  return {*Owner, Owner};
}

/// The part of a Place that comes from its first operand.
struct Box {
  llvm::SmallVector<int64_t, 4> First, End;
};

/// Nothing unless each guard bounds one axis, as those of a join or a pad do.
std::optional<Box> boxOf(const Node &Place) {
  Index Axes = axesOf(Place.shape());
  Box B;
  for (Expr Size : Place.shape()) {
    B.First.push_back(0);
    B.End.push_back(Size.constantTerm());
  }
  for (Expr Guard : Place.get<IndexMap>().Guards) {
    int64_t Margin = Guard.constantTerm();
    size_t Rising = llvm::find(Axes, Guard - Margin) - Axes.begin();
    size_t Falling = llvm::find(Axes, Margin - Guard) - Axes.begin();
    if (Guard.constant() || (Rising == Axes.size() && Falling == Axes.size()))
      return std::nullopt;
    if (Rising < Axes.size())
      B.First[Rising] = std::max(B.First[Rising], -Margin);
    else
      B.End[Falling] = std::min(B.End[Falling], Margin + 1);
  }
  return B;
}

bool isComputable(const Node &N) {
  auto IsFixed = [](Expr E) { return E.symbols().empty(); };
  switch (N.Kind) {
  case Op::Constant:
  case Op::Splat:
  case Op::Reshape:
    return true;
  case Op::View:
  case Op::Place:
    return llvm::all_of(N.get<IndexMap>().Results, IsFixed) &&
           (N.Kind == Op::View ? isPlainView(N) : boxOf(N).has_value());
  case Op::Elementwise:
    // Arithmetic in f16 or bf16 waits for specialize-dtypes, which decides where it is rounded.
    return N.is(Fn::Cast) || N.is(Fn::Bitcast) ||
           (!N.is(Fn::Threefry) && !is_storage_float(N.Operands.back()->dtype()));
  case Op::Reduce:
    return N.get<Reduction>().How <= Reducer::Min && !is_storage_float(N.dtype());
  default:
    return false;
  }
}

bool addWork(const Node &N, ConstantWork &Work, unsigned &Budget) {
  if (Budget == 0 || N.Type.count().constant().value_or(0) == 0 || !isComputable(N))
    return false;
  --Budget;
  Work.MostElements = std::max(Work.MostElements, countOf(N));
  if (N.Kind == Op::Constant)
    Work.Sources.insert(&N);
  return llvm::all_of(N.Operands, [&](const Node *X) { return addWork(*X, Work, Budget); });
}

/// The elements of X at an index over `Sizes`.
Bytes viewed(const Node &X, const Shape &Sizes, Index At) {
  Node Source{Op::Constant, X.Type, {}, constantValue(X)};
  auto Reader =
      ConstantReader::of({Op::View, {X.dtype(), Sizes}, {&Source}, IndexMap{std::move(At)}});
  std::optional<Bytes> Shared = Reader->contiguous();
  return Shared ? *Shared : Reader->copy();
}

Bytes filled(const Node &Splat) {
  size_t Width = size_of(Splat.dtype());
  Buffer Data(countOf(Splat) * Width);
  Splat.get<Scalar>().convertedTo(Splat.dtype()).store(Data.data());
  for (size_t Done = Width; Done < Data.size(); Done *= 2)
    std::memcpy(&Data[Done], Data.data(), std::min(Done, Data.size() - Done));
  return owned(std::move(Data));
}

Bytes placed(const Node &N) {
  Box B = *boxOf(N);
  Bytes Base = constantValue(*N.Operands[1]);
  Shape Sizes;
  for (auto [First, End] : llvm::zip_equal(B.First, B.End))
    Sizes.push_back(std::max<int64_t>(End - First, 0));
  if (product(Sizes) == 0)
    return Base;
  Index Within = axesOf(Sizes);
  for (auto [Position, First] : llvm::zip_equal(Within, B.First))
    Position = Position + First;
  Bytes Part = viewed(*N.Operands[0], Sizes,
                      Substitution(axesOf(N.shape()), Within)(N.get<IndexMap>().Results));
  Buffer Data(Base.view.begin(), Base.view.end());
  size_t Width = size_of(N.dtype());
  int64_t Length = Sizes.empty() ? 1 : Sizes.back().constantTerm();
  for (int64_t Start = 0; Start < product(Sizes).constantTerm(); Start += Length) {
    int64_t Offset = 0, Stride = 1, Rest = Start;
    for (size_t Axis = Sizes.size(); Axis-- > 0; Rest /= Sizes[Axis].constantTerm()) {
      Offset += (B.First[Axis] + Rest % Sizes[Axis].constantTerm()) * Stride;
      Stride *= N.shape()[Axis].constantTerm();
    }
    std::memcpy(&Data[Offset * Width], &Part.view[Start * Width], Length * Width);
  }
  return owned(std::move(Data));
}

/// Whether computing in doubles and rounding once gives what `fold` does.
bool suitsBlocks(const Node &N) {
  DType From = N.Operands[0]->dtype();
  return is_float(N.dtype()) && (is_float(From) || size_of(From) < sizeof(double)) &&
         llvm::is_contained({Fn::Cast, Fn::Add, Fn::Sub, Fn::Mul, Fn::Div}, N.get<Fn>());
}

void combine(Fn F, Block &A, const Block &B) {
  auto Each = [&](auto Operator) { std::ranges::transform(A, B, A.begin(), Operator); };
  if (F == Fn::Add)
    Each(std::plus());
  else if (F == Fn::Sub)
    Each(std::minus());
  else if (F == Fn::Mul)
    Each(std::multiplies());
  else if (F == Fn::Div)
    Each(std::divides());
}

/// `Operands` has no bytes for a splat.
void computeInBlocks(const Node &N, llvm::ArrayRef<Bytes> Operands, std::byte *To) {
  std::array<Block, 2> Values{};
  for (size_t Done = 0, Count = countOf(N); Done < Count; Done += BlockLength) {
    size_t Length = std::min(BlockLength, Count - Done);
    for (size_t I = 0; I < Operands.size(); ++I) {
      if (const Scalar *Value = splatValue(*N.Operands[I]))
        Values[I].fill(Value->convertedTo(DType::f64).real());
      else
        visit_dtype(N.Operands[I]->dtype(), [&]<typename T>(T) {
          std::copy_n(reinterpret_cast<const T *>(Operands[I].view.data()) + Done, Length,
                      Values[I].begin());
        });
    }
    combine(N.get<Fn>(), Values[0], Values[1]);
    visit_dtype(N.dtype(), [&]<typename T>(T) {
      if constexpr (!std::is_integral_v<T>)
        std::copy_n(Values[0].begin(), Length, reinterpret_cast<T *>(To) + Done);
    });
  }
}

Bytes computed(const Node &N) {
  if (N.is(Fn::Bitcast))
    return constantValue(*N.Operands[0]);
  llvm::SmallVector<Bytes, 3> Operands;
  for (const Node *X : N.Operands)
    Operands.push_back(splatValue(*X) ? Bytes() : constantValue(*X));
  Buffer Data(countOf(N) * size_of(N.dtype()));
  if (suitsBlocks(N)) {
    computeInBlocks(N, Operands, Data.data());
    return owned(std::move(Data));
  }
  llvm::SmallVector<Scalar, 3> Values(Operands.size());
  for (int64_t At = 0, Count = countOf(N); At < Count; ++At) {
    for (auto [Value, X, Dense] : llvm::zip_equal(Values, N.Operands, Operands))
      Value = splatValue(*X) ? *splatValue(*X)
                             : Scalar::load(X->dtype(), &Dense.view[At * size_of(X->dtype())]);
    fold(N.get<Fn>(), Values, N.dtype()).store(&Data[At * size_of(N.dtype())]);
  }
  return owned(std::move(Data));
}

/// Floats are accumulated in f64.
Bytes reduced(const Node &N) {
  const auto &R = N.get<Reduction>();
  const Node &X = *N.Operands[0];
  Shape Sizes = N.shape();
  for (unsigned Axis : R.Axes)
    Sizes.push_back(X.shape()[Axis]);
  Index All = axesOf(Sizes), At(llvm::ArrayRef(All).take_front(N.Type.rank()));
  for (auto [Number, Axis] : llvm::enumerate(R.Axes))
    At.insert(At.begin() + Axis, All[N.Type.rank() + Number]);
  Bytes Rows = viewed(X, Sizes, At);

  DType Type = N.dtype(), Wide = is_float(Type) ? DType::f64 : Type;
  size_t Width = size_of(Type), Length = countOf(X) / countOf(N);
  Buffer Data(countOf(N) * Width);
  const std::byte *Next = Rows.view.data();
  for (size_t Place = 0; Place < Data.size(); Place += Width) {
    Scalar Total = Scalar::load(Type, Next).convertedTo(Wide);
    for (size_t K = 1; Next += Width, K < Length; ++K)
      Total = fold(operatorOf(R.How), {Total, Scalar::load(Type, Next)}, Wide);
    Total.convertedTo(Type).store(&Data[Place]);
  }
  return owned(std::move(Data));
}

} // namespace

std::optional<ConstantWork> constantWork(const Node &N) {
  ConstantWork Work;
  unsigned Budget = MostNodes;
  return addWork(N, Work, Budget) ? std::optional(Work) : std::nullopt;
}

Bytes constantValue(const Node &N) {
  switch (N.Kind) {
  case Op::Constant:
    return N.get<Bytes>();
  case Op::Splat:
    return filled(N);
  case Op::Reshape:
    return constantValue(*N.Operands[0]);
  case Op::View:
    return viewed(*N.Operands[0], N.shape(), N.get<IndexMap>().Results);
  case Op::Place:
    return placed(N);
  case Op::Reduce:
    return reduced(N);
  default:
    return computed(N);
  }
}

} // namespace clinker
