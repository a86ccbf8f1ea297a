// 16-bit attention on NVIDIA's tensor cores. A warp owns 16 queries. Their scores stay in the
// registers that the first product left them in, and are the left operand of the second.

#include "compiler/schedule/Accumulator.h"
#include "compiler/schedule/Attention.h"
#include "compiler/schedule/MatrixUnit.h"

#include <fmt/core.h>

namespace clinker {
namespace {

/// A longer head leaves no registers for the scores.
constexpr int64_t LongestHead = 128;

struct Tiles {
  bool Warpgroups;
  SharedTile Queries, Keys, Values;
  int64_t stageBytes() const { return Keys.bytes() + Values.bytes(); }
};

class TensorAttention {
public:
  TensorAttention(Evaluator &E, const Attention &A, const Tiles &T, Expr Group)
      : E(E), A(A), T(T), Unit(E, A.Rounding, T.Warpgroups), Row(floorDiv(E.Item, 32) * 16) {
    Expr Count = ceilDiv(A.Queries.count(), T.Queries.Side);
    Expr Own = A.placeBlock(E, Outer, Group, T.Queries.Side);
    // Under a causal mask later queries have more to do, so they start first.
    First = E.define("block", Count - 1 - Own, Count) * T.Queries.Side;
  }

  void emit() {
    Expr Memory = allocateTiles(E, T.Queries.bytes() + 2 * T.stageBytes());
    int64_t Step = T.Keys.Side;
    Expr All = ceilDiv(A.Keys.count(), Step);
    Expr Count =
        E.define("key_tiles", ceilDiv(A.keysFor(Outer, First + T.Queries.Side - 1), Step), All + 1);
    TileFiller Keys(E, T.Keys, [&](Expr Tile, Expr Key, Expr D, unsigned Lanes) {
      return A.Key.at(Outer, Tile * Step + Key, D, Lanes);
    });
    TileFiller Values(E, T.Values, [&](Expr Tile, Expr F, Expr Key, unsigned Lanes) {
      return A.Value.at(Outer, F, Tile * Step + Key, Lanes);
    });
    auto Slot = [&](Expr Tile) {
      return Memory + T.Queries.bytes() + mod(Tile, 2) * T.stageBytes();
    };
    auto Fetch = [&](Expr Tile) {
      E.when({Count - 1 - Tile}, [&] {
        Expr Next = E.define("next", Tile, All);
        Keys.fill(Next, Slot(Tile));
        Values.fill(Next, Slot(Tile) + T.Keys.bytes());
      });
      Unit.commitCopies();
    };
    TileFiller Queries(E, T.Queries, [&](Expr, Expr Query, Expr D, unsigned Lanes) {
      return A.Query.at(Outer, First + Query, D, Lanes);
    });
    Queries.fill(0, Memory);
    Fetch(0);

    Fragments Sums = Fragments::declare(E, "sums", 16, T.Values.Side),
              Scores = Fragments::declare(E, "scores", 16, Step);
    State Start = Accumulator(Combiner::SumExp, DType::f32).identity();
    for (unsigned Half = 0; Half < 2; ++Half) {
      Tops.push_back(E.declare("top", Start[0], 1));
      Totals.push_back(E.declare("total", Start[1], 1));
    }
    E.loop("tile", 0, Count, 1, All, [&](Expr Tile) {
      Unit.awaitTiles(0);
      Unit.multiply(Scores, Queries.tile(Memory), Row, Keys.tile(Slot(Tile)), 0, false);
      Fetch(Tile + 1);
      Unit.await(Scores);
      E.when(
          A.allPlain(Outer, First, (Tile + 1) * Step - 1),
          [&] { score(Scores, Tile * Step, true); }, [&] { score(Scores, Tile * Step, false); });
      weigh(Scores, Sums);
      Unit.multiply(Sums, Scores, Values.tile(Slot(Tile) + T.Keys.bytes()));
      Unit.await(Sums);
    });
    Unit.awaitTiles(0);
    finish(Sums);
  }

private:
  /// Which of a work-item's two queries its result I belongs to.
  static int64_t halfOf(int64_t I) { return I / 2 % 2; }

  void score(const Fragments &Scores, Expr Start, bool Plain) {
    Terms Old, New;
    for (int64_t I = 0; I < Scores.count(); ++I) {
      Old.push_back(Scores.term(E, I));
      New.push_back(A.score(Outer, First + Row + Scores.row(E, I), Start + Scores.column(E, I),
                            Old.back(), Plain));
    }
    E.assign(Old, New);
  }

  /// Combines a value across the four work-items that share a query.
  void acrossQuery(const Term *Variable, llvm::StringRef Code) {
    for (int Distance : {1, 2})
      E.line(fmt::format("{0} = {1}({0}, {2}({0}, {3} ^ {4}));", E.value(Variable),
                         E.helpers(Code, DType::f32), E.helpers("clk_shuffle", DType::f32),
                         E.index(E.Item), Distance));
    E.forgetChanging();
  }

  /// Turns scores into weights, and fades the sums to the new maximum. A NaN passes through the
  /// weights, so the maximum may ignore it.
  void weigh(const Fragments &Scores, const Fragments &Sums) {
    std::string Exp = E.helpers("clk_weight", DType::f32);
    for (int64_t Half = 0; Half < 2; ++Half) {
      std::string Top = E.value(Tops[Half]), Total = E.value(Totals[Half]),
                  Before = E.value(E.freeze(Tops[Half]));
      auto EachOwn = [&](const Fragments &Of, llvm::function_ref<std::string(std::string)> Line) {
        for (int64_t I = 0; I < Of.count(); ++I)
          if (halfOf(I) == Half)
            E.line(Line(Of.text(I)));
      };
      EachOwn(Scores,
              [&](const std::string &S) { return fmt::format("{0} = fmax({0}, {1});", Top, S); });
      acrossQuery(Tops[Half], "fmax");
      std::string Fading = E.value(
          E.freeze(E.named(DType::f32, fmt::format("{}({} - {})", Exp, Before, Top), 1, true)));
      E.line(fmt::format("{} *= {};", Total, Fading));
      EachOwn(Scores, [&](const std::string &S) {
        return fmt::format("{0} += {1} = {2}({1} - {3});", Total, S, Exp, Top);
      });
      EachOwn(Sums, [&](const std::string &S) { return fmt::format("{} *= {};", S, Fading); });
    }
    E.forgetChanging();
  }

  void finish(const Fragments &Sums) {
    for (int64_t Half = 0; Half < 2; ++Half) {
      acrossQuery(Totals[Half], "clk_add");
      Attention::Results Found{E.freeze(Tops[Half]), E.freeze(Totals[Half]), nullptr};
      for (int64_t I = 2 * Half; I < Sums.count(); I += 4) {
        Found.Weighted = E.freeze(Sums.pair(E, I));
        E.store(A.finish(Outer, First + Row + Sums.row(E, I), Sums.column(E, I) + laneVariable(2),
                         Found));
      }
    }
  }

  Evaluator &E;
  const Attention &A;
  const Tiles &T;
  MatrixUnit Unit;
  Substitution Outer;
  Expr Row, First;
  Terms Tops, Totals;
};

} // namespace

void planAttentionOnTensorCores(Planner &P, const Attention &Given) {
  Attention A = Given;
  for (Operand *Of : {&A.Query, &A.Key, &A.Value})
    if (Of->Value = narrowed(Of->Value); Of->Value->Type != A.Rounding || A.Rounding == DType::f32)
      return;
  auto Padded = [](const Dimension &D) {
    return std::max<int64_t>(llvm::PowerOf2Ceil(D.count().constantTerm()), 16);
  };
  int64_t Depth = Padded(A.Depth), Features = Padded(A.Features), Head = std::max(Depth, Features);
  if (Head > LongestHead)
    return;
  forTensorCores(P, [&](Planner &Each, bool Warpgroups) {
    // Older cards promise 48 KiB of local memory, and Hopper's tiles leave room for three groups.
    int64_t Queries = 64, Keys = (Warpgroups ? 128 : 64) / (Head > 64 ? 2 : 1);
    Keys = P.Target.choose("keys", Keys, {32, 64, 128}, Warpgroups ? 128 : Keys);
    Queries = P.Target.choose("queries", Queries, {128}, Warpgroups ? 128 : Queries);
    Tiles T{Warpgroups, SharedTile::of(A.Query, Queries, Depth), SharedTile::of(A.Key, Keys, Depth),
            SharedTile::of(A.Value, Features, Keys)};
    Each.add({fmt::format("attention, {} x {} on tensor cores ({})", Queries, Keys,
                          Warpgroups ? "wgmma" : "mma.sync"),
              A.blocks(Queries), unsigned(2 * Queries),
              [=](Evaluator &E, Expr Group) { TensorAttention(E, A, T, Group).emit(); }});
  });
}

} // namespace clinker
