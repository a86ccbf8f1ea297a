// Loads and stores, each as wide as its stride, alignment and guards allow.

#include "compiler/codegen/Evaluator.h"

#include "llvm/Support/MathExtras.h"

#include <fmt/core.h>

namespace clinker {

/// Lanes up to this far apart come faster from whole vectors than one by one.
static constexpr int64_t LargestVectorStride = 4;

std::optional<Expr> strideOf(Expr Offset, Expr Variable) {
  if (!Offset.uses(Variable))
    return 0;
  auto [Stride, Rest] = divideTerms(Offset, Variable);
  if (Rest.uses(Variable) || !Stride.variables().empty())
    return std::nullopt;
  return Stride;
}

std::optional<Expr> strideOf(const Term *Load, Expr Variable) {
  if (llvm::any_of(Load->Lookups, [&](const Term *T) { return T->uses(Variable); }))
    return std::nullopt;
  return strideOf(Load->At, Variable);
}

bool Evaluator::knownMultiple(Expr E, int64_t Factor) const {
  for (auto [Size, Known] : Multiples)
    if (Known % Factor == 0 && !Size.constant())
      E = divideTerms(E, Size).second;
  return llvm::all_of(E.terms(), [&](const Monomial &M) { return M.Coefficient % Factor == 0; });
}

const Term *Evaluator::asPlainVector(const Term *T) {
  unsigned Lanes = T->lanes();
  Index Guards;
  for (; T->K == Term::Guarded && T->Operands[1] == literal(T->Type, 0); T = T->Operands[0])
    Guards.append(T->Guards);
  if (T->K != Term::Load || Lanes == 1 || strideOf(T, laneVariable(Lanes)) != Expr(1))
    return nullptr;
  Guards.append(T->Guards);
  auto [Shared, PerLane] = splitGuards(Guards, Lanes);
  bool Plain = PerLane.empty() && knownMultiple(laneOf(T->At, Lanes, 0)[0], Lanes);
  return Plain ? load(T->From, T->At, Shared) : nullptr;
}

bool Evaluator::readsPlainVectors(const Term *T) {
  bool Plain = true;
  forEachTerm(T, [&](const Term *Part) {
    if (Part->lanes() > 1)
      Plain &= Part->K == Term::Load ? asPlainVector(Part) != nullptr
                                     : splitGuards(Part->Guards, Part->lanes()).second.empty();
  });
  return Plain;
}

/// The vector at an aligned offset as an lvalue, or nothing where the offset may not be aligned.
std::string Evaluator::vectorAt(const Buffer *B, Expr At, unsigned Lanes, bool Writes) {
  if (!knownMultiple(At, Lanes) || Lanes * size_of(B->Type) > format::buffer_alignment)
    return "";
  std::string Name = nameOf(B, Writes);
  return fmt::format("*({}{}{} *)&{}[{}]", qualifierOf(B), Writes ? "" : "const ",
                     memoryType(B->Type, Lanes), Name, offset(At));
}

/// One lane of a load that is not contiguous.
std::string Evaluator::loadedLane(const Term *T, unsigned Lane) {
  unsigned Lanes = T->lanes();
  const Term *One = laneOf(T, Lanes, Lane);
  std::optional<Expr> Step = strideOf(T, laneVariable(Lanes));
  int64_t Stride = Step ? std::abs(Step->constant().value_or(0)) : 0;
  bool MayOverread =
      T->Guards.empty() || (ReadsAround && One->K == Term::Load && T->From->Where == Space::Global);
  if (Stride == 0 || Stride > LargestVectorStride || !MayOverread)
    return value(One);
  // The aligned vector around an element is inside the buffer if the buffer ends on such a vector.
  // Neighbouring lanes and other loads then share it.
  int64_t Within = llvm::mod(One->At.constantTerm(), Lanes);
  int64_t Direction = Step->constantTerm() < 0 ? -1 : 1;
  int64_t First = Within - Direction * Lane, Last = First + Direction * (Lanes - 1);
  bool Alone = Stride == 1 && (std::max(First, Last) == 0 || std::min(First, Last) == Lanes - 1);
  if (Alone || !knownMultiple(One->At - Within, Lanes) || !knownMultiple(T->From->Count, Lanes))
    return value(One);
  Expr Start = One->At - Within;
  if (T->Guards.empty())
    return value(load(T->From, Start + laneVariable(Lanes))) + laneSuffix(Within);
  const Term *Around =
      freeze(load(T->From, Start + laneVariable(Lanes), {Start, T->From->Count - 1 - Start}));
  return value(
      apply(Fn::Select, {holds(One->Guards), laneOf(Around, Lanes, Within), literal(T->Type, 0)}));
}

/// The text of a contiguous load with no guards, or nothing where it is better done lane by lane.
std::string Evaluator::loadedVector(const Term *T) {
  unsigned Lanes = T->lanes();
  if (strideOf(T, laneVariable(Lanes)) != Expr(1))
    return "";
  Expr Start = laneOf(T->At, Lanes, 0)[0];
  std::string Text = vectorAt(T->From, Start, Lanes, false);
  bool Shifted = !Target.serial() && knownMultiple(Start - Start.constantTerm(), Lanes) &&
                 !knownMultiple(Start, Lanes);
  if (Text.empty() && !Shifted) {
    std::string Name = nameOf(T->From);
    Text = fmt::format("vload{}(0, &{}[{}])", Lanes, Name, offset(Start));
  }
  if (T->Type != DType::boolean || Text.empty())
    return Text;
  return fmt::format("convert_int{}({} != (uchar)0)", Lanes, Text);
}

std::string Evaluator::loaded(const Term *T) {
  unsigned Lanes = T->lanes();
  const Term *Plain = load(T->From, T->At);
  auto [Shared, PerLane] = splitGuards(T->Guards, Lanes);
  if (Lanes > 1 && Plain->lanes() == 1 && PerLane.empty())
    return bind(T, value(load(T->From, T->At, Shared), Lanes));
  auto Guarded = [&, &Shared = Shared](const std::string &Text) {
    if (Shared.empty())
      return bind(T, Text);
    return bind(
        T, fmt::format("{} ? {} : ({})0", condition(Shared), Text, registerType(T->Type, Lanes)));
  };
  if (Lanes == 1) {
    std::string Text = nameOf(T->From);
    if (T->From->Where != Space::Argument)
      Text += "[" + offset(T->At) + "]";
    return Guarded(T->Type == DType::boolean ? "-(" + Text + " != 0)" : Text);
  }
  auto ByLane = [&] { return fromLanes(T, [&](unsigned L) { return loadedLane(T, L); }); };
  std::string Whole =
      Plain->lanes() > 1 && (PerLane.empty() || Target.serial()) ? loadedVector(Plain) : "";
  if (Whole.empty())
    return bind(T, ByLane());
  if (PerLane.empty())
    return Guarded(Whole);

  // A CPU reads the whole vector wherever that is inside the buffer, and drops the unwanted lanes.
  Expr Start = laneOf(T->At, Lanes, 0)[0];
  std::string Name = uniqueName("v"), Wanted = value(holds(T->Guards), Lanes);
  line(fmt::format("{} {};", registerType(T->Type, Lanes), Name));
  std::string Own = nameOf(T->From), First = offset(Start), Count = offset(T->From->Count);
  block(fmt::format("if ({0} >= 0 && {0} <= {1} - {2})", First, Count, Lanes),
        [&] { line(Name + " = " + Whole + ";"); });
  block(
      "",
      [&] {
        const Buffer *Copy = privateArray("edge", T->Type, Lanes);
        loop("at", Lanes, [&](Expr At) {
          // The offset is taken by its name, since it may be out of the range that it was
          // simplified for.
          line(fmt::format(
              "{0}[{1}] = {2} + (int){1} >= 0 && {2} + (int){1} < {3} ? {4}[{2} + (int){1}] : 0;",
              Copy->Name, index(At), First, Count, Own));
        });
        line(Name + " = " + loadedVector(load(Copy, laneVariable(Lanes))) + ";");
      },
      Statement::Else);
  return value(apply(Fn::Select, {named(DType::boolean, Wanted, Lanes, true),
                                  named(T->Type, Name, Lanes, true), literal(T->Type, 0)}));
}

void Evaluator::write(const Store &S) {
  unsigned Lanes = load(S.To, S.At)->lanes();
  auto [Shared, PerLane] = splitGuards(S.Guards, Lanes);
  const Term *Value = S.Value;
  if (Lanes > 1 && (!PerLane.empty() || strideOf(S.At, laneVariable(Lanes)) != Expr(1))) {
    when(Shared, [&, &PerLane = PerLane] {
      for (unsigned L = 0; L < Lanes; ++L)
        write(
            {S.To, laneOf(S.At, Lanes, L)[0], laneOf(Value, Lanes, L), laneOf(PerLane, Lanes, L)});
    });
    return;
  }
  when(Shared, [&] {
    std::string Text = value(Value, Lanes), Name = nameOf(S.To, true);
    if (Lanes == 1)
      return line(fmt::format("{}[{}] = {};", Name, offset(S.At), Text));
    Expr Start = laneOf(S.At, Lanes, 0)[0];
    std::string Aligned = vectorAt(S.To, Start, Lanes, true);
    if (Aligned.empty())
      line(fmt::format("vstore{}({}, 0, &{}[{}]);", Lanes, Text, Name, offset(Start)));
    else
      line(fmt::format("{} = {};", Aligned, Text));
  });
}

void Evaluator::store(llvm::ArrayRef<Store> Stores) {
  if (!Target.serial())
    preload(valuesOf(Stores));
  std::vector<Store> Ready;
  for (Store S : Stores) {
    if (holds(S.Guards) == literal(DType::boolean, 0))
      continue;
    S.Value = freeze(S.Value->Type == DType::boolean ? convert(S.Value, DType::u8) : S.Value);
    if (S.To)
      Ready.push_back(S);
  }
  for (const Store &S : Ready)
    write(S);
  forgetChanging();
}

} // namespace clinker
