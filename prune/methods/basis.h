#pragma once

#include "prune/calibrate/statistics.h"
#include "prune/recipe.h"
#include "prune/surgery/original.h"

namespace prune {

/// What methods work out their errors from: the original's statistics, with only some channels
/// kept.
struct Basis {
  /// A layer on the kept inputs and outputs, refitted to those inputs.
  struct Layer {
    int node = -1;
    std::vector<int> inputs{};
    FloatMatrix weight{};
    Metric metric{};
  };

  /// The latest is remembered, since each of a layer's methods asks for it.
  const Layer& layer(int node);
  /// The places in a node's patches that these channels fill.
  std::vector<int> inputs_among(int node, const KeptChannels& channels) const;
  /// The weight on these inputs that best gives the node's outputs.
  FloatMatrix refitted(int node, const std::vector<int>& inputs) const;
  /// `graph` with this weight in a node, and the bias that keeps its mean output.
  Graph with_weight(Graph graph, int node, FloatMatrix weight) const;

  const Recipe& recipe;
  const Original& original;
  const std::vector<LayerStatistics>& statistics;  ///< By node.
  const KeptChannels& kept;
  bool with_trials = false;  ///< Whether curves must come with their trials, which take memory.
  Layer latest{};
};

/// A layer's errors times its importance.
std::vector<double> weighed(std::vector<double> errors, const LayerStatistics& layer);

}  // namespace prune
