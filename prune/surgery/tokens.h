#pragma once

#include "runtime/graph/graph.h"

namespace prune {

struct Merge {
  ValueId sum;   ///< Of the attention block after which it happens.
  double share;  ///< Of the tokens that the list had at first, those that are left.

  bool operator==(const Merge&) const = default;
};

/// What becomes of a transformer's tokens.
struct TokenCuts {
  std::vector<Merge> merges{};  ///< In order.
  /// Whether the last block computes only the tokens that the head reads, which is exact.
  bool trims = false;

  bool operator==(const TokenCuts&) const = default;
};

/// Every value keeps its id and every layer its weights, so `graph` may be narrowed or quantised.
/// Whatever needs each token in its place, such as an output, gets the list unmerged. A merge after
/// a block that is gone is left out. Throws InputError, naming the layer, if one cannot follow.
Graph with_fewer_tokens(const Graph& graph, const TokenCuts& cuts);

}  // namespace prune
