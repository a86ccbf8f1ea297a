#include "compiler/codegen/Helpers.h"

#include "compiler/ir/Elementwise.h"
#include "compiler/support/Embedded.h"
#include "compiler/support/Words.h"

#include "llvm/ADT/StringExtras.h"

#include <fmt/core.h>

namespace clinker {

std::span<const EmbeddedFile> helperTemplates();

std::string widthSuffix(unsigned Lanes) { return Lanes == 1 ? "" : std::to_string(Lanes); }
std::string laneSuffix(unsigned Lane) { return fmt::format(".s{:x}", Lane); }

std::string memoryType(DType Type, unsigned Lanes) {
  static constexpr const char *Names[] = {"uchar",  "char",   "short", "int",   "long",
                                          "uchar",  "ushort", "uint",  "ulong", "ushort",
                                          "ushort", "float",  "double"};
  return Names[static_cast<size_t>(Type)] + widthSuffix(Lanes);
}

std::string registerType(DType Type, unsigned Lanes) {
  return memoryType(Type == DType::boolean ? DType::i32 : Type, Lanes);
}

DType integerOfSize(size_t Bytes, bool Signed) {
  return static_cast<DType>(static_cast<unsigned>(Signed ? DType::i8 : DType::u8) +
                            std::countr_zero(Bytes));
}

namespace {

struct Definition {
  llvm::SmallVector<llvm::StringRef> Words;
  llvm::StringRef Text;
};

const llvm::StringMap<std::vector<Definition>> &definitions() {
  static const auto ByName = [] {
    llvm::StringMap<std::vector<Definition>> Found;
    for (const EmbeddedFile &File : helperTemplates()) {
      llvm::SmallVector<llvm::StringRef> Parts;
      llvm::StringRef(File.Text).split(Parts, "// @helper ");
      for (llvm::StringRef Part : llvm::drop_begin(Parts)) {
        auto [Head, Text] = Part.split('\n');
        Definition New{{}, Text.trim()};
        llvm::SplitString(Head, New.Words);
        Found[New.Words[0]].push_back(New);
      }
    }
    return Found;
  }();
  return ByName;
}

/// How closely a definition fits, or 0 where it does not apply.
unsigned fitOf(const Definition &D, DType Type, const TargetInfo &Target) {
  auto Has = [&](std::string_view Word) {
    return llvm::is_contained(llvm::drop_begin(D.Words), llvm::StringRef(Word));
  };
  bool InClass = (Has("float") && (Type == DType::f32 || Type == DType::f64)) ||
                 (Has("integer") && is_integer(Type)) || (Has("signed") && is_signed(Type)) ||
                 (Has("unsigned") && is_unsigned(Type));
  bool ForTarget = llvm::any_of(format::target_names, Has);
  if ((!InClass && !Has(name_of(Type))) || (ForTarget && !Has(Target.name())))
    return 0;
  return 1 + Has(name_of(Type)) + 2 * ForTarget;
}

const Definition *findDefinition(llvm::StringRef Name, DType Type, const TargetInfo &Target) {
  auto Found = definitions().find(Name);
  if (Found == definitions().end())
    return nullptr;
  auto Fit = [&](const Definition &D) { return fitOf(D, Type, Target); };
  const Definition &Best = *std::ranges::max_element(Found->second, {}, Fit);
  return Fit(Best) ? &Best : nullptr;
}

std::string expand(llvm::StringRef Text, DType Type, unsigned Lanes) {
  const std::pair<llvm::StringRef, std::string> Meanings[] = {
      {"BITS", std::to_string(8 * size_of(Type))},
      {"D", std::string(name_of(Type))},
      {"T", registerType(Type, Lanes)},
      {"E", registerType(Type)},
      {"S", registerType(integerOfSize(size_of(Type), true), Lanes)},
      {"U", registerType(integerOfSize(size_of(Type), false), Lanes)},
      {"N", widthSuffix(Lanes)}};
  std::string Out;
  while (Text.contains('$')) {
    Out += Text.split('$').first;
    Text = Text.split('$').second;
    for (const auto &[Key, Meaning] : Meanings)
      if (Text.consume_front(Key)) {
        Out += Meaning;
        break;
      }
  }
  return Out + Text.str();
}

/// A function of `Lanes` lanes that calls `Callee`, which has one lane or else CpuLanes.
std::string adapter(llvm::StringRef Name, const std::string &Callee, unsigned Arity, DType Type,
                    unsigned Lanes, unsigned CalleeLanes) {
  auto List = [&](llvm::function_ref<std::string(char)> Each) {
    return llvm::join(llvm::map_range(llvm::StringRef("abc").take_front(Arity), Each), ", ");
  };
  std::string Own = registerType(Type, Lanes), Result;
  if (CalleeLanes == 1) {
    std::vector<std::string> Calls;
    for (unsigned Lane = 0; Lane < Lanes; ++Lane)
      Calls.push_back(Callee + "(" + List([&](char C) { return C + laneSuffix(Lane); }) + ")");
    Result = fmt::format("({})({})", Own, llvm::join(Calls, Lanes > 4 ? ",\n      " : ", "));
  } else {
    auto Widened = [&](char C) {
      std::vector<std::string> Copies(CalleeLanes / Lanes, std::string(1, C));
      return fmt::format("({})({})", registerType(Type, CalleeLanes), llvm::join(Copies, ", "));
    };
    Result = fmt::format("{}({}).s{}", Callee, List(Widened), std::string("01234567", Lanes));
  }
  return fmt::format("{} {}({}) {{\n  return {};\n}}", Own, Name.str(),
                     List([&](char C) { return Own + " " + C; }), Result);
}

} // namespace

std::string HelperLibrary::prelude() {
  return std::string(
      std::ranges::find(helperTemplates(), "target/prelude.cl", &EmbeddedFile::Name)->Text);
}

HelperLibrary::Instance HelperLibrary::instantiate(llvm::StringRef Name, DType Type,
                                                   unsigned Lanes) {
  std::string Full = fmt::format("clk_{}_{}{}", Name.str(), name_of(Type),
                                 Lanes == 1 ? "" : "x" + widthSuffix(Lanes));
  if (auto Known = Instances.find(Full); Known != Instances.end())
    return Known->second;
  const Definition *Found = findDefinition(Name, Type, Target);
  unsigned BuiltInLanes = Target.serial() ? CpuLanes : 1;
  if (!Found && Lanes == BuiltInLanes)
    return {Name.str(), {}};

  Instance New = Instances[Full] = {Full, {}};
  std::string Text;
  if (!Found) {
    std::optional<Fn> F = fnNamed(Name);
    Text = adapter(Full, Name.str(), F ? infoOf(*F).Arity : 1, Type, Lanes, BuiltInLanes);
  } else if (Lanes > 1 && llvm::is_contained(Found->Words, "scalar")) {
    Instance One = instantiate(Name, Type, 1);
    New.Needs = One.Needs;
    llvm::StringRef Parameters = Found->Text.split("clk_" + Name.str() + "(").second;
    Text = adapter(Full, One.Name, Parameters.split(')').first.count(',') + 1, Type, Lanes, 1);
  } else {
    Text = resolve(expand(Found->Text, Type, Lanes), Type, Lanes, New.Needs);
  }
  New.Needs.insert(Texts.size());
  Texts.push_back(Text + "\n");
  return Instances[Full] = New;
}

uint32_t HelperLibrary::verbatim(const std::string &Text) {
  auto [Known, IsNew] = Verbatim.try_emplace(Text, Texts.size());
  if (IsNew)
    Texts.push_back(Text + "\n");
  return Known->second;
}

std::string HelperLibrary::resolve(llvm::StringRef Code, DType Type, unsigned Lanes,
                                   std::set<uint32_t> &Used) {
  std::string Out;
  while (Code.contains("clk_")) {
    auto [Before, After] = Code.split("clk_");
    llvm::StringRef Name = After.take_while(isWordCharacter);
    Instance Called = instantiate(Name, Type, Lanes);
    Used.insert(Called.Needs.begin(), Called.Needs.end());
    Out += Before.str() + Called.Name;
    Code = After.drop_front(Name.size());
  }
  return Out + Code.str();
}

} // namespace clinker
