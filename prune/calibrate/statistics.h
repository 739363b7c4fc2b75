#pragma once

#include "prune/calibrate/calibration.h"
#include "reconstruct/metric.h"

namespace prune {

/// What passes over the original network learn of a layer.
struct LayerStatistics {
  Moments moments;   ///< Of its inputs alone. For a wide layer, only the count and the mean.
  FloatMatrix rows;  ///< For a wide layer: centred patches.
  Metric metric;
  /// Scales errors so that layers compare: by its weighting, or else by its outputs' variance.
  double importance = 0;

  bool is_wide() const { return moments.xx.empty(); }
  /// With fewer rows than inputs, a fit looks free on its own rows.
  bool supports_refit() const { return !is_wide() && moments.count > moments.xx.rows(); }
};

/// By node, from one pass; empty for those not asked for. It leaves every metric the identity.
std::vector<LayerStatistics> gather_statistics(const Calibration& calibration, const Graph& graph,
                                               const std::vector<int>& nodes);

}  // namespace prune
