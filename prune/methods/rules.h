#pragma once

#include <functional>

#include "prune/recipe.h"
#include "prune/surgery/original.h"

namespace prune {

/// What a recipe says of each layer of one network. It refers to both.
class Rules {
 public:
  /// Throws InputError for a rule that matches no layer.
  Rules(const Recipe& asked, const Original& network);

  /// The layer's own name beats a pattern, and a later rule an earlier. Empty if none matches.
  const LayerRule& of(int node) const { return *rules_[node]; }
  /// Calls `visit` for each node, and names the rule and the layer in any refusal.
  void for_each_node(
      const std::function<void(int index, const Node&, const LayerRule&)>& visit) const;

  /// Whether there is a target, and it counts this node.
  bool is_priced(const Node& node) const;
  /// Whether the planner may split it.
  bool may_split(int node) const;
  /// The rank that a rule gives a layer, which can have at most `full`.
  std::vector<int> given_rank(const Node& node, const char* kind, int rank, int64_t full) const;
  /// No split, or a rank at which a matrix's two factors are smaller than it.
  std::vector<int> paying_ranks(int64_t rows, int64_t columns) const;

  const Recipe& recipe;
  const Original& original;

 private:
  std::vector<const LayerRule*> rules_;
};

/// Multiples of `round_to` below `limit`, thinned to a number that the planner can search.
std::vector<int> sizes_below(int limit, int round_to);

}  // namespace prune
