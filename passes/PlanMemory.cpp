#include "passes/PlanMemory.h"

#include "compiler/schedule/Cost.h"

#include <map>

namespace clinker {

ScratchPlan planScratch(llvm::ArrayRef<std::vector<const Buffer *>> Uses) {
  llvm::DenseMap<const Buffer *, size_t> LastUse;
  for (auto [Step, Buffers] : llvm::enumerate(Uses))
    for (const Buffer *B : Buffers)
      LastUse[B] = Step;

  ScratchPlan Plan;
  std::vector<double> Capacity;
  std::multimap<double, unsigned> Free;
  for (auto [Step, Buffers] : llvm::enumerate(Uses)) {
    for (const Buffer *B : Buffers) {
      if (Plan.SlotOf.contains(B))
        continue;
      Expr Bytes = B->Count * int64_t(size_of(B->Type));
      if (Free.empty()) {
        Free.emplace(0, Capacity.size());
        Capacity.push_back(0);
        Plan.Slots.emplace_back();
      }
      // The smallest free slot that is large enough, or else the one that has least to grow.
      auto Chosen = Free.lower_bound(std::min(estimated(Bytes), Free.rbegin()->first));
      unsigned Slot = Plan.SlotOf[B] = Chosen->second;
      Free.erase(Chosen);
      Capacity[Slot] = std::max(Capacity[Slot], estimated(Bytes));
      if (!llvm::is_contained(Plan.Slots[Slot], Bytes))
        Plan.Slots[Slot].push_back(Bytes);
    }
    for (const Buffer *B : Buffers)
      if (LastUse[B] == Step)
        Free.emplace(Capacity[Plan.SlotOf[B]], Plan.SlotOf[B]);
  }
  return Plan;
}

std::vector<format::InPlace> planInPlace(llvm::ArrayRef<PlannedKernel> Kernels,
                                         llvm::ArrayRef<const Buffer *> Inputs,
                                         llvm::ArrayRef<const Buffer *> Outputs) {
  llvm::DenseMap<const Buffer *, llvm::SmallVector<const PlannedKernel *>> Readers;
  llvm::DenseMap<const Buffer *, const PlannedKernel *> Writers;
  for (const PlannedKernel &K : Kernels) {
    for (const Buffer *Read : K.Reads)
      Readers[Read].push_back(&K);
    for (const Buffer *Written : K.Writes)
      Writers.try_emplace(Written, &K);
  }

  std::vector<format::InPlace> Pairs;
  for (auto [O, Output] : llvm::enumerate(Outputs))
    for (auto [I, Input] : llvm::enumerate(Inputs)) {
      if (!Output || Input->Where != Space::Global || Input->Type != Output->Type ||
          Input->Count != Output->Count)
        continue;
      auto IsDone = [&, Input = Input, Output = Output](const PlannedKernel *Reader) {
        const PlannedKernel *Writer = Writers[Output];
        return Reader == Writer
                   ? Writer->Of->Kind == Op::Kernel && mayOverwrite(Writer->Nests, Input, Output)
                   : Reader->LastLaunch < Writer->FirstLaunch;
      };
      if (llvm::all_of(Readers[Input], IsDone))
        Pairs.push_back({uint32_t(I), uint32_t(O)});
    }
  return Pairs;
}

std::vector<Ring> planRings(const Fused &Body, llvm::ArrayRef<format::InPlace> Pairs) {
  unsigned Count = Body.G.Outputs.size();
  std::vector<std::optional<unsigned>> Heirs(Count);
  for (unsigned Number = 0; Number < Count; ++Number)
    if (std::optional<unsigned> Source = Body.sourceOf(Number))
      Heirs[*Source] = Number;
  std::vector<Ring> Rings;
  std::vector<bool> Placed(Count);
  // Those that are written begin a ring, and what is then left goes round in circles.
  for (bool Written : {true, false})
    for (unsigned First = 0; First < Count; ++First) {
      if (Placed[First] || Written == Body.sourceOf(First).has_value())
        continue;
      Ring &R = Rings.emplace_back();
      for (std::optional<unsigned> Next = First; Next && !Placed[*Next]; Next = Heirs[*Next]) {
        Placed[*Next] = true;
        R.Members.push_back(*Next);
      }
      auto IsOwn = [&](format::InPlace Pair) {
        return Pair.input == First + 1 && Pair.output == First;
      };
      R.NeedsSpare = R.Members.size() > 1 || (Written && llvm::none_of(Pairs, IsOwn));
    }
  return Rings;
}

} // namespace clinker
