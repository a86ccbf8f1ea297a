// Arithmetic, choices and variables. Memory.cpp has the loads and stores.

#include "compiler/codegen/Evaluator.h"

#include "compiler/support/Words.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"

#include <cmath>
#include <fmt/core.h>

namespace clinker {

const Term *laneOf(const Term *T, unsigned Lanes, Expr Lane) {
  return T->lanes() == 1 ? T : Rewriter(Substitution(laneVariable(Lanes), Lane))(T);
}

Index laneOf(llvm::ArrayRef<Expr> List, unsigned Lanes, Expr Lane) {
  return Substitution(laneVariable(Lanes), Lane)(List);
}

static std::string literalText(Scalar Value) {
  DType Type = Value.dtype();
  if (Type == DType::boolean)
    return Value.integer() ? "(-1)" : "0";
  if (is_storage_float(Type))
    return fmt::format("(ushort){:#06x}", fold(Fn::Bitcast, Value, DType::u16).bits());
  if (is_float(Type)) {
    double Real = Value.real();
    std::string Cast = Type == DType::f64 ? "(double)" : "";
    std::string Text = std::isnan(Real)   ? Cast + "NAN"
                       : std::isinf(Real) ? (Real < 0 ? "-" : "") + Cast + "INFINITY"
                                          : Value.str() + (Type == DType::f32 ? "f" : "");
    return Text[0] == '-' ? "(" + Text + ")" : Text;
  }
  if (Type == DType::i32 && Value.integer() >= 0)
    return Value.str();
  if (Type == DType::i64 && Value.integer() == INT64_MIN)
    return "LONG_MIN";
  const char *Suffix = size_of(Type) < 8 ? "" : is_signed(Type) ? "L" : "UL";
  return fmt::format("({}){}{}", registerType(Type), Value.str(), Suffix);
}

std::string Evaluator::value(const Term *T, unsigned Lanes) {
  const std::string *Known = recall(T);
  std::string Text = Known ? *Known : remember(T, compute(T), T->Changes);
  NeedsF64 |= T->Type == DType::f64;
  if (Lanes > T->lanes())
    return fmt::format("({})({})", registerType(T->Type, Lanes), Text);
  return Text;
}

/// Gives an expression the term's name, under the source line that it comes from.
std::string Evaluator::bind(const Term *T, const std::string &Text) {
  if (Location Loc = T->Loc; Loc && Quoted.insert({Loc.File, Loc.Line}).second)
    comment(shortComment(fmt::format("{}:{}: {}", llvm::sys::path::filename(Loc.File->Path).str(),
                                     Loc.Line, Loc.File->line(Loc.Line).trim().str())));
  std::string Stem = identifierText(T->Name);
  std::string Name = uniqueName(Stem.empty() ? "v" : Stem + "_v");
  line(fmt::format("const {} {} = {};", registerType(T->Type, T->lanes()), Name, Text));
  return Name;
}

std::string Evaluator::fromLanes(DType Type, unsigned Lanes,
                                 llvm::function_ref<std::string(unsigned)> Lane) {
  std::vector<std::string> Parts;
  for (unsigned L = 0; L < Lanes; ++L)
    Parts.push_back(Lane(L));
  return fmt::format("({})({})", registerType(Type, Lanes), llvm::join(Parts, ", "));
}

std::string Evaluator::compute(const Term *T) {
  unsigned Lanes = T->lanes();
  switch (T->K) {
  case Term::Literal:
    return literalText(T->Value);
  case Term::Named: {
    if (T->Number == 1 || T->At == laneVariable(T->Number))
      return T->Text;
    std::string Picked = T->Text + ".s";
    for (unsigned L = 0; L < Lanes; ++L)
      Picked += laneSuffix(laneOf(T->At, Lanes, L)[0].constantTerm()).back();
    return Picked;
  }
  case Term::Position:
    return bind(T, positioned(T));
  case Term::Holds:
    return bind(T, tested(T));
  case Term::Load:
    return loaded(T);
  case Term::Apply:
    return bind(T, applied(T));
  case Term::Call:
    return bind(T, called(T));
  case Term::Guarded:
    return chosen(T);
  case Term::Loop:
    return looped(T);
  case Term::Check:
    return checked(T);
  default:
    llvm_unreachable("a schedule replaces each reduction with its result");
  }
}

std::string Evaluator::positioned(const Term *T) {
  unsigned Lanes = T->lanes();
  if (Lanes == 1)
    return fmt::format("({})({})", registerType(T->Type),
                       size_of(T->Type) > 4 ? wideValue(T->At) : index(T->At));
  std::optional<Expr> Step = strideOf(T, laneVariable(Lanes));
  if (!Step || !Step->constant())
    return fromLanes(T->Type, Lanes, [&](unsigned L) { return value(laneOf(T, Lanes, L)); });
  std::string First = value(laneOf(T, Lanes, 0), Lanes);
  std::string Steps =
      fromLanes(T->Type, Lanes, [&](unsigned L) { return value(position(T->Type, *Step * L)); });
  return fmt::format("{}({}, {})", helpers("clk_wrap_add", T->Type, Lanes), First, Steps);
}

std::string Evaluator::tested(const Term *T) {
  unsigned Lanes = T->lanes();
  if (Lanes == 1)
    return "-(" + condition(T->Guards) + ")";
  // A GPU's lanes are scalars, and most of them are known to be inside a border.
  if (!Target.serial())
    return fromLanes(T->Type, Lanes, [&](unsigned L) { return value(laneOf(T, Lanes, L)); });
  DType Type = WideIndices ? DType::i64 : DType::i32;
  const Term *All = nullptr;
  for (Expr Guard : T->Guards) {
    const Term *One = apply(Fn::Le, {literal(Type, 0), position(Type, Guard)});
    All = All ? apply(Fn::And, {All, One}) : One;
  }
  return value(All);
}

std::string Evaluator::converted(const Term *T) {
  const Term *X = T->Operands[0];
  std::string From = value(X), To = registerType(T->Type, T->lanes());
  if (T->F == Fn::Bitcast)
    return fmt::format("as_{}({})", To, From);
  if (is_storage_float(X->Type))
    return helpers("clk_widen", X->Type, T->lanes()) + "(" + From + ")";
  if (is_storage_float(T->Type))
    return helpers(X->Type == DType::f64 ? "clk_narrow_double" : "clk_narrow", T->Type,
                   T->lanes()) +
           "(" + From + ")";
  if (is_integer(X->Type) && size_of(X->Type) < 4 && T->Type == DType::f32)
    return helpers("clk_to_float", X->Type, T->lanes()) + "(" + From + ")";
  if (!is_float(X->Type) || is_float(T->Type))
    return fmt::format("convert_{}({})", To, From);
  if (X->Type == DType::f32 && size_of(T->Type) < 4)
    return helpers("clk_saturate", T->Type, T->lanes()) + "(" + From + ")";
  // Not every driver's saturating conversion takes NaN to 0.
  return fmt::format("convert_{0}_sat({1} == {1} ? {1} : ({2})0)", To, From,
                     registerType(X->Type, T->lanes()));
}

std::string Evaluator::applied(const Term *T) {
  if (T->F == Fn::Cast || T->F == Fn::Bitcast)
    return converted(T);
  if (T->F == Fn::Threefry)
    return drawn(T);
  unsigned Lanes = T->lanes();
  DType Type = T->Operands.back()->Type;
  size_t Bytes = Type == DType::boolean ? 4 : size_of(Type);
  // A GPU's registers have 32 bits, and its compiler spends several instructions on a narrow mask.
  bool InWords = !Target.serial() && Bytes < 4 && Lanes > 1;
  auto Widened = [&](const Term *X) {
    return fmt::format("convert_int{}({})", Lanes, value(X, Lanes));
  };
  if (T->F == Fn::Select) {
    std::string Test = value(T->Operands[0]);
    if (T->Operands[0]->lanes() > 1 && InWords) {
      std::string Then = Widened(T->Operands[1]);
      return fmt::format("convert_{}({} ? {} : {})", registerType(Type, Lanes), Test, Then,
                         Widened(T->Operands[2]));
    }
    if (T->Operands[0]->lanes() > 1 && Bytes != 4)
      Test = fmt::format("convert_{}({})", registerType(integerOfSize(Bytes, true), Lanes), Test);
    std::string Then = value(T->Operands[1], Lanes);
    return fmt::format("{} ? {} : {}", Test, Then, value(T->Operands[2], Lanes));
  }
  const FnInfo &Info = infoOf(T->F);
  llvm::StringRef Code = is_float(Type) ? Info.FloatCode : Info.IntegerCode;
  // A driver turns a division by a number into a product, if no test of the divisor is in its way.
  if (const Term *Divisor = T->Operands.back(); (T->F == Fn::FloorDiv || T->F == Fn::Mod) &&
                                                is_integer(Type) && Divisor->K == Term::Literal &&
                                                Divisor->Value.integer() > 0)
    Code = T->F == Fn::Mod ? "clk_mod_positive({0}, {1})" : "clk_floordiv_positive({0}, {1})";
  bool Infix = !Code.contains('(') && Bytes >= 4;
  InWords &= Info.Takes == Signature::Compare;
  std::array<std::string, 3> Operands;
  for (auto [Text, Operand] : llvm::zip(Operands, T->Operands))
    Text = InWords ? Widened(Operand) : value(Operand, Infix ? 1 : Lanes);
  std::string Text =
      fmt::format(fmt::runtime(helpers(Code, Type, Lanes)), Operands[0], Operands[1], Operands[2]);
  if (Info.Takes != Signature::Compare)
    return Text;
  if (Lanes == 1)
    return "-(" + Text + ")";
  return Bytes == 4 || InWords ? Text : fmt::format("convert_int{}({})", Lanes, Text);
}

/// The user's function is scalar, and may trap or never end on what a masked load gives.
std::string Evaluator::called(const Term *T) {
  need(*T->Callee);
  unsigned Lanes = T->lanes();
  Terms Operands;
  for (const Term *Operand : T->Operands)
    Operands.push_back(freeze(Operand));
  const Term *Wanted = freeze(holds(T->Guards));
  auto CallAt = [&](unsigned Lane) {
    std::vector<std::string> Arguments;
    for (const Term *Operand : Operands)
      Arguments.push_back(value(laneOf(Operand, Lanes, Lane)));
    std::string Call = fmt::format("{}{}({})", T->Type == DType::boolean ? "-(int)" : "",
                                   T->Callee->Symbol, llvm::join(Arguments, ", "));
    if (T->Guards.empty())
      return Call;
    return fmt::format("{} ? {} : {}", value(laneOf(Wanted, Lanes, Lane)), Call,
                       value(literal(T->Type, 0)));
  };
  return Lanes == 1 ? CallAt(0) : fromLanes(T->Type, Lanes, CallAt);
}

std::pair<Index, Index> Evaluator::splitGuards(llvm::ArrayRef<Expr> Guards, unsigned Lanes) {
  Index Shared, PerLane;
  Expr Lane = laneVariable(Lanes);
  for (Expr Guard : Guards) {
    if (holds({Guard})->lanes() == 1) {
      Shared.push_back(Guard);
      continue;
    }
    // Lanes agree where the guard changes sign only between whole vectors.
    std::optional<Expr> Step =
        holds({Guard})->Lookups.empty() ? strideOf(Guard, Lane) : std::nullopt;
    Expr Least = laneOf(Guard, Lanes, Step == Expr(-1) ? Lanes - 1 : 0)[0];
    if ((Step == Expr(1) || Step == Expr(-1)) && knownMultiple(Least, Lanes))
      Shared.push_back(Least);
    else
      PerLane.push_back(Guard);
  }
  return {Shared, PerLane};
}

std::string Evaluator::chosen(const Term *T) {
  unsigned Lanes = T->lanes();
  auto [Shared, PerLane] = splitGuards(T->Guards, Lanes);
  const Term *Then = T->Operands[0], *Otherwise = T->Operands[1];
  // A conversion keeps the zeros around a load, which then needs no choice of its own.
  if (isAmongZeros(T) && Then->is(Fn::Cast) && Then->Operands[0]->K == Term::Load)
    return value(convert(amongZeros(T->Guards, Then->Operands[0]), T->Type), Lanes);
  auto IsMemory = [](const Term *Part) { return Part->K == Term::Load; };
  if (!PerLane.empty() || (IsMemory(Then) && Otherwise->K == Term::Literal)) {
    const Term *Masked = Rewriter({}, T->Guards)(Then);
    if (IsMemory(Masked) && Otherwise->K == Term::Literal && Otherwise->Value.bits() == 0)
      return value(Masked, Lanes);
    Shared.append(PerLane);
    return value(apply(Fn::Select, {holds(Shared), Masked, Otherwise}), Lanes);
  }
  std::string Name = uniqueName("v");
  line(fmt::format("{} {};", registerType(T->Type, Lanes), Name));
  auto Take = [&](const Term *Side) { line(Name + " = " + value(Side, Lanes) + ";"); };

  when(Shared, [&] { Take(Then); }, [&] { Take(Otherwise); });
  return Name;
}

std::string Evaluator::checked(const Term *T) {
  const Term *Bad = apply(Fn::Not, {T->Operands[1]});
  if (!T->Guards.empty())
    Bad = apply(Fn::And, {Bad, holds(T->Guards)});
  std::string Result = value(T->Operands[0], T->lanes());
  Bad = freeze(Bad);
  auto Report = [&](unsigned Lane) {
    block("if (" + value(laneOf(Bad, T->lanes(), Lane)) + ")", [&] {
      // All ones means no fault, so larger positions are reported as the one before that.
      std::string At = value(laneOf(position(DType::u64, T->At), T->lanes(), Lane));
      line(fmt::format("atomic_min({}, (uint)min({}, 0xfffffffeUL));", faultSlot(T->Text), At));
    });
  };
  if (Bad->lanes() == 1)
    Report(0);
  else
    block("if (any(" + value(Bad) + "))", [&] { llvm::for_each(llvm::seq(Bad->lanes()), Report); });
  return Result;
}

const Term *Evaluator::named(DType Type, std::string Text, unsigned Lanes, bool Changes) {
  return make({.K = Term::Named,
               .Type = Type,
               .At = laneVariable(Lanes),
               .Text = std::move(Text),
               .Number = Lanes,
               .Changes = Changes});
}

const Term *Evaluator::freeze(const Term *T) {
  if (T->K == Term::Literal || (T->K == Term::Named && !T->Changes))
    return T;
  std::string Text = value(T);
  bool IsName = llvm::all_of(Text, isWordCharacter);
  return named(T->Type, IsName && T->K != Term::Named ? Text : bind(T, Text), T->lanes());
}

const Term *Evaluator::declare(llvm::StringRef Name, const Term *Initial, unsigned Lanes) {
  std::string Text = value(Initial, Lanes), Own = uniqueName(Name);
  line(fmt::format("{} {} = {};", registerType(Initial->Type, Lanes), Own, Text));
  return named(Initial->Type, Own, Lanes, true);
}

void Evaluator::assign(llvm::ArrayRef<const Term *> Variables,
                       llvm::ArrayRef<const Term *> Values) {
  std::vector<std::string> Lines;
  for (auto [Variable, Value] : llvm::zip_equal(Variables, Values))
    if (Variable != Value)
      Lines.push_back(value(Variable) + " = " + value(freeze(Value), Variable->lanes()) + ";");
  for (std::string &Text : Lines)
    line(std::move(Text));
  forgetChanging();
}

static bool evaluatesOperands(const Term *T) { return T->isFunction() || T->K == Term::Check; }

void Evaluator::preload(llvm::ArrayRef<const Term *> Roots) {
  /// More loads than this would hold more registers than their overlap is worth.
  constexpr size_t MostPreloads = 40;
  Terms Loads = outermost(Roots, [](const Term *T) { return !evaluatesOperands(T); });
  llvm::erase_if(Loads, [](const Term *T) { return T->K != Term::Load && T->K != Term::Guarded; });
  for (const Term *T : llvm::ArrayRef(Loads).take_front(MostPreloads))
    value(T);
}

Rewriter Evaluator::hoist(llvm::ArrayRef<const Term *> Roots, llvm::ArrayRef<Expr> Variables) {
  auto Invariant = [&](const Term *T) { return !T->usesAny(Variables) && !T->Changes; };
  Rewriter Hoisted;
  for (const Term *T :
       outermost(Roots, [&](const Term *T) { return Invariant(T) || !evaluatesOperands(T); }))
    // A draw shares its words among lanes only where it can see their positions.
    if (Invariant(T) && !(T->K == Term::Position && T->Type == DType::u64))
      Hoisted.replace(T, freeze(T));
  return Hoisted;
}

} // namespace clinker
