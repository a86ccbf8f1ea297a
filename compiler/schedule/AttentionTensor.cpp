// 16-bit attention on NVIDIA's tensor cores. A warp owns 16 queries. Their scores stay in the
// registers that the first product left them in, and are the left operand of the second.

#include "compiler/schedule/Accumulator.h"
#include "compiler/schedule/Attention.h"
#include "compiler/schedule/MatrixUnit.h"

#include "llvm/ADT/StringExtras.h"

#include <fmt/core.h>
#include <numbers>

namespace clinker {
namespace {

/// A longer head leaves no registers for the scores.
constexpr int64_t LongestHead = 128;

/// A query's running maximum may lag this many powers of two behind, so that few tiles move it.
constexpr double Slack = 3;
/// Up to this power of two, the maximum goes into the exponent's fma with no error that matters.
constexpr double LargestBias = 256;
/// Hopper runs three groups to a multiprocessor with this much each. Larger tiles give up a slot.
constexpr int64_t ThirdOfLocalBytes = 74 << 10;

struct Tiles {
  bool Warpgroups;
  SharedTile Queries, Keys, Values;
  double Scale; ///< of the scores
  /// Keys have two slots. With one, the values arrive during the softmax, at a barrier more.
  int64_t ValueSlots = 2;

  int64_t valuesAt() const { return Queries.bytes() + 2 * Keys.bytes(); }
  int64_t bytes() const { return valuesAt() + ValueSlots * Values.bytes(); }
};

/// Takes a factor on the product out of the score, so that it can join that of the exponential.
double takeScale(Attention &A) {
  constexpr double Least = 1e-6;
  const Term *Scaled = A.Mask ? A.Score->Operands[1] : A.Score;
  if (!Scaled->is(Fn::Mul) || Scaled->Operands[0] != A.Product ||
      Scaled->Operands[1]->K != Term::Literal)
    return 1;
  double Scale = Scaled->Operands[1]->Value.real();
  if (Scale >= Least && Scale <= 1) {
    Rewriter Unscaled;
    Unscaled.replace(Scaled, A.Product);
    A.Score = Unscaled(A.Score);
    return Scale;
  }
  return 1;
}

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
    Expr Memory = allocateTiles(E, T.bytes());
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
    auto KeySlot = [&](Expr Tile) {
      return Memory + T.Queries.bytes() + mod(Tile, 2) * T.Keys.bytes();
    };
    auto ValueSlot = [&](Expr Tile) {
      return Memory + T.valuesAt() + mod(Tile, T.ValueSlots) * T.Values.bytes();
    };
    auto Fetch = [&](Expr Tile) {
      E.when({Count - 1 - Tile}, [&] {
        Expr Next = E.define("next", Tile, All);
        Keys.fill(Next, KeySlot(Tile));
        if (T.ValueSlots == 2)
          Values.fill(Next, ValueSlot(Tile));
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
      Biases.push_back(E.declare("bias", literal(DType::f32, 0), 1));
      Totals.push_back(E.declare("total", Start[1], 1));
    }
    E.loop("tile", 0, Count, 1, All, [&](Expr Tile) {
      Unit.awaitTiles(0);
      Unit.multiply(Scores, Queries.tile(Memory), Row, Keys.tile(KeySlot(Tile)), 0, false);
      if (T.ValueSlots == 1) {
        Values.fill(Tile, ValueSlot(Tile));
        Unit.commitCopies();
      }
      Fetch(Tile + 1);
      Unit.await(Scores);
      E.when(
          A.allPlain(Outer, First, (Tile + 1) * Step - 1),
          [&] { score(Scores, Tile * Step, true); }, [&] { score(Scores, Tile * Step, false); });
      weigh(Scores, Sums);
      if (T.ValueSlots == 1)
        Unit.awaitTiles(1);
      Unit.multiply(Sums, Scores, Values.tile(ValueSlot(Tile)));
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

  std::string number(double Value) { return E.value(literal(DType::f32, Value)); }
  /// Turns a difference of scores into a power of two.
  double toExponent() const { return T.Scale * std::numbers::log2e; }

  /// Emits the line for each of the query's fragments, which is its {0}.
  template <class... Texts>
  void forEach(const Fragments &Of, int64_t Half, std::string_view Line, const Texts &...Others) {
    for (int64_t I = 0; I < Of.count(); ++I)
      if (halfOf(I) == Half)
        E.line(fmt::format(fmt::runtime(Line), Of.text(I), Others...));
  }

  /// Raises the query's maximum to `Seen`, and fades its sums to that. One that is too large to be
  /// a bias is taken off the scores here.
  void raise(const Fragments &Scores, const Fragments &Sums, int64_t Half, const Term *Seen) {
    auto Named = [&](const std::string &Text) {
      return E.value(E.freeze(E.named(DType::f32, Text, 1, true)));
    };
    std::string Top = E.value(Tops[Half]), Factor = number(toExponent());
    acrossQuery(Seen, "fmax");
    std::string Fading = Named(fmt::format(
        "{}(({} - {}) * {})", E.helpers("clk_weight", DType::f32), Top, E.value(Seen), Factor));
    E.line(fmt::format("{} = {};", Top, E.value(Seen)));
    E.line(fmt::format("{} *= {};", E.value(Totals[Half]), Fading));
    forEach(Sums, Half, "{} *= {};", Fading);
    std::string Shift = Named(fmt::format("{} ? {} : 0.0f", isLarge(Top), Top));
    forEach(Scores, Half, "{} -= {};", Shift);
    E.line(fmt::format("{} = ({} - {}) * {};", E.value(Biases[Half]), Shift, Top, Factor));
  }

  std::string isLarge(const std::string &Top) {
    return fmt::format("fabs({}) > {}", Top, number(LargestBias / toExponent()));
  }

  /// Turns scores into weights. A NaN passes through those, so the maximum may ignore it.
  void weigh(const Fragments &Scores, const Fragments &Sums) {
    Terms Seen;
    std::vector<std::string> Reasons;
    for (int64_t Half = 0; Half < 2; ++Half) {
      std::string Top = E.value(Tops[Half]),
                  Own = E.value(Seen.emplace_back(E.declare("seen", Tops[Half], 1)));
      forEach(Scores, Half, "{1} = fmax({1}, {0});", Own);
      Reasons.push_back(
          fmt::format("{} - {} > {} || {}", Own, Top, number(Slack / toExponent()), isLarge(Top)));
    }
    E.block(fmt::format("if ({}({}))", E.helpers("clk_any_in_warp", DType::i32),
                        llvm::join(Reasons, " || ")),
            [&] {
              for (int64_t Half = 0; Half < 2; ++Half)
                raise(Scores, Sums, Half, Seen[Half]);
            });
    for (int64_t Half = 0; Half < 2; ++Half)
      forEach(Scores, Half, "{1} += {0} = {2}(fma({0}, {3}, {4}));", E.value(Totals[Half]),
              E.helpers("clk_weight", DType::f32), number(toExponent()), E.value(Biases[Half]));
    E.forgetChanging();
  }

  void finish(const Fragments &Sums) {
    for (int64_t Half = 0; Half < 2; ++Half) {
      acrossQuery(Totals[Half], "clk_add");
      Attention::Results Found{E.freeze(apply(Fn::Mul, {Tops[Half], literal(DType::f32, T.Scale)})),
                               E.freeze(Totals[Half]), nullptr};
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
  Terms Tops, Biases, Totals;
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
  double Scale = takeScale(A);
  forTensorCores(P, [&](Planner &Each, bool Warpgroups) {
    // Older cards promise 48 KiB of local memory.
    int64_t Queries = 64, Keys = Warpgroups ? 128 : Head > 64 ? 32 : 64;
    Keys = P.Target.choose("keys", Keys, {32, 64, 128}, Warpgroups ? 128 : Keys);
    Queries = P.Target.choose("queries", Queries, {128}, Warpgroups ? 128 : Queries);
    Tiles T{Warpgroups, SharedTile::of(A.Query, Queries, Depth), SharedTile::of(A.Key, Keys, Depth),
            SharedTile::of(A.Value, Features, Keys), Scale};
    T.ValueSlots = P.Target.choose("values", T.bytes() > ThirdOfLocalBytes ? 1 : 2, {1, 2});
    Each.add({fmt::format("attention, {} x {} on tensor cores ({})", Queries, Keys,
                          Warpgroups ? "wgmma" : "mma.sync"),
              A.blocks(Queries), unsigned(2 * Queries),
              [=](Evaluator &E, Expr Group) { TensorAttention(E, A, T, Group).emit(); }});
  });
}

} // namespace clinker
