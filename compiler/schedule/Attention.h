// Attention: a sum of values, weighted by the exponentials of scores that are themselves a
// contraction. Keys stream past a block of queries with a running maximum, and no score is stored.
#pragma once

#include "compiler/schedule/Contraction.h"

namespace clinker {

struct Attention {
  /// With fewer keys, most of a group that has a work-item for each would be idle.
  static constexpr int64_t FewestKeys = 32;

  Dimension Batch, Queries, Keys, Depth, Features;
  Operand Query, Key, Value; ///< Value's side is the features, and its depth the keys
  const Term *Product;       ///< of a query and a key, within Score
  const Term *Score;
  /// What the weights are rounded to before they meet the values.
  DType Rounding;
  /// If not null, a condition in Score that is false, and makes it -inf, exactly where `Visible` <
  /// 0.
  const Term *Mask = nullptr;
  Expr Visible = 0;
  /// In terms of the three results of a pass over the keys, which `finish` supplies.
  std::vector<Store> Stores;

  struct Results {
    const Term *Top;      ///< a finite number near the largest score
    const Term *Total;    ///< the sum of exp(score - Top)
    const Term *Weighted; ///< the sum of exp(score - Top) * value
  };

  /// Too few to fill a tile.
  bool hasFewQueries() const;
  /// How many blocks of that many queries there are, in the whole batch.
  Expr blocks(int64_t Size) const { return Batch.count() * ceilDiv(Queries.count(), Size); }
  /// Places the batch of one of those blocks, and gives its number within that.
  Expr placeBlock(Evaluator &E, Substitution &Outer, Expr Block, int64_t Size) const;
  /// The score from its product; -inf beyond the last key. `Plain` says that no key is hidden.
  const Term *score(Substitution Outer, Expr AtQuery, Expr AtKey, const Term *Dot,
                    bool Plain) const;
  /// Holds where all of a block of keys exist, and are visible to every query from `AtQuery` on.
  Index allPlain(Substitution Outer, Expr AtQuery, Expr LastKey) const;
  /// How many keys a block of queries can see.
  Expr keysFor(Substitution Outer, Expr LastQuery) const;
  std::vector<Store> finish(Substitution Outer, Expr AtQuery, Expr AtFeature, Results Found) const;
};

std::optional<Attention> matchAttention(const Nest &N);
void planAttention(Planner P, const Attention &A);
void planAttentionByKeys(Planner P, const Attention &A);
/// Plans the devices that can run it on tensor cores, and leaves the others to `P`.
void planAttentionOnTensorCores(Planner &P, const Attention &A);

} // namespace clinker
