#include "compiler/schedule/Team.h"

#include <fmt/core.h>

namespace clinker {
namespace {

/// Values that one step of a tree in local memory combines; more would leave work-items idle.
constexpr int64_t Radix = 4;
/// States that take more local memory than this are combined in turns.
constexpr size_t MostBytesAtOnce = 16 << 10;

/// The value that work-item `Source` of this warp has.
const Term *shuffled(Evaluator &E, const Term *Value, const std::string &Source) {
  DType Type = Value->Type == DType::boolean ? DType::i32 : Value->Type;
  std::string Shuffle = E.helpers("clk_shuffle", Type);
  return E.freeze(
      E.named(Value->Type, fmt::format("{}({}, {})", Shuffle, E.value(Value), Source), 1, true));
}

/// Combines across each run of `Count` work-items of a warp.
void combineInWarp(Evaluator &E, Expr Count, llvm::MutableArrayRef<PartialResult> Parts) {
  std::string Item = E.index(E.Item);
  for (unsigned Distance = 1; Distance < E.Target.Warp; Distance *= 2)
    E.when({Count - 1 - Distance}, [&] {
      for (PartialResult &Part : Parts) {
        State Other;
        for (const Term *Field : Part.Value)
          Other.push_back(shuffled(E, Field, fmt::format("{} ^ {}", Item, Distance)));
        E.assign(Part.Value, Part.Of.combine(Part.Value, Other));
      }
    });
  // Partners combine in opposite orders, which gives the same bits only for the plain reductions.
  for (PartialResult &Part : Parts)
    if (Part.Of.How == Combiner::SumExp || Part.Of.How == Combiner::Moments)
      for (const Term *Field : Part.Value)
        E.assign(Field, shuffled(E, Field, fmt::format("{} & -({})", Item, E.index(Count))));
}

/// Local memory for one state from each of `Count` places.
class Exchange {
public:
  Exchange(Evaluator &E, const PartialResult &Part, int64_t Count) {
    for (const Term *Field : Part.Value)
      Lanes = std::max(Lanes, Field->lanes());
    for (DType Type : Part.Of.Types)
      Fields.push_back(E.shared("partial", Type, Count * Lanes));
  }
  void put(std::vector<Store> &Stores, Expr Place, const State &Value) const {
    for (auto [To, Field] : llvm::zip_equal(Fields, Value))
      Stores.push_back({To, Place * Lanes + laneVariable(Lanes), Field});
  }
  Element get(Expr Place, const Index &Guards = {}) const {
    Element Got{{}, Guards};
    for (const Buffer *From : Fields)
      Got.Values.push_back(load(From, Place * Lanes + laneVariable(Lanes), Guards));
    return Got;
  }

private:
  unsigned Lanes = 1;
  llvm::SmallVector<const Buffer *, 3> Fields;
};

std::vector<Exchange> publish(Evaluator &E, llvm::ArrayRef<PartialResult> Parts, int64_t Count,
                              Expr Place, const Index &Guards) {
  std::vector<Exchange> Exchanges;
  std::vector<Store> Stores;
  for (const PartialResult &Part : Parts)
    Exchanges.emplace_back(E, Part, Count).put(Stores, Place, Part.Value);
  E.when(Guards, [&] { E.store(Stores); });
  E.barrier();
  return Exchanges;
}

void combineByShuffles(Evaluator &E, const Team &T, llvm::MutableArrayRef<PartialResult> Parts) {
  int64_t Warp = E.Target.Warp;
  for (PartialResult &Part : Parts)
    for (const Term *&Field : Part.Value)
      Field = E.declare("state", Field, 1);
  combineInWarp(E, Expr::alias("in_warp", min(T.Size, Warp)), Parts);
  E.when({T.Size - 1 - Warp}, [&] {
    Expr Warps = Expr::alias("warps", floorDiv(T.Size, Warp));
    std::vector<Exchange> Exchanges =
        publish(E, Parts, E.GroupSize / Warp, floorDiv(E.Item, Warp), {-mod(E.Item, Warp)});
    for (auto [Part, From] : llvm::zip_equal(Parts, Exchanges))
      E.assign(Part.Value,
               From.get(floorDiv(E.Item - T.Member, Warp) + mod(T.Member, Warps)).Values);
    combineInWarp(E, Warps, Parts);
  });
}

void combineByTree(Evaluator &E, const Team &T, llvm::MutableArrayRef<PartialResult> Parts) {
  std::vector<Exchange> Exchanges = publish(E, Parts, E.GroupSize, E.Item, {});
  auto Gather = [&](size_t Part, Expr Member, int64_t Span) {
    std::vector<Element> States;
    for (int64_t K = 0; K < Radix; ++K)
      States.push_back(Exchanges[Part].get(E.Item + (Member - T.Member + K * Span) * T.Stride,
                                           K == 0 ? Index{} : Index{T.Size - 1 - K * Span}));
    return Parts[Part].Of.merge(States);
  };
  int64_t Largest = E.GroupSize > E.Target.GroupSize ? E.Target.LargestGroup : E.Target.GroupSize;
  for (int64_t Span = Largest / Radix; Span > 1; Span /= Radix) {
    if (knownAtLeast(Span, T.Size))
      continue;
    E.when({T.Size - 1 - Span, Span - 1 - T.Member}, [&] {
      std::vector<Store> Stores;
      for (size_t Part = 0; Part < Parts.size(); ++Part)
        Exchanges[Part].put(Stores, E.Item, Gather(Part, T.Member, Span));
      E.store(Stores);
    });
    E.barrier();
  }
  for (size_t Part = 0; Part < Parts.size(); ++Part)
    Parts[Part].Value = Gather(Part, 0, 1);
}

/// Over each run of `Count` work-items of a warp.
Prefix prefixInWarp(Evaluator &E, Expr Count, const Accumulator &Of, const Term *Value) {
  std::string Item = E.index(E.Item);
  Expr Place = mod(E.Item, Count);
  auto Behind = [&](int64_t Distance) {
    return Element{{shuffled(E, Value, fmt::format("{} - {}", Item, Distance))},
                   {Place - Distance}};
  };
  for (int64_t Distance = 1; Distance < E.Target.Warp && !knownAtLeast(Distance, Count);
       Distance *= 2)
    Value = E.freeze(Of.merge({Behind(Distance), {{Value}}})[0]);
  return {E.freeze(Of.merge(Behind(1))[0]),
          shuffled(E, Value, fmt::format("{} | ({})", Item, E.index(Count - 1)))};
}

std::vector<Prefix> prefixesByShuffles(Evaluator &E, const Team &T, const Accumulator &Of,
                                       llvm::ArrayRef<const Term *> Values) {
  int64_t Warp = E.Target.Warp;
  std::vector<Prefix> Found;
  std::vector<PartialResult> Totals;
  for (const Term *Value : Values) {
    Prefix Own = prefixInWarp(E, Expr::alias("in_warp", min(T.Size, Warp)), Of, Value);
    Found.push_back({E.declare("before", Own.Before, 1), E.declare("total", Own.All, 1)});
    Totals.push_back({Of, {Own.All}});
  }
  E.when({T.Size - 1 - Warp}, [&] {
    Expr Warps = Expr::alias("warps", max(floorDiv(T.Size, Warp), 1));
    std::vector<Exchange> Exchanges =
        publish(E, Totals, E.GroupSize / Warp, floorDiv(E.Item, Warp), {-mod(E.Item, Warp)});
    for (auto [Own, From] : llvm::zip_equal(Found, Exchanges)) {
      Element Total = From.get(floorDiv(E.Item - T.Member, Warp) + mod(T.Member, Warps));
      Prefix Across = prefixInWarp(E, Warps, Of, E.freeze(Total.Values[0]));
      const Term *Start = shuffled(E, Across.Before, E.index(floorDiv(T.Member, Warp)));
      E.assign({Own.Before, Own.All}, {Of.combine({Start}, {Own.Before})[0], Across.All});
    }
    E.barrier();
  });
  for (Prefix &Own : Found)
    Own = {E.freeze(Own.Before), E.freeze(Own.All)};
  return Found;
}

/// Each step widens the run that a member has combined by the radix, from one array to the other.
std::vector<Prefix> prefixesByTree(Evaluator &E, const Team &T, const Accumulator &Of,
                                   llvm::ArrayRef<const Term *> Values) {
  auto Count = int64_t(Values.size());
  std::array<const Buffer *, 2> Runs{E.shared("prefix", Of.Types[0], Count * E.GroupSize),
                                     E.shared("prefix", Of.Types[0], Count * E.GroupSize)};
  auto Behind = [&](int64_t Number, int64_t Distance) {
    Index Exists{T.Member - Distance};
    return Element{{load(Runs[0], Number * E.GroupSize + E.Item - Distance, Exists)}, Exists};
  };
  auto Publish = [&](llvm::function_ref<const Term *(int64_t)> ValueOf) {
    std::vector<Store> Stores;
    for (int64_t Number = 0; Number < Count; ++Number)
      Stores.push_back({Runs[1], Number * E.GroupSize + E.Item, ValueOf(Number)});
    E.store(Stores);
    E.barrier();
    std::swap(Runs[0], Runs[1]);
  };
  Publish([&](int64_t Number) { return Values[Number]; });
  for (int64_t Span = 1; Span < E.GroupSize && !knownAtLeast(Span, T.Size); Span *= Radix)
    Publish([&](int64_t Number) {
      std::vector<Element> Parts;
      for (int64_t K = Radix; K-- > 0;)
        Parts.push_back(Behind(Number, K * Span));
      return Of.merge(Parts)[0];
    });
  std::vector<Prefix> Found;
  for (int64_t Number = 0; Number < Count; ++Number)
    Found.push_back(
        {E.freeze(Of.merge(Behind(Number, 1))[0]),
         E.freeze(load(Runs[0], Number * E.GroupSize + E.Item - T.Member + T.Size - 1))});
  E.barrier();
  return Found;
}

size_t bytesOf(const PartialResult &Part) {
  size_t Bytes = 0;
  for (const Term *Field : Part.Value)
    Bytes += size_of(Field->Type) * Field->lanes();
  return Bytes;
}

} // namespace

void combineAcross(Evaluator &E, const Team &T, llvm::MutableArrayRef<PartialResult> Parts,
                   bool Last) {
  auto Freeze = [&](llvm::MutableArrayRef<PartialResult> Some) {
    for (PartialResult &Part : Some)
      for (const Term *&Field : Part.Value)
        Field = E.freeze(Field);
  };
  Freeze(Parts);
  bool Shuffles = E.Target.Warp > 1 && T.Stride == 1 && llvm::all_of(Parts, [](const auto &Part) {
                    return llvm::all_of(Part.Value, [](const Term *F) { return F->lanes() == 1; });
                  });
  while (T.Size != 1 && !Parts.empty()) {
    size_t Count = 1, Bytes = bytesOf(Parts[0]);
    while (Count < Parts.size() &&
           (Bytes += bytesOf(Parts[Count])) * E.Target.GroupSize <= MostBytesAtOnce)
      ++Count;
    E.reusingLocalMemory([&] {
      (Shuffles ? combineByShuffles : combineByTree)(E, T, Parts.take_front(Count));
      Freeze(Parts.take_front(Count));
      Parts = Parts.drop_front(Count);
      if (!(Last && Parts.empty()) && !(Shuffles && knownAtLeast(E.Target.Warp, T.Size)))
        E.barrier();
    });
  }
}

std::vector<Prefix> prefixesAcross(Evaluator &E, const Team &T, const Accumulator &Of,
                                   llvm::ArrayRef<const Term *> Values) {
  std::vector<Prefix> Found;
  if (T.Size == 1) {
    for (const Term *Value : Values)
      Found.push_back({Of.identity()[0], Value});
    return Found;
  }
  bool Shuffles = E.Target.Warp > 1;
  size_t AtOnce =
      Shuffles ? Values.size() : MostBytesAtOnce / (size_of(Of.Types[0]) * 2 * E.GroupSize);
  for (AtOnce = std::max<size_t>(AtOnce, 1); Found.size() < Values.size();)
    E.reusingLocalMemory([&] {
      llvm::append_range(Found, (Shuffles ? prefixesByShuffles : prefixesByTree)(
                                    E, T, Of, Values.drop_front(Found.size()).take_front(AtOnce)));
    });
  return Found;
}

} // namespace clinker
