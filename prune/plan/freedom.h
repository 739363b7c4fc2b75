#pragma once

#include "prune/plan/planner.h"
#include "prune/recipe/recipe.h"

namespace prune {

/// The sizes that a recipe leaves open on one network. Each list ascends and is never empty.
struct Freedom {
  std::vector<std::vector<int>> widths;   ///< By group.
  std::vector<std::vector<int>> spatial;  ///< By node. 0 is no split.
  std::vector<std::vector<int>> channel;
  std::vector<bool> held;  ///< By node: refitted only if its inputs change.

  /// The first of every list: the plan, where the recipe leaves no choice.
  Plan first() const;
};

/// Throws InputError for a rule that matches no layer, or that a layer cannot follow.
Freedom resolve_freedom(const Recipe& recipe, const Graph& graph, const ChannelGroups& groups);

/// The problem with these choices, all free of error.
PlanningProblem blank_problem(const Freedom& freedom, const Graph& graph,
                              const ChannelGroups& groups, CostModel cost);

}  // namespace prune
