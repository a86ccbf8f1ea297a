// Chooses the nodes that fusion starts from: those that must be stored, and those that cost more
// to compute again than to store. Walking from users to operands, each node knows how it is used.

#include "compiler/ir/Loop.h"
#include "compiler/schedule/Cost.h"
#include "passes/Fusion.h"
#include "passes/Queries.h"

#include "llvm/ADT/DenseSet.h"

namespace clinker {
namespace {

/// A seed's kernel takes in no more, which keeps a driver's compile time and the arguments bounded.
constexpr size_t MostNodes = 512, MostOperands = MostBuffers * 3 / 5;
/// Anything longer is stored, so that recomputation cannot compound.
constexpr double MostRepeatedOperations = 64;

/// How often the windows of a pooling or a depthwise filter read an element.
constexpr double MostInWindow = 32;

/// A random stream's seed and number, and a few parameters.
constexpr double MostScalarBytes = 64;

bool isAlwaysStored(const Node &N) {
  return N.Kind == Op::Reduce || N.Kind == Op::Scan || N.Kind == Op::Update ||
         N.Kind == Op::Result || N.Kind == Op::Scatter || N.Kind == Op::Sort;
}
/// The node for each of whose elements a seed's kernel does its work.
const Node &walkedBy(const Node &N) {
  return !isAlwaysStored(N) || N.Kind == Op::Result ? N : *N.Operands[N.Kind == Op::Update ? 1 : 0];
}
double countOf(const Node &N) { return estimated(N.Type.count()); }
double bytesOf(const Node &N) { return countOf(N) * double(size_of(N.dtype())); }

/// Whether reading through the node is no worse than reading a copy of it.
bool onlyMovesData(const Node &N) {
  return isPlainView(N) || N.Kind == Op::Place || N.is(Fn::Bitcast) ||
         (N.is(Fn::Cast) && size_of(N.dtype()) >= size_of(N.Operands[0]->dtype()));
}

/// What it takes to compute a node from the nearest values that are certain to be in memory.
struct Chain {
  double Operations = 0; ///< for one element
  double Bytes = 0;      ///< read for all of them
  /// It is all that becomes of a reduction's result, so it can be stored in place of that.
  bool EndsReduction = false;
  /// Each element comes from its own of a scan.
  bool FollowsScan = false;
};

struct Use {
  unsigned Kernel;
  unsigned Path; ///< equal for uses at the same index
  double Count;  ///< of evaluations
  auto operator<=>(const Use &) const = default;
};

class SeedChooser {
public:
  SeedChooser(const Graph &G, const TargetInfo &Target, std::vector<bool> Settled)
      : G(G), Target(Target), Readers(countUses(G)), Uses(G.Nodes.size()),
        Seeds(std::move(Settled)) {}

  std::vector<bool> run() {
    for (const auto &N : G.Nodes)
      Chains.push_back(chainOf(*N));
    for (const Output &Out : G.Outputs)
      Seeds[Out.Value->Id] = true;
    for (const Node *Effect : G.Effects)
      Seeds[Effect->Id] = true;
    for (const auto &N : llvm::reverse(G.Nodes))
      if (!isLeaf(*N))
        visit(*N);
    return std::move(Seeds);
  }

private:
  struct Kernel {
    size_t Nodes = 0;
    llvm::SmallDenseSet<const Node *, 8> Operands;
  };

  Chain chainOf(const Node &N) const {
    if (isLeaf(N) || isAlwaysStored(N))
      return {LoadOperations, bytesOf(N), N.Kind == Op::Reduce, N.Kind == Op::Scan};
    Chain Sum{N.Kind == Op::Elementwise ? double(infoOf(N.get<Fn>()).Cost) : !isPlainView(N), 0};
    if (N.Kind == Op::Extern)
      Sum.Operations = N.get<const ExternFunction *>()->Cost;
    for (auto [I, X] : llvm::enumerate(N.Operands))
      if (!llvm::is_contained(llvm::ArrayRef(N.Operands).take_front(I), X)) {
        Sum.Operations += Chains[X->Id].Operations;
        Sum.Bytes += Chains[X->Id].Bytes * std::min(1.0, countOf(N) / std::max(countOf(*X), 1.0));
      }
    // Shared operands are counted once for each way to them, which must not run away.
    return {std::min(Sum.Operations, 2 * MostRepeatedOperations),
            std::min(Sum.Bytes, 8 * bytesOf(N)),
            N.Kind == Op::Elementwise && llvm::any_of(N.Operands,
                                                      [&](const Node *X) {
                                                        return Chains[X->Id].EndsReduction &&
                                                               Readers[X->Id] == 1;
                                                      }),
            N.Kind == Op::Elementwise &&
                llvm::any_of(N.Operands, [&](const Node *X) { return Chains[X->Id].FollowsScan; })};
  }

  bool worthStoring(const Node &N, llvm::ArrayRef<Use> All) const {
    double Evaluations = 0, Kernels = 0;
    for (auto [I, U] : llvm::enumerate(All)) {
      Evaluations += U.Count;
      Kernels += I == 0 || All[I - 1].Kernel != U.Kernel;
    }
    double Repeats = Evaluations - countOf(N);
    const Chain &C = Chains[N.Id];
    // Each use of a Place has both of its sides, so a chain of them with several uses would double.
    // Windows among zeros have one side, and are far larger than what they read.
    bool Windows =
        N.Kind == Op::Place && isFree(*N.Operands[1]) && N.Type.rank() > N.Operands[0]->Type.rank();
    if (N.Kind == Op::Place && !Windows && All.size() > 1 &&
        C.Operations > MostRepeatedOperations / 4)
      return true;
    // A few of a scan's values can be stored in place of them all.
    if (isPlainView(N) && Chains[N.Operands[0]->Id].FollowsScan &&
        MostInWindow * countOf(N) <= countOf(*N.Operands[0]))
      return true;
    if (Repeats <= 0 || onlyMovesData(N))
      return false;
    // A window repeats a few times. A broadcast repeats more, and its kernel may hold the
    // reduction.
    if (C.EndsReduction && Evaluations <= MostInWindow * countOf(N))
      return true;
    // What comes from no memory, such as a dropout mask, is not given any just to spare a kernel
    // one evaluation.
    if (C.Bytes <= MostScalarBytes && Evaluations <= Kernels * countOf(N) &&
        C.Operations <= MostRepeatedOperations)
      return false;
    // A work-item computes a single number once, which is cheaper than any launch.
    if (N.Type.count() == 1 && C.Operations < 2 * MostRepeatedOperations)
      return Evaluations * C.Operations / Target.OperationsPerMicrosecond > 16 * Target.LaunchTime;

    // Storing it takes no launch, and spares each use the other values that it is made of.
    if (C.EndsReduction && C.Bytes > std::max(bytesOf(N), countOf(N) * sizeof(float)))
      return true;

    // The rows of a stencil that one work-item does share most of what they repeat.
    if (Kernels == 1 && All.size() > 2 && Evaluations <= double(All.size()) * countOf(N))
      Repeats /= StencilRows;
    double Again = Repeats * C.Operations / Target.OperationsPerMicrosecond +
                   (Kernels - 1) * C.Bytes / Target.BytesPerMicrosecond;
    double Once = Target.LaunchTime / 2 + (1 + Kernels) * bytesOf(N) / Target.BytesPerMicrosecond;
    return Again > Once || C.Operations > MostRepeatedOperations;
  }

  bool overflows(const Node &N, llvm::ArrayRef<Use> All) const {
    // Storing an outer product can take far more memory than its operands, so it is a last resort.
    bool Expands = 8 * Chains[N.Id].Bytes < bytesOf(N);
    return !isPlainView(N) && llvm::any_of(All, [&](const Use &U) {
      const Kernel &K = Kernels[U.Kernel];
      size_t Operands = K.Operands.size() - 1 + llvm::count_if(N.Operands, [&](const Node *X) {
                          return !isFree(*X) && !K.Operands.contains(X);
                        });
      return K.Nodes + All.size() > MostNodes * (Expands ? 2 : 1) ||
             Operands > (Expands ? MostBuffers - 1 : MostOperands);
    });
  }

  void visit(const Node &N) {
    llvm::SmallVector<Use, 2> All = std::move(Uses[N.Id]);
    llvm::sort(All);
    All.erase(llvm::unique(All), All.end());
    if (isAlwaysStored(N) || (!isFree(N) && !N.Body && (worthStoring(N, All) || overflows(N, All))))
      Seeds[N.Id] = true;
    if (Seeds[N.Id]) {
      All = {{unsigned(Kernels.size()), 0, countOf(walkedBy(N))}};
      Kernels.emplace_back();
    }
    for (const Use &U : All) {
      Kernel &K = Kernels[U.Kernel];
      ++K.Nodes;
      K.Operands.erase(&N);
      for (auto [I, X] : llvm::enumerate(N.Operands)) {
        if (isFree(*X))
          continue;
        K.Operands.insert(X);
        if (!isLeaf(*X))
          Uses[X->Id].push_back(N.Kind == Op::Loop ? inRounds(N, I, U)
                                : I == 0           ? through(N, U)
                                                   : U);
      }
    }
  }

  /// A loop reads once what lies element by element beside its results, and the rest in each round.
  /// A single number costs nothing beside the rounds.
  static Use inRounds(const Node &Loop, size_t Operand, Use U) {
    double Count = countOf(*Loop.Operands[Operand]);
    if (Count == 1)
      U.Count = 1;
    else if (Operand > carriedCount(Loop) && Count != U.Count)
      U.Count *= AssumedSize;
    return U;
  }

  /// How a use of the node uses its first operand.
  Use through(const Node &N, Use U) {
    if (N.Kind == Op::View || N.Kind == Op::Place)
      U.Path = Paths.try_emplace({U.Path, N.Id}, Paths.size() + 1).first->second;
    if (N.Kind == Op::Place)
      U.Count *= std::min(1.0, countOf(*N.Operands[0]) / std::max(countOf(N), 1.0));
    return U;
  }

  const Graph &G;
  const TargetInfo &Target;
  std::vector<unsigned> Readers;
  std::vector<Chain> Chains;
  std::vector<llvm::SmallVector<Use, 2>> Uses;
  std::vector<Kernel> Kernels;
  llvm::DenseMap<std::pair<unsigned, unsigned>, unsigned> Paths;
  std::vector<bool> Seeds;
};

} // namespace

std::vector<bool> chooseSeeds(const Graph &G, const TargetInfo &Target, std::vector<bool> Seeds) {
  return SeedChooser(G, Target, std::move(Seeds)).run();
}

} // namespace clinker
