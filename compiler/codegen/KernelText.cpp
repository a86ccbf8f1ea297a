#include "compiler/codegen/KernelText.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"

#include <fmt/core.h>

namespace clinker {

KernelText::KernelText(CodeContext Context, unsigned GroupSize, bool WideIndices)
    : Target(Context.Helpers.Target), GroupSize(GroupSize), WideIndices(WideIndices),
      Context(Context), Scopes{{&Root}} {
  if (GroupSize == 1)
    return;
  Item = Expr::variable(uniqueName("item"), GroupSize);
  line(fmt::format("const {} item = get_local_id(0);", indexType()));
}

Expr KernelText::group(Expr Count) {
  if (Count == 1)
    return 0;
  std::string Name = uniqueName("group");
  line(fmt::format("const {} {} = get_group_id(0);", indexType(), Name));
  return Expr::variable(Name, Count);
}

static std::string declarationOf(const KernelParameter &P) {
  if (P.K == KernelParameter::Faults)
    return "global uint *" + P.Name;
  if (P.K != KernelParameter::Memory)
    return (P.Wide ? "ulong " : "uint ") + P.Name;
  if (P.Of->Where == Space::Argument)
    return memoryType(P.Of->Type) + " " + P.Name;
  return fmt::format("global {}{} *{}", P.Written ? "" : "const ", memoryType(P.Of->Type), P.Name);
}

static std::string arrayDeclaration(DType Type, const std::string &Name, int64_t Count,
                                    int64_t Alignment) {
  return fmt::format("{} {}[{}] __attribute__((aligned({})));", memoryType(Type), Name,
                     std::max<int64_t>(Count, 1), Alignment);
}

EmittedKernel KernelText::finish() {
  llvm::stable_sort(Parameters, [](const KernelParameter &A, const KernelParameter &B) {
    return std::pair(A.K != KernelParameter::Memory, A.Written) <
           std::pair(B.K != KernelParameter::Memory, B.Written);
  });
  Root.Text = "(\n    " + llvm::join(llvm::map_range(Parameters, declarationOf), ", ") + ")";
  if (LocalBytes > 0)
    Preamble.push_front(
        {Statement::Simple,
         "local " + arrayDeclaration(DType::u8, "arena", LocalBytes, LocalAlignment)});
  // PoCL 7 puts barriers into the loops that all work-items run alike, and then miscompiles some.
  // Behind a test that it cannot see through, no loop is of that kind.
  if (Target.serial())
    Preamble.push_back({Statement::Simple, "if (get_global_id(0) >= get_global_size(0)) return;"});
  Root.Body.splice(Root.Body.begin(), Preamble);
  return {print(Root),
          fmt::format("__attribute__((reqd_work_group_size({}, 1, 1)))", GroupSize),
          std::move(Parameters),
          std::move(UsedHelpers),
          NeedsF64,
          LocalBytes};
}

void KernelText::need(const ExternFunction &Callee) {
  NeedsF64 |= Callee.NeedsF64;
  for (const std::string &Definition : Callee.Definitions)
    UsedHelpers.insert(Context.Helpers.verbatim(Definition));
}

std::string KernelText::uniqueName(llvm::StringRef Stem) {
  while (true) {
    unsigned Count = NameCounts[Stem]++;
    std::string Name = Stem.str() + (Count == 0 && Stem.size() > 1 ? "" : std::to_string(Count));
    if (Names.insert(Name).second)
      return Name;
  }
}

void KernelText::line(std::string Text) {
  Scopes.back().Into->Body.push_back({Statement::Simple, std::move(Text)});
}

void KernelText::comment(std::string Text) {
  Scopes.back().Into->Body.push_back({Statement::Comment, std::move(Text)});
}

void KernelText::block(std::string Head, Body Inside, Statement::Kind Kind) {
  Scopes.push_back({&Scopes.back().Into->Body.emplace_back(Statement{Kind, std::move(Head)})});
  Inside();
  Scopes.pop_back();
}

void KernelText::when(llvm::ArrayRef<Expr> Guards, Body Then, Body Otherwise) {
  const Term *Test = holds(Index(Guards));
  if (Test->K == Term::Literal) {
    if (Body Taken = Test->Value.integer() ? Then : Otherwise)
      Taken();
    return;
  }
  block("if (" + condition(Test->Guards) + ")", Then);
  if (Otherwise)
    block("", Otherwise, Statement::Else);
}

void KernelText::loop(llvm::StringRef Name, Expr Begin, Expr End, Expr Step, Expr Extent,
                      llvm::function_ref<void(Expr)> Inside, unsigned Unroll) {
  if (knownAtLeast(Begin, End))
    return;
  if (knownAtLeast(Begin + Step, End)) {
    when({End - 1 - Begin}, [&] { Inside(define(Name, Begin, Extent)); });
    return;
  }
  std::string Own = uniqueName(Name), First = index(Begin), Stride = index(Step);
  std::string Last = knownNonNegative(End) ? index(End) : index(max(End, 0));
  if (Unroll > 1)
    line(fmt::format("#pragma unroll {}", Unroll));
  forgetChanging();
  block(fmt::format("for ({0} {1} = {2}; {1} < {3}; {4})", indexType(), Own, First, Last,
                    Step == 1 ? "++" + Own : Own + " += " + Stride),
        [&] { Inside(Expr::variable(Own, Extent)); });
}

Expr KernelText::define(llvm::StringRef Name, Expr Value, Expr Extent) {
  if (Extent == 1)
    return 0;
  if (Value.constant())
    return Value;
  if (const Atom *A = Value.atom(); A && A->K == Atom::Variable && !lookedUp(A))
    return knownAtLeast(Extent, A->A) ? Value : Expr::variable(A->Name, Extent);
  std::string Text = index(Value), Own = uniqueName(Name);
  line(fmt::format("const {} {} = {};", indexType(), Own, Text));
  return Expr::variable(Own, Extent);
}

void KernelText::barrier(bool Global) {
  ++Barriers;
  if (GroupSize > 1)
    line(Global ? "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);"
                : "barrier(CLK_LOCAL_MEM_FENCE);");
  forgetChanging();
}

const Buffer *KernelText::privateArray(llvm::StringRef Name, DType Type, int64_t Count) {
  const Buffer *New = Buffer::create(uniqueName(Name), Type, Count, Space::Private);
  Preamble.push_back(
      {Statement::Simple, arrayDeclaration(Type, New->Name, Count, format::buffer_alignment)});
  NeedsF64 |= Type == DType::f64;
  return New;
}

const Buffer *KernelText::shared(llvm::StringRef Name, DType Type, int64_t Count,
                                 int64_t Alignment) {
  if (GroupSize == 1)
    return privateArray(Name, Type, Count);
  const Buffer *New = Buffer::create(uniqueName(Name), Type, Count, Space::Local);
  LocalBytesInUse = llvm::alignTo(LocalBytesInUse, Alignment);
  LocalAlignment = std::max(LocalAlignment, Alignment);
  Preamble.push_back(
      {Statement::Simple, fmt::format("local {0} *{1} = (local {0} *)&arena[{2}];",
                                      memoryType(Type), New->Name, LocalBytesInUse)});
  LocalBytesInUse += std::max<int64_t>(Count, 1) * int64_t(size_of(Type));
  LocalBytes = std::max(LocalBytes, LocalBytesInUse);
  NeedsF64 |= Type == DType::f64;
  return New;
}

void KernelText::reusingLocalMemory(Body Inside) {
  int64_t Before = LocalBytesInUse;
  Inside();
  LocalBytesInUse = Before;
}

void KernelText::keepOnChip(const Buffer *Global) {
  OnChip[Global] = shared(Global->Name, Global->Type, Global->Count.constantTerm());
}

std::string KernelText::nameOf(const Buffer *B, bool Writes) {
  if (const Buffer *Kept = OnChip.lookup(B))
    return Kept->Name;
  if (B->Where == Space::Local || B->Where == Space::Private)
    return B->Name;
  NeedsF64 |= B->Type == DType::f64;
  return parameter({.K = KernelParameter::Memory, .Of = B, .Written = Writes}, B->Name);
}

std::string KernelText::qualifierOf(const Buffer *B) const {
  Space Where = OnChip.contains(B) ? OnChip.lookup(B)->Where : B->Where;
  return Where == Space::Global ? "global " : Where == Space::Local ? "local " : "private ";
}

std::string KernelText::parameter(KernelParameter Wanted, llvm::StringRef Stem) {
  for (KernelParameter &P : Parameters)
    if (P.K == Wanted.K && P.Of == Wanted.Of && P.Value == Wanted.Value && P.Wide == Wanted.Wide) {
      P.Written |= Wanted.Written;
      return P.Name;
    }
  Wanted.Name = uniqueName(Stem);
  return Parameters.emplace_back(std::move(Wanted)).Name;
}

std::string KernelText::faultSlot(const std::string &Message) {
  size_t Number = llvm::find(Context.Faults, Message) - Context.Faults.begin();
  if (Number == Context.Faults.size())
    Context.Faults.push_back(Message);
  return fmt::format("{} + {}", parameter({KernelParameter::Faults}, "faults"), Number);
}

std::string KernelText::helpers(llvm::StringRef Code, DType Type, unsigned Lanes) {
  return Context.Helpers.resolve(Code, Type, Lanes, UsedHelpers);
}

const std::string *KernelText::recall(const void *Key) const {
  for (const Scope &S : llvm::reverse(Scopes))
    if (auto Found = S.Names.find(Key); Found != S.Names.end())
      return &Found->second.Name;
  return nullptr;
}

std::string KernelText::remember(const void *Key, std::string Name, bool Changes) {
  Scopes.back().Names[Key] = {Name, Changes};
  return Name;
}

void KernelText::forgetChanging() {
  for (Scope &S : Scopes)
    for (auto It = S.Names.begin(); It != S.Names.end(); ++It)
      if (It->second.Changes)
        S.Names.erase(It);
}

} // namespace clinker
