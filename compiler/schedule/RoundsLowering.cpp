// Decides whether a loop can run inside a kernel, and lowers it if so.

#include "compiler/ir/Loop.h"
#include "compiler/schedule/Cost.h"
#include "compiler/schedule/Rounds.h"
#include "compiler/schedule/TermLowering.h"

namespace clinker {
namespace {

/// Past these, a loop's state spills from the registers, or its kernel has too many arguments.
constexpr size_t MostStates = 64, MostOperands = 48;
/// Fewer rows leave a GPU idle, which pays only while a group gets through one in a launch's time.
constexpr double FewestLongRows = 64;
constexpr int64_t LongRow = 1 << 13;

constexpr const char *ReadsOthers = "an element needs the values of others from the round before";

size_t positionOf(const Node &Loop, const Node *Input) {
  return llvm::find(Loop.Body->Inputs, Input) - Loop.Body->Inputs.begin();
}

/// The variable that a loop's round is. Its extent serves only the cost model.
Expr roundOf(const Node &Loop) {
  static llvm::DenseMap<const Graph *, size_t> Numbers;
  size_t Number = Numbers.try_emplace(Loop.Body.get(), Numbers.size()).first->second;
  Affine Count = affineOf(Loop.Operands[0]);
  int64_t Extent = Count.Terms.empty() ? Count.Constant.constant().value_or(0) : 0;
  return Expr::variable("round" + std::to_string(Number), Extent > 1 ? Extent : AssumedSize);
}

/// The shapes of the rows and of what lies along them, for a loop with a kernel of its own.
std::optional<std::pair<Expr, Expr>> rowsOf(const Node &Loop) {
  for (const auto &N : Loop.Body->Nodes)
    if (N->Kind == Op::Reduce)
      return std::pair(N->Type.count(), product(reducedSizes(N.get())));
  for (const auto &N : Loop.Body->Nodes)
    if (N->Kind == Op::Update)
      return std::pair(N->Operands[1]->Type.count(), Expr(1));
  return std::nullopt;
}

bool fillsRows(const Node &Loop, unsigned Carried) {
  std::optional<std::pair<Expr, Expr>> Rows = rowsOf(Loop);
  Expr Count = Loop.Operands[Carried + 1]->Type.count();
  return Rows &&
         (isRecord(Loop, Carried) || Count == Rows->first || Count == Rows->first * Rows->second);
}

/// Follows the elements that one element of a result needs, from round to round.
class ElementLoop {
public:
  ElementLoop(TermLowering &Outside, const Node &Result, const Index &At)
      : Outside(Outside), Result(Result), Loop(*Result.Operands[0]), At(At),
        Round(position(DType::i64, roundOf(Loop))) {}

  const Term *lower() {
    auto Input = [&](const Node *N, const Index &Where) { return input(N, Where); };
    auto Nowhere = [](const Node *) -> const Buffer * { return nullptr; };
    TermLowering Inside(Nowhere, Input);
    // All results of a shape start from the same states, and so share one loop.
    for (unsigned Number = 0; Number < carriedCount(Loop); ++Number)
      if (Loop.Operands[Number + 1]->shape() == Result.shape() && !fillsRows(Loop, Number))
        state(Number, At);
    const Term *Wanted = state(Result.get<unsigned>(), At), *Going = literal(DType::boolean, 1);
    if (std::optional<unsigned> Number = conditionOf(Loop))
      Going = state(*Number, {});
    for (const Node *Effect : Loop.Body->Effects)
      if (Effect->shape() == Result.shape() || Effect->Type.count() == 1)
        addEffect(Inside.at(Effect, Effect->Type.count() == 1 ? Index(Effect->Type.rank()) : At));
    for (size_t I = 0; I < Elements.size() && !Outside.Refusal && !Inside.Refusal; ++I)
      if (auto [Number, Where] = Elements[I]; !Next[I]) {
        const Term *Value = Inside.at(Loop.Body->Outputs[Number].Value, Where);
        Next[I] = Value;
      }
    Outside.Reach.append(Inside.Reach);
    if (Inside.Refusal || Outside.Refusal)
      return Outside.refuse(Outside.Refusal ? Outside.Refusal : Inside.Refusal, Result);
    return loopOf({Outside.at(Loop.Operands[0], {}), Going, Now, First, Next}, Round->At,
                  llvm::find(Now, Wanted) - Now.begin());
  }

private:
  const Term *input(const Node *N, const Index &Where) {
    size_t Position = positionOf(Loop, N);
    if (Position == 0)
      return Round;
    if (Position > carriedCount(Loop))
      return Outside.at(Loop.Operands[Position], Where);
    if (Now.size() == MostStates || !isOwn(Where, N->shape()))
      return Outside.refuse(ReadsOthers, *N);
    return state(Position - 1, Where);
  }

  /// Whether the element exists, and is the same in all rounds and along all reductions.
  bool isOwn(const Index &Where, const Shape &Sizes) const {
    auto IsGiven = [&](const Atom *V) {
      return llvm::any_of(At, [&](Expr E) { return E.uses(Expr::of(V)); });
    };
    return llvm::all_of(llvm::zip_equal(Where, Sizes), [&](auto Axis) {
      auto [E, Size] = Axis;
      auto IsAxis = [&, E = E, Size = Size](auto Own) {
        return std::get<0>(Own) == E && std::get<1>(Own) == Size;
      };
      return llvm::any_of(llvm::zip_equal(At, Result.shape()), IsAxis) ||
             (knownNonNegative(E) && knownAtLeast(Size - 1, E) &&
              llvm::all_of(E.variables(), IsGiven));
    });
  }

  const Term *carried(DType Type, unsigned Number, Expr Offset) const {
    return make(
        {.K = Term::Carried, .Type = Type, .Operands = {Round}, .At = Offset, .Number = Number});
  }

  const Term *state(unsigned Number, const Index &Where) {
    const Node *Start = Loop.Operands[Number + 1];
    const Term *T = carried(Start->dtype(), Number, flatten(Where, Start->shape()));
    if (!llvm::is_contained(Now, T)) {
      T->Name = TermLowering::keptName(Loop.Body->Outputs[Number].Name);
      Elements.emplace_back(Number, Where);
      Now.push_back(T);
      First.push_back(Outside.at(Start, Where));
      Next.push_back(nullptr);
    }
    return T;
  }

  /// As a state that nothing reads.
  void addEffect(const Term *Checked) {
    Elements.emplace_back();
    Now.push_back(carried(Checked->Type, carriedCount(Loop) + Now.size(), 0));
    First.push_back(literal(Checked->Type, 0));
    Next.push_back(Checked);
  }

  TermLowering &Outside;
  const Node &Result, &Loop;
  const Index &At;
  const Term *Round;
  std::vector<std::pair<unsigned, Index>> Elements;
  Terms Now, First, Next;
};

/// Lowers the body as any kernel, which reads each carried value from the buffer that it writes.
class RowLoop {
public:
  RowLoop(llvm::ArrayRef<Root> Roots, llvm::function_ref<const Buffer *(const Node *)> Stored)
      : Loop(*Roots[0].Value->Operands[0]), Outside(Stored), Results(carriedCount(Loop)),
        Made{.Count = Outside.at(Loop.Operands[0], {}),
             .Round = position(DType::i64, roundOf(Loop))} {
    for (const Root &R : Roots)
      Results[R.Value->get<unsigned>()] = R.To;
    for (auto [Number, Out] : llvm::enumerate(Loop.Body->Outputs))
      States.push_back(isRecord(Loop, Number) && Results[Number]
                           ? Results[Number]
                           : Buffer::create("state", Out.Value->dtype(), Out.Value->Type.count()));
  }

  llvm::Expected<Group> lower() {
    auto Input = [&](const Node *N, const Index &At) {
      size_t Position = positionOf(Loop, N);
      return Position == 0 ? Made.Round : Outside.at(Loop.Operands[Position], At);
    };
    auto StateOf = [&](const Node *N) {
      size_t Position = N->Kind == Op::Input ? positionOf(Loop, N) : 0;
      return Position > 0 && Position <= States.size() ? States[Position - 1] : nullptr;
    };
    llvm::SmallVector<Root> Filling, Others;
    for (auto [Number, Out] : llvm::enumerate(Loop.Body->Outputs))
      (fillsRows(Loop, Number) ? Filling : Others).push_back({Out.Value, States[Number]});
    CLINKER_TRY(Group G, lowerGroup(Filling, StateOf, Input));
    TermLowering Inside(StateOf, Input);
    for (auto [Value, To] : Others) {
      const Term *Next =
          Value->Type.count() == 1 ? Inside.at(Value, Index(Value->Type.rank())) : nullptr;
      if (!Next || !reductionsIn(Next).empty())
        return llvm::createStringError("the values that it carries do not lie along the same rows");
      G.Main.Stores.push_back({To, 0, Next});
    }
    if (G.Across || G.Scatter || Inside.Refusal || !keepsToItsRows(G.Main))
      return llvm::createStringError(ReadsOthers);
    describe(G.Main);
    if (Outside.Refusal)
      return llvm::createStringError(Outside.Refusal);
    G.Reach.append(Outside.Reach);
    for (const Node *Operand : Loop.Operands)
      G.Reach.push_back(Operand->Type.count());
    for (const Term *Load : loadsOf(Made.firstValues()))
      G.Reach.push_back(Load->From->Count);
    G.Repeats = std::move(Made);
    return G;
  }

private:
  bool keepsToItsRows(const Nest &N) const {
    auto IsOwn = [&](const Term *Access) {
      return !llvm::is_contained(States, Access->From) ||
             llvm::any_of(N.Stores, [&](const Store &S) {
               return S.To == Access->From && S.At == Access->At;
             });
    };
    Terms Accesses = accessesOf(N.Stores);
    for (const Store &S : N.Stores)
      forEachTerm(load(S.To, S.At, S.Guards)->Lookups, [&](const Term *T) {
        if (T->K == Term::Load)
          Accesses.push_back(T);
      });
    return llvm::all_of(Accesses, IsOwn) &&
           llvm::all_of(reductionsIn(valuesOf(N.Stores)),
                        [&](const Term *R) { return R->Over == N.Along; });
  }

  void describe(const Nest &N) {
    for (const Store &S : N.Stores) {
      unsigned Number = llvm::find(States, S.To) - States.begin();
      const Node *Start = Loop.Operands[Number + 1];
      if (conditionOf(Loop) == Number)
        Made.Condition = Made.Values.size();
      const Term *First =
          isRecord(Loop, Number) ? nullptr : Outside.at(Start, unflatten(S.At, Start->shape()));
      Made.Values.push_back({Loop.Body->Outputs[Number].Name, First, Results[Number]});
    }
  }

  const Node &Loop;
  TermLowering Outside;
  std::vector<const Buffer *> Results, States;
  Rounds Made;
};

llvm::SmallVector<const Node *> resultsOf(const Node &Loop, const Graph &Around) {
  llvm::SmallVector<const Node *> Results;
  for (const auto &N : Around.Nodes)
    if (N->Kind == Op::Result && N->Operands[0] == &Loop)
      Results.push_back(N.get());
  return Results;
}

/// What rules a kernel out before any lowering.
const char *obstacleIn(const Node &Loop, llvm::ArrayRef<const Node *> Results) {
  static constexpr Op Plain[] = {Op::Input,  Op::Splat,   Op::Index, Op::Elementwise,
                                 Op::Extern, Op::Reshape, Op::View,  Op::Place,
                                 Op::Reduce, Op::Check,   Op::Loop,  Op::Result};
  for (const auto &N : Loop.Body->Nodes) {
    auto Records = [&](const auto &Out) {
      return Out.value().Value == N.get() && isRecord(Loop, Out.index());
    };
    if (N->Kind == Op::Update && llvm::none_of(llvm::enumerate(Loop.Body->Outputs), Records))
      return "it reads a tensor of which it writes a part";
    if (N->Kind != Op::Update && !llvm::is_contained(Plain, N->Kind))
      return "a part of its body needs a kernel of its own";
    if (N->Kind == Op::Loop && obstacleIn(*N, resultsOf(*N, *Loop.Body)))
      return "a loop inside it needs launches of its own";
  }
  if (Loop.Operands.size() > MostOperands)
    return "it uses too many tensors for one kernel";
  std::optional<std::pair<Expr, Expr>> Rows = rowsOf(Loop);
  if (Rows && estimated(Rows->first) < FewestLongRows && !knownAtLeast(LongRow, Rows->second))
    return "it reduces over too few rows, which may be long, to fill a device";
  if (Results.empty())
    return "it only checks values";
  for (const Node *Effect : Loop.Body->Effects)
    if (Rows || llvm::none_of(Results, [&](const Node *Result) {
          return Effect->Type.count() == 1 || Effect->shape() == Result->shape();
        }))
      return "it checks values that its results do not need";
  return nullptr;
}

} // namespace

bool isRecord(const Node &Loop, unsigned Carried) {
  const Graph &Body = *Loop.Body;
  const Node *Now = Body.Inputs[Carried + 1], *Next = Body.Outputs[Carried].Value;
  if (Next->Kind != Op::Update || Next->Operands[0] != Now || !Next->Operands[2]->shape().empty())
    return false;
  size_t Uses = 0;
  for (const Node *Either : {Now, Next}) {
    Uses += llvm::count_if(Body.Outputs, [&](const Output &Out) { return Out.Value == Either; });
    for (const auto &N : Body.Nodes)
      Uses += llvm::count(N->Operands, Either);
  }
  // Slices that move would have different work-items write one element.
  const IndexMap &Map = Next->get<IndexMap>();
  return Uses == 2 && llvm::all_of(Map.Lookups, [&](Expr Lookup) {
           return llvm::is_contained(Map.Results, Lookup);
         });
}

bool needsOwnKernel(const Node &Result) {
  return Result.Kind == Op::Result && Result.Operands[0]->Kind == Op::Loop &&
         fillsRows(*Result.Operands[0], Result.get<unsigned>());
}

std::vector<llvm::SmallVector<const Node *, 4>> resultGroups(llvm::ArrayRef<const Node *> Results) {
  std::vector<llvm::SmallVector<const Node *, 4>> Groups;
  for (const Node *Result : Results) {
    auto Joined = llvm::find_if(Groups, [&](const auto &Group) {
      return needsOwnKernel(*Result) == needsOwnKernel(*Group[0]) &&
             (needsOwnKernel(*Result) || Result->shape() == Group[0]->shape());
    });
    (Joined == Groups.end() ? Groups.emplace_back() : *Joined).push_back(Result);
  }
  return Groups;
}

std::optional<std::string> whyOnHost(const Node &Loop, llvm::ArrayRef<const Node *> Results) {
  if (const char *Obstacle = obstacleIn(Loop, Results))
    return Obstacle;
  llvm::DenseMap<const Node *, const Buffer *> Buffers;
  auto BufferOf = [&](const Node *N) {
    const Buffer *&Known = Buffers[N];
    return Known = Known ? Known : Buffer::create("trial", N->dtype(), N->Type.count());
  };
  auto Stored = [&](const Node *N) {
    return llvm::is_contained(Loop.Operands, N) ? BufferOf(N) : nullptr;
  };
  for (const auto &Together : resultGroups(Results)) {
    llvm::SmallVector<Root> Roots;
    for (const Node *Result : Together)
      Roots.push_back({Result, BufferOf(Result)});
    if (llvm::Error Refusal = lowerGroup(Roots, Stored).takeError())
      return llvm::toString(std::move(Refusal));
  }
  return std::nullopt;
}

llvm::Expected<Group> lowerRounds(llvm::ArrayRef<Root> Roots,
                                  llvm::function_ref<const Buffer *(const Node *)> Stored) {
  const Node *Loop = Roots[0].Value->Operands.empty() ? nullptr : Roots[0].Value->Operands[0];
  auto IsOwn = [&](const Root &R) {
    return needsOwnKernel(*R.Value) && R.Value->Operands[0] == Loop;
  };
  if (!llvm::all_of(Roots, IsOwn))
    return llvm::createStringError("a loop over rows stores only its own results");
  return RowLoop(Roots, Stored).lower();
}

const Term *TermLowering::looped(const Node *Result, const Index &At) {
  if (needsOwnKernel(*Result))
    return refuse("a loop over rows needs a kernel of its own", *Result);
  return ElementLoop(*this, *Result, At).lower();
}

} // namespace clinker
