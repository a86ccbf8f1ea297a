#include "passes/Report.h"

#include "compiler/schedule/Cost.h"

#include "llvm/ADT/StringExtras.h"

namespace clinker {

bool isExpected(const Stage &S) {
  return llvm::all_of(S.When, [](Expr Guard) { return estimated(Guard) >= 0; });
}

static std::string describe(const Node *N) {
  return (N->Name.empty() ? "_" : N->Name) + ": " + N->Type.str();
}

static void addLines(const Graph &G, KernelReport &R) {
  for (const auto &N : G.Nodes) {
    if (N->Loc && N->Kind != Op::Splat)
      R.Lines.push_back(N->Loc);
    if (N->Body)
      addLines(*N->Body, R);
  }
}

KernelReport reportOf(const PlannedKernel &K) {
  Work Done = workOf(K.Nests);
  KernelReport R{.Bytes = Done.Bytes, .Flops = Done.Flops, .Of = K.Of};
  std::vector<std::string> Descriptions;
  for (auto [I, S] : llvm::enumerate(K.Stages)) {
    R.Variants += I == 0 || S.When != K.Stages[I - 1].When;
    if (isExpected(S))
      Descriptions.push_back(S.Description);
  }
  R.Launches = Descriptions.size();
  R.Schedule = Descriptions.empty() ? "nothing to do" : llvm::join(Descriptions, "; then ");
  if (holdsLoop(valuesOf(K.Nests.Main.Stores)))
    R.Schedule += "; each element runs its loop in registers";
  addLines(*K.Of->Body, R);
  auto LineOf = [](const Location &Loc) { return std::tie(Loc.File->Path, Loc.Line); };
  std::ranges::sort(R.Lines, {}, LineOf);
  R.Lines.erase(std::ranges::unique(R.Lines, {}, LineOf).begin(), R.Lines.end());
  llvm::append_range(R.Reads, llvm::map_range(K.Of->Operands, describe));
  for (const Output &Out : K.Of->Body->Outputs)
    R.Writes.push_back(describe(Out.Value) +
                       (Out.Value->Kind == Op::Update ? ", a part of it in place" : ""));
  return R;
}

/// Whether the kernel holds a loop whose rounds the compiler cannot count.
static bool hasOpenLoop(const Group &G) {
  bool Found = bool(G.Repeats);
  for (const Nest *N : G.nests())
    forEachTerm(valuesOf(N->Stores), [&](const Term *T) {
      if (T->K == Term::Loop)
        Found |= partsOf(T).Count->K != Term::Literal || partsOf(T).Going->K != Term::Literal;
    });
  return Found;
}

format::Work profiledWork(const PlannedKernel &K, const KernelReport &R, SizeProgram &Sizes) {
  WorkIn<Expr> Done = hasOpenLoop(K.Nests) ? WorkIn<Expr>{-1, -1} : exactWorkOf(K.Nests);
  format::Work Profiled{Sizes.of(Done.Bytes), Sizes.of(Done.Flops)};
  llvm::append_range(Profiled.lines, llvm::map_range(R.Lines, briefLine));
  return Profiled;
}

std::string briefLine(Location Loc) { return llvm::StringRef(Loc.brief()).rsplit(':').first.str(); }

} // namespace clinker
