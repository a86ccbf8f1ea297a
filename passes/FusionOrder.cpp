#include "passes/FusionOrder.h"

#include "compiler/ir/Builder.h"
#include "compiler/ir/Loop.h"
#include "compiler/schedule/Cost.h"
#include "compiler/schedule/Rounds.h"
#include "passes/Queries.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/SetVector.h"

namespace clinker {
namespace {

/// The operands of a loop whose buffers its rounds write to, at once or once they have been handed
/// to another carried value.
llvm::SmallVector<unsigned, 2> overwrittenOperands(const Fused &Body) {
  llvm::SmallSetVector<unsigned, 2> Found;
  for (const Node *Old : llvm::make_second_range(Body.Overwritten))
    if (Old->Kind == Op::Input)
      Found.insert(llvm::find(Body.G.Inputs, Old) - Body.G.Inputs.begin());
  for (size_t I = 0; I < Found.size(); ++I)
    if (std::optional<unsigned> Source = Body.sourceOf(Found[I] - 1))
      Found.insert(*Source + 1);
  llvm::SmallVector<unsigned, 2> Operands = Found.takeVector();
  llvm::sort(Operands);
  return Operands;
}

class Preparer {
public:
  Preparer(const Graph &Given, const TargetInfo &Target, bool IsBody, bool Merges)
      : Given(Given), Target(Target), IsBody(IsBody), Merges(Merges),
        P{{Given.Name, Given.Loc, Given.DTypeArguments, Given.Requirements}} {}

  Prepared run() {
    copyNodes();
    putWritersLate();
    std::vector<bool> Settled(P.G.Nodes.size());
    for (const Node *N : Stored)
      Settled[N->Id] = !isLeaf(*N);
    P.IsSeed = chooseSeeds(P.G, Target, std::move(Settled));
    Users.resize(P.G.Nodes.size());
    for (const auto &N : P.G.Nodes)
      for (const Node *Operand : N->Operands)
        Users[Operand->Id].push_back(N.get());
    for (const auto &[Loop, Unused] : P.Loops)
      storeCount(*Loop);
    for (const auto &N : P.G.Nodes)
      if (auto Found = P.Overwrites.find(N.get()); Found != P.Overwrites.end())
        for (unsigned Operand : Found->second)
          protect(*N, Operand);
    dropOutputCopies();
    return std::move(P);
  }

private:
  void copyNodes() {
    std::vector<Node *> Twin;
    llvm::DenseMap<const Node *, llvm::SmallVector<const Node *, 4>> Results;
    for (const auto &N : Given.Nodes)
      if (N->Kind == Op::Result)
        Results[N->Operands[0]].push_back(N.get());
    for (const auto &N : Given.Nodes) {
      B.Loc = N->Loc;
      Node Copy = *N;
      for (Node *&Operand : Copy.Operands)
        Operand = Twin[Operand->Id];
      Twin.push_back(N->Kind == Op::Update   ? addUpdate(std::move(Copy))
                     : N->Kind == Op::Loop   ? addLoop(std::move(Copy), *N, Results[N.get()])
                     : N->Kind == Op::Result ? addResult(std::move(Copy))
                                             : B.add(std::move(Copy)));
    }
    for (const Node *Effect : Given.Effects)
      P.G.Effects.push_back(Twin[Effect->Id]);
    B.Loc = Given.Loc;
    llvm::DenseSet<const Node *> Taken;
    for (const Output &Out : Given.Outputs) {
      Node *Value = Twin[Out.Value->Id];
      if (isLeaf(*Value) || mayTakeBuffer(Value) || !Taken.insert(Value).second)
        OutputCopies.insert(Value = B.same(Value));
      Value->Name = Out.Name;
      P.G.Outputs.push_back({Out.Name, Value});
    }
  }

  bool mayTakeBuffer(const Node *N) const {
    return N->Kind == Op::Update ||
           (N->Kind == Op::Result && P.Overwrites.contains(N->Operands[0]));
  }

  /// Makes the operand one that is in memory. A value that costs nothing stays so for other users.
  void store(Node *&Operand) {
    if (isFree(*Operand))
      Operand = B.same(Operand);
    Stored.push_back(Operand);
  }

  Node *addWriter(Node Writer, llvm::SmallVector<unsigned, 2> Overwritten) {
    llvm::SmallVector<Node *, 2> Spares;
    for (unsigned Operand : Overwritten) {
      Spares.push_back(B.same(Writer.Operands[Operand]));
      Spares.back()->Name = Writer.Operands[Operand]->Name;
    }
    Node *Added = B.add(std::move(Writer));
    for (auto [Operand, Spare] : llvm::zip_equal(Overwritten, Spares))
      Copies[{Added, Operand}] = Spare;
    if (!Overwritten.empty())
      P.Overwrites[Added] = std::move(Overwritten);
    return Added;
  }

  Node *addUpdate(Node Update) {
    store(Update.Operands[0]);
    // Each of these can then be stored first, even where it is the base itself.
    for (Node *&Operand : llvm::drop_begin(Update.Operands))
      Operand = B.same(Operand);
    return addWriter(std::move(Update), {0});
  }

  Node *addResult(Node Result) {
    Node *Made = LoopResults.lookup({Result.Operands[0], Result.get<unsigned>()});
    if (!Made)
      return B.add(std::move(Result));
    Made->Name = Result.Name;
    return Made;
  }

  /// A loop over rows would compute its operands again in each round.
  Node *addRowLoop(Node Loop) {
    llvm::SmallVector<unsigned, 2> Records;
    for (auto [Number, Operand] : llvm::enumerate(llvm::drop_begin(Loop.Operands))) {
      if (Number < carriedCount(Loop) && isRecord(Loop, Number))
        Records.push_back(Number + 1);
      else if (Number < carriedCount(Loop))
        continue;
      store(Operand);
    }
    return addWriter(std::move(Loop), std::move(Records));
  }

  Node *addLoop(Node Loop, const Node &Old, llvm::ArrayRef<const Node *> Results) {
    std::optional<std::string> Reason = whyOnHost(Old, Results);
    if (!Reason &&
        llvm::any_of(Results, [](const Node *Result) { return needsOwnKernel(*Result); }))
      return addRowLoop(std::move(Loop));
    if (!Reason)
      return B.add(std::move(Loop));
    auto Body = std::make_shared<Fused>(fuseBody(*Loop.Body, Target, Merges));
    for (auto [Number, Operand] : llvm::enumerate(llvm::drop_begin(Loop.Operands))) {
      if (passedAs(*Operand) != ParameterKind::tensor && Number < carriedCount(Loop))
        Operand = B.same(Operand);
      store(Operand);
    }
    Node *Added = addWriter(std::move(Loop), overwrittenOperands(*Body));
    Stored.push_back(Added);
    P.Loops[Added] = {Body, std::move(*Reason)};
    // Each carried value needs its buffers, whether or not its result is used.
    for (auto [Number, Out] : llvm::enumerate(Added->Body->Outputs))
      (LoopResults[{Added, Number}] = B.result(Added, Number))->Name = Out.Name;
    return Added;
  }

  /// Moves before each writer all that does not depend on it, or on a later one.
  void putWritersLate() {
    std::vector<std::pair<unsigned, unsigned>> Places; // the writers before, and an old position
    unsigned Writers = 0;
    for (const auto &N : P.G.Nodes) {
      auto &[Phase, Position] = Places.emplace_back(0, N->Id);
      for (const Node *Operand : N->Operands)
        Phase = std::max(Phase, Places[Operand->Id].first);
      if (P.Overwrites.contains(N.get()))
        Phase = ++Writers;
      if (N->Kind == Op::Result)
        Position = N->Operands[0]->Id;
    }
    std::ranges::sort(P.G.Nodes, {},
                      [&](const auto &N) { return std::pair(Places[N->Id], N->Id); });
    for (auto [Id, N] : llvm::enumerate(P.G.Nodes))
      N->Id = Id;
  }

  bool inMemory(const Node *N) const { return isLeaf(*N) || P.IsSeed[N->Id]; }

  /// The host works a count out where it can, and otherwise reads it.
  void storeCount(const Node &Loop) {
    const Node *Count = Loop.Operands[0];
    if (!isLeaf(*Count) && !affineOf(Count, [&](const Node *N) { return inMemory(N); }).isOnHost())
      P.IsSeed[Count->Id] = true;
  }

  /// The output that takes the input's place once the graph has run, or null.
  const Output *successorOf(const Node *Input) const {
    size_t Position = llvm::find(P.G.Inputs, Input) - P.G.Inputs.begin();
    if (IsBody)
      return Position > 0 && Position <= P.G.Outputs.size() ? &P.G.Outputs[Position - 1] : nullptr;
    size_t FirstState = P.G.Inputs.size() - Given.StateInputs.size();
    if (Position < FirstState || Position == P.G.Inputs.size())
      return nullptr;
    auto [Kind, Number] = Given.StateInputs[Position - FirstState];
    auto Written = llvm::find(Given.StateOutputs, Number);
    if (Kind != format::StateKind::variable || Written == Given.StateOutputs.end())
      return nullptr;
    return &*(P.G.Outputs.end() - (Given.StateOutputs.end() - Written));
  }

  /// The value, and the nodes before the writer that are computed from it wherever they are used.
  llvm::SetVector<const Node *> computedFrom(const Node *Old, const Node &Writer) const {
    llvm::SetVector<const Node *> Found;
    Found.insert(Old);
    for (size_t I = 0; I < Found.size(); ++I)
      for (const Node *User : Users[Found[I]->Id])
        if (User->Id < Writer.Id && !inMemory(User))
          Found.insert(User);
    return Found;
  }

  /// Stores what would read the operand too late, or else gives the writer a copy.
  void protect(Node &Writer, unsigned Operand) {
    const Node *Old = Writer.Operands[Operand];
    llvm::SetVector<const Node *> Readers = computedFrom(Old, Writer);
    auto Late = llvm::to_vector(llvm::make_filter_range(Readers, [&](const Node *N) {
      return llvm::any_of(Users[N->Id], [&](const Node *User) { return User->Id > Writer.Id; });
    }));
    auto IsLarge = [&](const Node *N) {
      return N == Old || estimated(N->Type.count()) > estimated(Old->Type.count());
    };
    auto IsOld = [&](const Output &Out) { return Out.Value == Old; };
    if ((isLeaf(*Old) && !successorOf(Old)) || llvm::any_of(Late, IsLarge) ||
        llvm::any_of(P.G.Outputs, IsOld) || llvm::count(Writer.Operands, Old) > 1) {
      Writer.Operands[Operand] = Copies.at({&Writer, Operand});
      P.IsSeed[Writer.Operands[Operand]->Id] = true;
      return;
    }
    Destroyed.insert(Old);
    for (const Node *N : Late)
      P.IsSeed[N->Id] = true;
    if (Writer.Kind == Op::Update && overlaps(Writer))
      for (const Node *Part : llvm::drop_begin(Writer.Operands))
        if (Readers.contains(Part))
          P.IsSeed[Part->Id] = true;
  }

  /// Whether the update's own kernel would read elements that it writes elsewhere.
  bool overlaps(const Node &Update) const {
    llvm::DenseMap<const Node *, const Buffer *> Buffers;
    auto BufferOf = [&](const Node *N) -> const Buffer * {
      if (N == &Update || !inMemory(N))
        return nullptr;
      const Buffer *&Known = Buffers[N];
      return Known = Known ? Known : bufferFor(*N, "");
    };
    Root Whole{&Update, BufferOf(Update.Operands[0])};
    return llvm::errorToBool(lowerGroup(Whole, BufferOf).takeError());
  }

  const Node *storageOf(const Node *N) const {
    while (const Node *Old = P.overwrittenBy(N))
      N = Old;
    return N;
  }

  /// Lets each output be the value itself, if its buffer may be that output's.
  void dropOutputCopies() {
    llvm::DenseSet<const Node *> Taken;
    for (Output &Out : llvm::reverse(P.G.Outputs)) {
      if (!OutputCopies.contains(Out.Value))
        continue;
      Node *Value = Out.Value->Operands[0];
      const Node *Storage = storageOf(Value);
      bool Fits = isLeaf(*Storage)
                      ? (IsBody ? successorOf(Storage) != nullptr : successorOf(Storage) == &Out)
                      : mayTakeBuffer(Value);
      if (!Fits || Destroyed.contains(Value) || !Taken.insert(Value).second)
        continue;
      P.IsSeed[Out.Value->Id] = false;
      Out.Value = Value;
      if (!isLeaf(*Value))
        Value->Name = Out.Name;
    }
  }

  const Graph &Given;
  const TargetInfo &Target;
  bool IsBody, Merges;
  Prepared P;
  Builder B{P.G};
  std::vector<const Node *> Stored;
  /// Views that stand ready to be copies: of an operand that is overwritten, and for an output.
  std::map<std::pair<const Node *, unsigned>, Node *> Copies;
  llvm::DenseSet<const Node *> OutputCopies;
  llvm::DenseMap<std::pair<const Node *, unsigned>, Node *> LoopResults;
  llvm::DenseSet<const Node *> Destroyed;
  std::vector<llvm::SmallVector<const Node *, 2>> Users;
};

} // namespace

const Node *Prepared::overwrittenBy(const Node *N) const {
  if (N->Kind == Op::Update)
    return N->Operands[0];
  auto Found = N->Kind == Op::Result ? Overwrites.find(N->Operands[0]) : Overwrites.end();
  if (Found == Overwrites.end() || !llvm::is_contained(Found->second, N->get<unsigned>() + 1))
    return nullptr;
  return N->Operands[0]->Operands[N->get<unsigned>() + 1];
}

Prepared prepare(const Graph &G, const TargetInfo &Target, bool IsBody, bool Merges) {
  return Preparer(G, Target, IsBody, Merges).run();
}

} // namespace clinker
