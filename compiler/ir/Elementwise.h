// The elementwise operators of Elementwise.def, and what they give on constants.
#pragma once

#include "compiler/ir/Scalar.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

namespace clinker {

enum class Fn : uint8_t {
#define ELEMENTWISE(Id, ...) Id,
#include "compiler/ir/Elementwise.def"
};

/// The dtypes that an operator takes. Its operands and its result share one, unless said here.
enum class Signature : uint8_t {
  Float,
  Integer,
  Number, ///< floats and integers
  Bits,   ///< integers and bool
  Any,
  Compare, ///< any, and the result is bool
  Special, ///< select(bool, T, T), cast(any), and bitcast between numbers of one size
};

struct FnInfo {
  llvm::StringRef Name;
  unsigned Arity;
  Signature Takes;
  unsigned Cost;
  llvm::StringRef FloatCode, IntegerCode;
};

const FnInfo &infoOf(Fn F);
std::optional<Fn> fnNamed(llvm::StringRef Name);
bool accepts(Signature Takes, DType Operand);
/// What a kernel would give, to within the operator's rounding.
Scalar fold(Fn F, llvm::ArrayRef<Scalar> Operands, DType Result);

} // namespace clinker
