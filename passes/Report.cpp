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

KernelReport reportOf(const PlannedKernel &K) {
  Work Done = workOf(K.Nests);
  KernelReport R{.Bytes = Done.Bytes, .Flops = Done.Flops};
  std::vector<std::string> Descriptions;
  for (auto [I, S] : llvm::enumerate(K.Stages)) {
    R.Variants += I == 0 || S.When != K.Stages[I - 1].When;
    if (isExpected(S))
      Descriptions.push_back(S.Description);
  }
  R.Launches = Descriptions.size();
  R.Schedule = Descriptions.empty() ? "nothing to do" : llvm::join(Descriptions, "; then ");
  for (const auto &N : K.Of->Body->Nodes)
    if (N->Loc && N->Kind != Op::Splat && llvm::none_of(R.Lines, [&](Location Seen) {
          return Seen.File == N->Loc.File && Seen.Line == N->Loc.Line;
        }))
      R.Lines.push_back(N->Loc);
  llvm::append_range(R.Reads, llvm::map_range(K.Of->Operands, describe));
  for (const Output &Out : K.Of->Body->Outputs)
    R.Writes.push_back(describe(Out.Value));
  return R;
}

} // namespace clinker
