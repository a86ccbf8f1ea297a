#include "compiler/ir/Scalar.h"

#include "runtime/include/clinker/half.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/APSInt.h"

#include <charconv>
#include <cstring>

namespace clinker {

static const llvm::fltSemantics &semanticsOf(DType Type) {
  switch (Type) {
  case DType::f16:
    return llvm::APFloat::IEEEhalf();
  case DType::bf16:
    return llvm::APFloat::BFloat();
  case DType::f32:
    return llvm::APFloat::IEEEsingle();
  default:
    return llvm::APFloat::IEEEdouble();
  }
}

Scalar Scalar::fromFloat(DType Type, double Value) {
  if (Type == DType::boolean)
    return {Type, Value != 0};
  if (is_integer(Type)) {
    llvm::APSInt Result(8 * size_of(Type), is_unsigned(Type));
    bool Exact = false;
    llvm::APFloat(Value).convertToInteger(Result, llvm::APFloat::rmTowardZero, &Exact);
    return {Type, Result.extend(64).getZExtValue()};
  }
  if (Type == DType::f32)
    Value = static_cast<float>(Value);
  else if (Type != DType::f64)
    Value = Type == DType::f16 ? float(Half(Value)) : float(BFloat16(Value));
  return {Type, std::bit_cast<uint64_t>(Value)};
}

Scalar Scalar::fromInteger(DType Type, int64_t Value) {
  return Scalar(DType::i64, Value).convertedTo(Type);
}

Scalar Scalar::convertedTo(DType To) const {
  if (is_float(Type))
    return fromFloat(To, real());
  if (To == DType::boolean)
    return {To, Bits != 0};
  if (is_float(To)) {
    llvm::APFloat Result(semanticsOf(To));
    Result.convertFromAPInt(llvm::APInt(64, Bits), Type != DType::u64,
                            llvm::APFloat::rmNearestTiesToEven);
    return fromFloat(To, Result.convertToDouble());
  }
  unsigned Width = 8 * size_of(To);
  return {To, is_signed(To) ? static_cast<uint64_t>(llvm::SignExtend64(Bits, Width))
                            : Bits & llvm::maskTrailingOnes<uint64_t>(Width)};
}

Scalar Scalar::load(DType Type, const std::byte *Element) {
  uint64_t Raw = 0;
  std::memcpy(&Raw, Element, size_of(Type));
  if (!is_float(Type))
    return Scalar(DType::u64, Raw).convertedTo(Type);
  if (is_storage_float(Type)) {
    auto Short = static_cast<uint16_t>(Raw);
    return fromFloat(Type, Type == DType::f16 ? float(std::bit_cast<Half>(Short))
                                              : float(std::bit_cast<BFloat16>(Short)));
  }
  return Type == DType::f32 ? fromFloat(Type, std::bit_cast<float>(static_cast<uint32_t>(Raw)))
                            : Scalar(Type, Raw);
}

void Scalar::store(std::byte *Element) const {
  uint64_t Raw = Bits;
  if (Type == DType::f32)
    Raw = std::bit_cast<uint32_t>(static_cast<float>(real()));
  else if (is_storage_float(Type))
    Raw = Type == DType::f16 ? Half(real()).bits : BFloat16(real()).bits;
  std::memcpy(Element, &Raw, size_of(Type));
}

bool Scalar::is(double Value) const { return convertedTo(DType::f64).real() == Value; }

std::string Scalar::str() const {
  if (Type == DType::boolean)
    return Bits ? "true" : "false";
  if (is_integer(Type))
    return is_signed(Type) ? std::to_string(integer()) : std::to_string(Bits);
  if (real() != real())
    return "nan";
  std::array<char, 32> Buffer{};
  char *End = Type == DType::f64
                  ? std::to_chars(Buffer.begin(), Buffer.end(), real()).ptr
                  : std::to_chars(Buffer.begin(), Buffer.end(), static_cast<float>(real())).ptr;
  std::string Text(Buffer.begin(), End);
  return Text.find_first_of(".ei") == std::string::npos ? Text + ".0" : Text;
}

} // namespace clinker
