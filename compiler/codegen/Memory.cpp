// Loads and stores, each as wide as its stride, alignment and guards allow.

#include "compiler/codegen/Evaluator.h"

#include "llvm/Support/MathExtras.h"

#include <fmt/core.h>
#include <numeric>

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

int64_t fixedStrideOf(const Term *Load, Expr Variable) {
  return strideOf(Load, Variable).value_or(0).constant().value_or(0);
}

bool Evaluator::knownMultiple(Expr E, int64_t Factor) const {
  for (auto [Size, Known] : Multiples)
    if (!Size.constant())
      if (auto [Times, Rest] = divideTerms(E, Size); divideTerms(Times * Known, Factor).second == 0)
        E = Rest;
  return llvm::all_of(E.terms(), [&](const Monomial &M) { return M.Coefficient % Factor == 0; });
}

const Term *Evaluator::asPlainVector(const Term *T) {
  unsigned Lanes = T->lanes();
  Index Guards;
  for (; isAmongZeros(T); T = T->Operands[0])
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

bool Evaluator::movesWords(const Buffer *B, unsigned Lanes) const {
  return Target.Id == format::Target::nvidia && size_of(B->Type) < 4 &&
         Lanes * size_of(B->Type) >= 8;
}

static DType storedType(const Buffer *B) { return B->Type == DType::boolean ? DType::u8 : B->Type; }

static std::string wordsType(const Buffer *B, unsigned Lanes) {
  return memoryType(DType::u32, Lanes * size_of(B->Type) / 4);
}

/// The vector as an lvalue, or nothing on a GPU where the offset may not be aligned.
std::string Evaluator::vectorAt(const Buffer *B, Expr At, unsigned Lanes, bool Writes) {
  std::string Type = movesWords(B, Lanes) ? wordsType(B, Lanes) : memoryType(B->Type, Lanes);
  if (!knownMultiple(At, Lanes) || Lanes * size_of(B->Type) > format::buffer_alignment) {
    if (!Target.serial())
      return "";
    Type = helpers("clk_unaligned", storedType(B), Lanes);
  }
  std::string Name = nameOf(B, Writes);
  return fmt::format("*({}{}{} *)&{}[{}]", qualifierOf(B), Writes ? "" : "const ", Type, Name,
                     offset(At));
}

/// One lane of a load with no guards, from the vectors that span all its lanes; or nothing.
std::string Evaluator::laneOfSpan(const Term *T, unsigned Lane, int64_t Stride) {
  int64_t Lanes = T->lanes(), Span = Stride * (Lanes - 1) + 1;
  Expr First = laneOf(T->At, Lanes, 0)[0];
  // The span takes in whole pixels where the buffer has only such, and all channels then share it.
  int64_t Channel = llvm::mod(First.constantTerm(), Stride);
  if (knownMultiple(First - Channel, Stride) && knownMultiple(T->From->Count, Stride))
    Span = Stride * Lanes;
  else
    Channel = 0;
  int64_t Within = Channel + Stride * Lane, Start = std::min(Within / Lanes * Lanes, Span - Lanes);
  Expr At = First - Channel + Start;
  if (!Target.serial() && (Span % Lanes != 0 || !knownMultiple(At, Lanes)))
    return "";
  return value(load(T->From, At + laneVariable(Lanes))) + laneSuffix(Within - Start);
}

/// One lane from the aligned vector around it, which neighbouring lanes and other loads then share;
/// or nothing. That vector is inside the buffer if the buffer ends on such a vector.
std::string Evaluator::laneOfAligned(const Term *T, unsigned Lane) {
  unsigned Lanes = T->lanes();
  const Term *One = laneOf(T, Lanes, Lane);
  if (One->K != Term::Load)
    return "";
  auto StartOf = [&](Expr At) { return At - llvm::mod(At.constantTerm(), Lanes); };
  Expr Start = StartOf(One->At);
  int64_t Within = (One->At - Start).constantTerm();
  if (!knownMultiple(Start, Lanes) || !knownMultiple(T->From->Count, Lanes))
    return "";
  bool Contiguous = strideOf(T, laneVariable(Lanes)) == Expr(1);
  auto Shares = [&](unsigned Other) {
    Expr At = laneOf(T->At, Lanes, Other % Lanes)[0];
    return T->Lookups.empty() && At != One->At && StartOf(At) == Start;
  };
  if (!Contiguous && !Shares(Lane + 1) && !Shares(Lane - 1) && !Shares(Lane + LargestVectorStride))
    return "";
  // A driver narrows a load of which one lane is used, but not one of words that are unpacked.
  if (movesWords(T->From, Lanes) && !Shares(Lane + 1) && !Shares(Lane - 1) && Contiguous)
    return "";
  if (T->Guards.empty())
    return value(load(T->From, Start + laneVariable(Lanes))) + laneSuffix(Within);
  if (!ReadsAround || T->From->Where != Space::Global)
    return "";
  if (Contiguous)
    if (const Term *Plain = asPlainVector(laneOf(T, Lanes, laneVariable(Lanes) + Lane - Within)))
      return value(laneOf(freeze(Plain), Lanes, Within));
  const Term *Around =
      freeze(load(T->From, Start + laneVariable(Lanes), {Start, T->From->Count - 1 - Start}));
  return value(
      apply(Fn::Select, {holds(One->Guards), laneOf(Around, Lanes, Within), literal(T->Type, 0)}));
}

/// One lane of a load that is not one plain vector.
std::string Evaluator::loadedLane(const Term *T, unsigned Lane) {
  int64_t Stride = fixedStrideOf(T, laneVariable(T->lanes()));
  std::string Text;
  if (T->Guards.empty() && Stride > 1 && Stride <= LargestVectorStride)
    Text = laneOfSpan(T, Lane, Stride);
  if (Text.empty())
    Text = laneOfAligned(T, Lane);
  return Text.empty() ? value(laneOf(T, T->lanes(), Lane)) : Text;
}

std::string Evaluator::orZero(const Index &Guards, const std::string &Text,
                              const std::string &Type) {
  return Guards.empty() ? Text : fmt::format("{} ? {} : ({})0", condition(Guards), Text, Type);
}

/// The text of a contiguous load whose lanes share these guards, or nothing where it is better done
/// lane by lane.
std::string Evaluator::loadedVector(const Term *T, const Index &Guards) {
  unsigned Lanes = T->lanes();
  if (strideOf(T, laneVariable(Lanes)) != Expr(1))
    return "";
  Expr Start = laneOf(T->At, Lanes, 0)[0];
  std::string Text = vectorAt(T->From, Start, Lanes, false);
  bool InWords = !Text.empty() && movesWords(T->From, Lanes);
  if (InWords) {
    std::string Words = orZero(Guards, Text, wordsType(T->From, Lanes));
    Text = helpers(fmt::format("clk_unpack{}", Lanes), storedType(T->From)) + "(" + Words + ")";
  } else if (Text.empty()) {
    if (!Target.serial() && knownMultiple(Start - Start.constantTerm(), Lanes) &&
        !knownMultiple(Start, Lanes))
      return "";
    std::string Name = nameOf(T->From);
    Text = fmt::format("vload{}(0, &{}[{}])", Lanes, Name, offset(Start));
  }
  if (T->Type == DType::boolean)
    Text = Target.serial() ? fmt::format("convert_int{}({} != (uchar)0)", Lanes, Text)
                           : fmt::format("(convert_int{}({}) != 0)", Lanes, Text);
  return InWords ? Text : orZero(Guards, Text, registerType(T->Type, Lanes));
}

std::string Evaluator::loaded(const Term *T) {
  unsigned Lanes = T->lanes();
  const Term *Plain = load(T->From, T->At);
  auto [Shared, PerLane] = splitGuards(T->Guards, Lanes);
  if (Lanes > 1 && Plain->lanes() == 1 && PerLane.empty())
    return bind(T, value(load(T->From, T->At, Shared), Lanes));
  // One element for all lanes is read once, if the first lane wants it whenever any does.
  auto Falls = [&](Expr Guard) {
    return fixedStrideOf(position(DType::i64, Guard), laneVariable(Lanes)) < 0;
  };
  if (Target.serial() && Lanes > 1 && Plain->lanes() == 1 && llvm::all_of(PerLane, Falls)) {
    const Term *One = load(T->From, T->At, laneOf(T->Guards, Lanes, 0));
    return value(apply(Fn::Select, {holds(PerLane), One, literal(T->Type, 0)}));
  }
  if (Lanes == 1) {
    std::string Text = nameOf(T->From);
    if (T->From->Where != Space::Argument)
      Text += "[" + offset(T->At) + "]";
    if (T->Type == DType::boolean)
      Text = "-(" + Text + " != 0)";
    return bind(T, orZero(Shared, Text, registerType(T->Type)));
  }
  auto ByLane = [&] {
    // A gather reads and checks its indices as one vector. A CPU is faster with bytes one by one.
    auto IsWide = [](const Term *Part) {
      return Part->K == Term::Load && size_of(Part->Type) >= 4;
    };
    Rewriter Known;
    for (const Term *Lookup : T->Lookups)
      if (Lookup->lanes() > 1 && (!Target.serial() || !outermost(Lookup, IsWide).empty()))
        Known.replace(Lookup, freeze(Lookup));
    const Term *Gather = Known(T);
    return fromLanes(T->Type, Lanes, [&](unsigned L) { return loadedLane(Gather, L); });
  };
  int64_t Stride = fixedStrideOf(Plain, laneVariable(Lanes));
  if (Target.serial() && !PerLane.empty() && Stride >= 1 && Stride <= LargestVectorStride)
    return loadedAndMasked(Plain, Stride, Shared, PerLane);
  std::string Whole = Plain->lanes() > 1 && PerLane.empty() ? loadedVector(Plain, Shared) : "";
  return bind(T, Whole.empty() ? ByLane() : Whole);
}

/// A CPU reads all lanes wherever they are inside the buffer, and drops the unwanted ones.
std::string Evaluator::loadedAndMasked(const Term *T, int64_t Stride, const Index &Shared,
                                       const Index &PerLane) {
  unsigned Lanes = T->lanes();
  const Term *Wanted = freeze(holds(PerLane)), *All = declare("v", literal(T->Type, 0), Lanes);
  std::string Own = nameOf(T->From), Count = offset(T->From->Count);
  auto Take = [&](const Term *From) { line(value(All) + " = " + value(From) + ";"); };
  auto Read = [&] {
    // The offset is taken by its name, since it may be out of the range that it was simplified for.
    std::string First = offset(laneOf(T->At, Lanes, 0)[0]);
    block(fmt::format("if ({0} >= 0 && {0} < {1} - {2})", First, Count, Stride * (Lanes - 1)),
          [&] { Take(T); });
    auto AtEdge = [&] {
      const Buffer *Copy = privateArray("edge", T->Type, Lanes);
      loop("at", Lanes, [&](Expr Lane) {
        std::string At = fmt::format("{} + (int)({})", First, index(Stride * Lane));
        line(fmt::format("{0}[{1}] = {2} >= 0 && {2} < {3} ? {4}[{2}] : 0;", Copy->Name,
                         index(Lane), At, Count, Own));
      });
      Take(load(Copy, laneVariable(Lanes)));
    };
    block("", AtEdge, Statement::Else);
  };
  when(Shared, Read);
  return value(apply(Fn::Select, {Wanted, All, literal(T->Type, 0)}));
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
    if (!Aligned.empty() && movesWords(S.To, Lanes))
      Text = helpers(fmt::format("clk_pack{}", Lanes), storedType(S.To)) + "(" + Text + ")";
    if (Aligned.empty())
      line(fmt::format("vstore{}({}, 0, &{}[{}]);", Lanes, Text, Name, offset(Start)));
    else
      line(fmt::format("{} = {};", Aligned, Text));
  });
}

/// Replaces the stores of all channels of some pixels with stores of the vectors that they fill.
void Evaluator::interleave(std::vector<Store> &Stores) {
  for (size_t I = 0; I < Stores.size(); ++I) {
    Store First = Stores[I];
    unsigned Lanes = load(First.To, First.At)->lanes();
    int64_t Channels = fixedStrideOf(load(First.To, First.At), laneVariable(Lanes));
    if (Channels < 2 || Channels > int64_t(Stores.size()) || holds(First.Guards)->lanes() > 1)
      continue;
    auto ChannelOf = [&](const Store &S) {
      bool Alike = S.To == First.To && S.Guards == First.Guards;
      int64_t Channel = Alike ? (S.At - First.At).constant().value_or(-1) : -1;
      return Channel < Channels ? Channel : -1;
    };
    Terms Values(Channels);
    for (const Store &S : Stores)
      if (int64_t Channel = ChannelOf(S); Channel >= 0)
        Values[Channel] = S.Value;
    if (llvm::is_contained(Values, nullptr))
      continue;
    llvm::erase_if(Stores, [&](const Store &S) { return ChannelOf(S) >= 0; });
    DType Type = Values[0]->Type;
    unsigned Width =
        Target.serial() ? Lanes : std::gcd<unsigned>(16 / size_of(Type), Channels * Lanes);
    Expr Origin = laneOf(First.At, Lanes, 0)[0];
    while (!Target.serial() && Width > 2 && !knownMultiple(Origin, Width))
      Width /= 2;
    for (int64_t Start = 0; Start < Channels * Lanes; Start += Width) {
      std::string Text = fromLanes(Type, Width, [&](unsigned L) {
        return value(laneOf(Values[(Start + L) % Channels], Lanes, (Start + L) / Channels));
      });
      write(
          {First.To, Origin + Start + laneVariable(Width), named(Type, Text, Width), First.Guards});
    }
    return interleave(Stores);
  }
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
  interleave(Ready);
  for (const Store &S : Ready)
    write(S);
  forgetChanging();
}

} // namespace clinker
