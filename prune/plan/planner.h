#pragma once
// Chooses every width and rank at once, for the least summed error within a budget of cost.

#include <functional>
#include <vector>

#include "prune/surgery/groups.h"
#include "prune/surgery/split.h"

namespace prune {

struct Plan {
  std::vector<int> widths;   ///< By group.
  std::vector<Ranks> ranks;  ///< By node of the original network.
};

/// One size that a width or rank may take. A rank of 0 leaves the layer unsplit.
struct Choice {
  int size;
  double error;
};

struct PlannedLayer {
  int node;
  std::vector<Segment> inputs;
  std::vector<Segment> outputs;
  std::vector<Choice> spatial;
  std::vector<Choice> channel;
};

/// What one piece of a node costs with so many input and output channels.
using CostModel = std::function<double(int node, Piece piece, int inputs, int outputs)>;

struct PlanningProblem {
  std::vector<std::vector<Choice>> widths;  ///< By group, ascending.
  std::vector<PlannedLayer> layers;
  int nodes = 0;
  CostModel cost;
};

struct Planned {
  Plan plan;
  double error = 0;
  double cost = 0;
};

/// If no plan is within the budget, the cheapest.
Planned plan_within(const PlanningProblem& problem, double budget);

}  // namespace prune
