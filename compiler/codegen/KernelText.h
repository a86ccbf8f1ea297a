// One kernel while it is being written: its statements, scopes, names and parameters, and the text
// of index expressions.
#pragma once

#include "compiler/codegen/Helpers.h"
#include "compiler/codegen/Statement.h"
#include "compiler/codegen/Term.h"

#include "llvm/ADT/StringSet.h"

namespace clinker {

/// What the host passes to a kernel.
struct KernelParameter {
  enum Kind : uint8_t { Memory, Faults, Size, Multiplier, Shift } K;
  const Buffer *Of = nullptr;
  Expr Value = 0; ///< the size, or the divisor
  bool Wide = false;
  bool Written = false;
  std::string Name = {};
};

/// What all the kernels of one entry and target share.
struct CodeContext {
  HelperLibrary &Helpers;
  std::vector<std::string> &Faults;
};

struct EmittedKernel {
  /// From the opening parenthesis on, so that kernels that differ only in name compare equal.
  std::string Definition;
  std::string Attributes;
  std::vector<KernelParameter> Parameters;
  std::set<uint32_t> Helpers;
  bool NeedsF64 = false;
  int64_t LocalBytes = 0;
};

class KernelText {
public:
  using Body = llvm::function_ref<void()>;

  KernelText(CodeContext Context, unsigned GroupSize, bool WideIndices);
  KernelText(const KernelText &) = delete;
  KernelText &operator=(const KernelText &) = delete;
  virtual ~KernelText() = default;
  EmittedKernel finish();

  const TargetInfo &Target;
  const unsigned GroupSize;
  const bool WideIndices; ///< 64 bits, not 32
  /// This work-item's position in its group.
  Expr Item;
  /// This group's position among `Count`.
  Expr group(Expr Count);

  void line(std::string Text);
  void comment(std::string Text);
  void block(std::string Head, Body Inside, Statement::Kind Kind = Statement::Block);
  /// Runs `Then` where all guards hold, and `Otherwise` elsewhere. No guard uses a lane.
  void when(llvm::ArrayRef<Expr> Guards, Body Then, Body Otherwise = {});
  /// A loop over Begin, Begin + Step, ... below End, all of which are in [0, Extent).
  void loop(llvm::StringRef Name, Expr Begin, Expr End, Expr Step, Expr Extent,
            llvm::function_ref<void(Expr)> Inside, unsigned Unroll = 1);
  void loop(llvm::StringRef Name, Expr Count, llvm::function_ref<void(Expr)> Inside) {
    loop(Name, 0, Count, 1, Count, Inside);
  }
  /// A name for a value in [0, Extent).
  Expr define(llvm::StringRef Name, Expr Value, Expr Extent);
  /// Waits for the group, and for its writes to local memory, or to global memory too.
  void barrier(bool Global = false);
  unsigned barrierCount() const { return Barriers; }
  /// An array in local memory, or in private memory on a target that has no groups.
  const Buffer *shared(llvm::StringRef Name, DType Type, int64_t Count,
                       int64_t Alignment = format::buffer_alignment);
  /// Lets later arrays reuse the local memory of those made `Inside`, which ends in a barrier.
  void reusingLocalMemory(Body Inside);
  const Buffer *privateArray(llvm::StringRef Name, DType Type, int64_t Count);
  /// Keeps a buffer that would be a parameter in an array of the kernel instead.
  void keepOnChip(const Buffer *Global);

  std::string index(Expr E);
  /// Like index(E), but signed, with the part that is not constant named once.
  std::string offset(Expr E);
  std::string condition(llvm::ArrayRef<Expr> Guards);
  std::string nameOf(const Buffer *B, bool Writes = false);
  /// "global ", "local " or "private ".
  std::string qualifierOf(const Buffer *B) const;
  /// See HelperLibrary::resolve.
  std::string helpers(llvm::StringRef Code, DType Type, unsigned Lanes = 1);
  std::string uniqueName(llvm::StringRef Stem);
  /// To be called wherever a variable or an array of the kernel may have changed.
  void forgetChanging();

protected:
  /// The name of the term's value, which uses no lane. Lookup variables need it.
  virtual std::string scalarValue(const Term *T) = 0;
  /// The polynomial in 64 bits, whatever the width of indices.
  std::string wideValue(Expr E);
  /// Puts the user's function into the kernel's program.
  void need(const ExternFunction &Callee);
  std::string faultSlot(const std::string &Message);

  /// The name that a term or an expression has in this scope, or null.
  const std::string *recall(const void *Key) const;
  std::string remember(const void *Key, std::string Name, bool Changes = false);

  bool NeedsF64 = false;

private:
  struct Known {
    std::string Name;
    bool Changes;
  };
  struct Scope {
    Statement *Into;
    llvm::DenseMap<const void *, Known> Names = llvm::DenseMap<const void *, Known>();
  };

  std::string indexType(bool Signed = false) const;
  std::string sum(Expr E, bool Wide);
  std::string atom(const Atom *A, bool Wide);
  std::string quotient(const Atom &A);
  std::string parameter(KernelParameter Wanted, llvm::StringRef Stem);

  CodeContext Context;
  Statement Root{Statement::Block, ""};
  std::list<Statement> Preamble;
  unsigned Barriers = 0;
  int64_t LocalBytesInUse = 0, LocalBytes = 0, LocalAlignment = 0;
  std::vector<Scope> Scopes;
  llvm::StringMap<unsigned> NameCounts;
  llvm::StringSet<> Names;

  llvm::DenseMap<const Buffer *, const Buffer *> OnChip;
  std::vector<KernelParameter> Parameters;
  std::set<uint32_t> UsedHelpers;
};

} // namespace clinker
