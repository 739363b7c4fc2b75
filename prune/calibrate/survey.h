#pragma once

#include "prune/calibrate/sensitivity.h"
#include "prune/plan/freedom.h"
#include "reconstruct/factorisation.h"
#include "reconstruct/selection.h"

namespace prune {

/// What one pass over the original network learns of a layer's inputs.
struct LayerStatistics {
  Moments moments;   ///< Of x alone. For a wide layer, only the count and the mean.
  FloatMatrix rows;  ///< For a wide layer: centred patches.
  Metric metric;
  /// Scales errors so that layers compare: its sensitivity, or else one over its outputs' variance.
  double importance = 0;

  bool is_wide() const { return moments.xx.empty(); }
};

/// The nodes whose statistics the choices in `freedom` need.
std::vector<int> nodes_to_survey(const Freedom& freedom, const ChannelGroups& groups);

/// By node; empty for those not asked for.
std::vector<LayerStatistics> gather_statistics(const Calibration& calibration, const Graph& graph,
                                               const std::vector<int>& nodes);

/// The errors of a layer's two splits, by rank. A curve that was not asked for is empty.
struct RankCurves {
  std::vector<double> spatial;
  std::vector<double> channel;
  // If asked for: the splits at their highest rank, of which every lower one is the leading part.
  SpatialSplit spatial_split{};
  ChannelSplit channel_split{};
};

/// Error against size, for every width and rank of the original network.
class Survey {
 public:
  Survey(const Calibration& calibration, const Graph& graph, const ChannelGroups& groups,
         const Freedom& freedom, Selection selection,
         const std::vector<Sensitivity>& sensitivities);

  /// Empty for a group that keeps its width.
  const Ranking& ranking(int group) const { return rankings_[group]; }
  KeptChannels kept(const std::vector<int>& widths) const;
  /// The same after a local search, which is too slow to run for every plan that is considered.
  KeptChannels kept_after_swaps(const std::vector<int>& widths) const;
  /// By node, for each layer once it has only the `kept` inputs and outputs.
  std::vector<RankCurves> rank_curves(const KeptChannels& kept, bool with_splits) const;

  // The original network with one change made in its weights alone, so that every shape stays.
  Graph with_width(int group, int width) const;
  Graph with_weight(int node, FloatMatrix weight) const;

 private:
  /// Calls work(group) for each of these, several at once.
  void for_groups(const std::vector<int>& groups, const std::function<void(int)>& work) const;
  Ranking rank(int group, Selection selection) const;
  RankCurves rank_curves(int node, const KeptChannels& kept, bool with_splits) const;
  SelectionProblem selection_problem(int group) const;
  std::vector<int> magnitude_order(int group) const;
  std::vector<int> kept_inputs(int node, const KeptChannels& kept) const;
  /// The weight on these inputs that best gives the layer's outputs.
  FloatMatrix refitted(int node, const std::vector<int>& inputs) const;
  Matrix outputs_covariance(int node, const std::vector<int>& inputs,
                            const FloatMatrix& weight) const;
  /// Sets a node's weight, and the bias that keeps its mean output.
  void replace(Graph& graph, int node, FloatMatrix weight) const;

  const Graph& graph_;
  const ChannelGroups& groups_;
  const Freedom& freedom_;
  std::vector<LayerStatistics> layers_;
  std::vector<Ranking> rankings_;
};

}  // namespace prune
