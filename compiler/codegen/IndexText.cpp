// The text of index expressions. Arithmetic is unsigned, so that terms may wrap on the way to a
// result that fits. No division reaches the hardware: a driver turns one by a constant into a
// product, and the host does the same for one by a run-time size.

#include "compiler/codegen/KernelText.h"

#include "llvm/ADT/StringExtras.h"

#include <fmt/core.h>

namespace clinker {

std::string KernelText::indexType(bool Signed) const {
  return std::string(Signed ? "" : "u") + (WideIndices ? "long" : "int");
}

std::string KernelText::quotient(const Atom &A) {
  std::string Numerator = index(A.A);
  if (!A.A.atom())
    Numerator = "(" + Numerator + ")";
  // For a negative n, floor(n / d) is ~(~n / d).
  std::string Sign;
  if (!knownNonNegative(A.A)) {
    Sign = uniqueName("sign");
    line(fmt::format("const {} {} = ({}){} >> {};", indexType(), Sign, indexType(true), Numerator,
                     WideIndices ? 63 : 31));
    Numerator = fmt::format("({} ^ {})", Numerator, Sign);
  }
  std::string Text;
  if (std::optional<int64_t> Fixed = A.B.constant()) {
    Text = std::has_single_bit<uint64_t>(*Fixed)
               ? fmt::format("{} >> {}", Numerator, std::countr_zero<uint64_t>(*Fixed))
               : fmt::format("{} / {}", Numerator, *Fixed);
  } else {
    std::string Multiplier = parameter(
        {.K = KernelParameter::Multiplier, .Value = A.B, .Wide = WideIndices}, "multiplier");
    std::string Shift = parameter({.K = KernelParameter::Shift, .Value = A.B}, "shift");
    Text =
        fmt::format("{}({}, {}, {})", helpers("clk_divide", WideIndices ? DType::u64 : DType::u32),
                    Numerator, Multiplier, Shift);
  }
  return Sign.empty() ? Text : fmt::format("({}) ^ {}", Text, Sign);
}

std::string KernelText::atom(const Atom *A, bool Wide) {
  if (A->Variables.empty()) {
    std::string Stem = A->K == Atom::Symbol  ? identifierText(A->Name) + "_size"
                       : A->K == Atom::Alias ? A->Name
                                             : "size";
    return parameter(
        {.K = KernelParameter::Size, .Value = Expr::of(A), .Wide = Wide || WideIndices}, Stem);
  }
  const Term *Value = lookedUp(A);
  std::string Name;
  if (A->K == Atom::Variable && !Value) {
    Name = A->Name;
  } else if (const std::string *Known = recall(A)) {
    Name = *Known;
  } else {
    std::string Text = Value ? scalarValue(Value)
                       : A->K == Atom::Quotient
                           ? quotient(*A)
                           : fmt::format("max(({0})({1}), ({0})0)", indexType(true), index(A->A));
    Name = remember(A, uniqueName("q"));
    line(fmt::format("const {} {} = {};", indexType(), Name, Text));
  }
  if (!Wide || WideIndices)
    return Name;
  return (knownNonNegative(Expr::of(A)) ? "(ulong)" : "(ulong)(int)") + Name;
}

std::string KernelText::sum(Expr E, bool Wide) {
  std::string Added, Subtracted;
  for (const Monomial &M : E.terms()) {
    uint64_t Magnitude = M.Coefficient < 0 ? 0 - uint64_t(M.Coefficient) : M.Coefficient;
    std::vector<std::string> Factors;
    if (Magnitude != 1 || M.Factors.empty())
      Factors.push_back(Magnitude <= INT32_MAX ? std::to_string(Magnitude)
                        : Wide || WideIndices  ? fmt::format("{}UL", Magnitude)
                                               : fmt::format("{}U", uint32_t(Magnitude)));
    for (const Atom *A : M.Factors)
      Factors.push_back(atom(A, Wide));
    if (M.Coefficient < 0)
      Subtracted += " - " + llvm::join(Factors, " * ");
    else
      Added += (Added.empty() ? "" : " + ") + llvm::join(Factors, " * ");
  }
  return (Added.empty() ? "0" : Added) + Subtracted;
}

std::string KernelText::index(Expr E) { return sum(E, false); }
std::string KernelText::wideValue(Expr E) { return sum(E, true); }

std::string KernelText::offset(Expr E) {
  // A signed base lets the driver fold the constant into the address of an instruction.
  int64_t Constant = E.constantTerm();
  Expr Base = E - Constant;
  if (Base == 0)
    return std::to_string(Constant);
  const std::string *Known = recall(Base.pointer());
  std::string Name = Known ? *Known : "";
  if (!Known) {
    std::string Text = index(Base);
    Name = remember(Base.pointer(), uniqueName("o"));
    // A CPU's addresses take a constant for free only if it is added in 64 bits.
    if (Target.serial() && !WideIndices)
      line(fmt::format("const long {} = (int)({});", Name, Text));
    else
      line(fmt::format("const {} {} = {};", indexType(true), Name, Text));
  }
  if (Constant == 0)
    return Name;
  return fmt::format("{} {} {}", Name, Constant < 0 ? '-' : '+', std::abs(Constant));
}

std::string KernelText::condition(llvm::ArrayRef<Expr> Guards) {
  std::vector<std::string> Tests;
  for (Expr Guard : Guards) {
    int64_t Constant = Guard.constantTerm();
    Expr Rest = Guard - Constant;
    bool Falls = !Rest.terms().empty() && llvm::all_of(Rest.terms(), [](const Monomial &M) {
      return M.Coefficient < 0 || Expr::of(M).variables().empty();
    });
    // Written as "position < limit" where that is what it means, and as "position >= limit" else.
    Expr Moving = 0;
    for (const Monomial &M : Rest.terms())
      if (!Expr::of(M).variables().empty())
        Moving = Moving + Expr::of(M);
    Expr Fixed = Guard - Moving;
    std::string Left = offset(Falls ? -Moving : Moving);
    Tests.push_back(Left + (Falls ? " < " : " >= ") + offset(Falls ? Fixed + 1 : -Fixed));
  }
  return llvm::join(Tests, " && ");
}

} // namespace clinker
