#pragma once

#include <functional>
#include <map>
#include <optional>

#include "prune/surgery/outline.h"
#include "prune/surgery/split.h"

namespace prune {

/// What one piece of a node costs with so many input and output channels.
using CostModel = std::function<double(int node, Piece piece, int inputs, int outputs)>;

/// Everything that decides the compressed network, apart from the images.
struct Plan {
  std::vector<int> widths;   ///< By group.
  std::vector<Ranks> ranks;  ///< By node.

  // Filled in once the sizes are final.
  KeptChannels kept{};
  std::vector<int> refitted{};    ///< The nodes to fit, in order.
  std::vector<Metric> metrics{};  ///< By node, on all the outputs of one that is split.
  bool relu_aware = true;

  // With a target: what the planner expects, before any layer repairs another.
  std::optional<double> expected_divergence{};
  std::optional<double> expected_factor{};
  std::map<std::string, double> expected_by_method{};  ///< The terms of the divergence.

  Outline outline{};
};

/// The plan that changes nothing.
Plan unchanged_plan(const Original& original);

/// Whether two plans have the same outline, widths and ranks.
bool has_sizes_of(const Plan& plan, const Plan& other);
/// Whether it narrows or splits any layer.
bool changes_layers(const Plan& plan, const Original& original);

/// The network that a plan's sizes give, with weights that serve only to time it.
Graph skeleton(const Original& original, const Plan& plan);
/// Only its widths and ranks. Its weights mean nothing, and the original need have none.
Graph narrowed_and_split(const Original& original, const Plan& plan);

}  // namespace prune
