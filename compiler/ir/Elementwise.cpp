#include "compiler/ir/Elementwise.h"

#include <cmath>

namespace clinker {
namespace {

const FnInfo Table[] = {
#define ELEMENTWISE(Id, Name, Arity, Takes, Cost, OnFloats, OnIntegers, FloatCode, IntegerCode)    \
  {Name, Arity, Signature::Takes, Cost, FloatCode, IntegerCode},
#include "compiler/ir/Elementwise.def"
};

/// The vocabulary of the table's fold columns, at one dtype.
struct Folder {
  using U = uint64_t;
  static constexpr int NONE = 0;
  DType Type;

  bool less(int64_t I, int64_t J) const { return Type == DType::u64 ? U(I) < U(J) : I < J; }
  int64_t invert(int64_t I) const { return Type == DType::boolean ? !I : ~I; }
  bool overWide(int64_t Count) const { return U(Count) >= 8 * size_of(Type); }
  U shiftLeft(int64_t I, int64_t J) const { return overWide(J) ? 0 : U(I) << J; }
  U shiftRight(int64_t I, int64_t J) const {
    if (is_signed(Type))
      return I >> (overWide(J) ? 63 : J);
    return overWide(J) ? 0 : U(I) >> J;
  }
  int64_t truncModulo(int64_t I, int64_t J) const {
    if (Type == DType::u64)
      return J == 0 ? 0 : int64_t(U(I) % U(J));
    return J == 0 || J == -1 ? 0 : I % J;
  }
  U floorModulo(int64_t I, int64_t J) const {
    int64_t Rest = truncModulo(I, J);
    return Rest != 0 && less(Rest, 0) != less(J, 0) ? Rest + J : Rest;
  }
  U floorDivide(int64_t I, int64_t J) const {
    if (J == 0 || Type == DType::u64)
      return J == 0 ? 0 : U(I) / U(J);
    return J == -1 ? 0 - U(I) : I / J - (I % J != 0 && (I < 0) != (J < 0));
  }
  U power(int64_t I, int64_t J) const {
    if (less(J, 0) && I != 1 && I != -1)
      return 0;
    U Result = 1;
    for (U Base = I, Count = J; Count != 0; Count >>= 1, Base *= Base)
      Result *= Count & 1 ? Base : 1;
    return Result;
  }
  static double floorModulo(double A, double B) {
    double Rest = std::fmod(A, B);
    if (Rest == 0)
      return std::copysign(0.0, B);
    return (Rest < 0) != (B < 0) ? Rest + B : Rest;
  }
  static double floorDivide(double A, double B) {
    if (B == 0)
      return A / B;
    double Rest = std::fmod(A, B);
    double Whole = std::nearbyint((A - Rest) / B) - (Rest != 0 && (Rest < 0) != (B < 0));
    return Whole == 0 ? std::copysign(0.0, A / B) : Whole;
  }

  // NOLINTBEGIN(readability-identifier-naming, bugprone-branch-clone)
  double onFloats(Fn F, double a, double b, double c) const {
    switch (F) {
#define ELEMENTWISE(Id, Name, Arity, Takes, Cost, OnFloats, ...)                                   \
  case Fn::Id:                                                                                     \
    return OnFloats;
#include "compiler/ir/Elementwise.def"
    }
    return NONE;
  }
  U onIntegers(Fn F, int64_t i, int64_t j) const {
    switch (F) {
#define ELEMENTWISE(Id, Name, Arity, Takes, Cost, OnFloats, OnIntegers, ...)                       \
  case Fn::Id:                                                                                     \
    return OnIntegers;
#include "compiler/ir/Elementwise.def"
    }
    return NONE;
  }
  // NOLINTEND(readability-identifier-naming, bugprone-branch-clone)
};

} // namespace

const FnInfo &infoOf(Fn F) { return Table[static_cast<size_t>(F)]; }

std::optional<Fn> fnNamed(llvm::StringRef Name) {
  for (const FnInfo &Row : Table)
    if (Row.Name == Name)
      return static_cast<Fn>(&Row - Table);
  return std::nullopt;
}

bool accepts(Signature Takes, DType Operand) {
  switch (Takes) {
  case Signature::Float:
    return is_float(Operand);
  case Signature::Integer:
    return is_integer(Operand);
  case Signature::Number:
    return Operand != DType::boolean;
  case Signature::Bits:
    return !is_float(Operand);
  default:
    return true;
  }
}

Scalar fold(Fn F, llvm::ArrayRef<Scalar> Operands, DType Result) {
  Scalar A = Operands[0], B = Operands[Operands.size() > 1], C = Operands.back();
  if (F == Fn::Select)
    return A.integer() ? B : C;
  if (F == Fn::Cast)
    return A.convertedTo(Result);
  if (F == Fn::Bitcast) {
    std::array<std::byte, 8> Element{};
    A.store(Element.data());
    return Scalar::load(Result, Element.data());
  }
  Folder Of{A.dtype()};
  if (is_float(A.dtype()))
    return Scalar::fromFloat(Result, Of.onFloats(F, A.real(), B.real(), C.real()));
  return Scalar::fromInteger(Result, int64_t(Of.onIntegers(F, A.integer(), B.integer())));
}

} // namespace clinker
