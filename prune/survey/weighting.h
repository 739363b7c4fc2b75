#pragma once

#include "prune/calibrate/calibration.h"
#include "reconstruct/metric.h"

namespace prune {

/// What an error in a layer's outputs does to the network's answers: `scale` times its `metric`.
struct Weighting {
  Metric metric;
  double scale = 0;  ///< 0 if it was not measured.
};

/// What a classifier's scores are divided by when errors are weighed and probed. One that is sure
/// of nearly every image, as of those it was trained on, would leave that to a few of them.
double softening_temperature(const Calibration& calibration, const Graph& graph);

/// By node, for those asked for. F = E[g gᵀ], where g is the gradient at the layer's output of the
/// scores along a random direction, drawn so that its covariance is the softmax's Fisher matrix.
/// For a network that is no classifier, the direction is white. No labels are used.
std::vector<Weighting> measure_weightings(const Calibration& calibration, const Graph& graph,
                                          const std::vector<int>& nodes, double temperature);

/// Layers with more outputs than this get only a scale.
constexpr int kMaxMetricWidth = 2048;

}  // namespace prune
