#pragma once

#include <cmath>

#include "prune/survey/probe.h"

namespace prune {

/// A change that does nothing on a few images still costs something, and one that overflows has a
/// cost.
inline double usable(double divergence) { return std::fmin(divergence + 1e-12, 1e30); }

/// The held-out images, as variants. Most of the error in one answer for each image comes from a
/// few images, so a dozen would rank plans by luck. New crops of the others then make up the
/// number.
std::vector<int> judged_images(const Calibration& calibration, const Graph& original);

/// Compares whole networks with the original, to choose between plans. It refers to its arguments.
class Judge {
 public:
  /// Detectors of two sizes have other anchors. So if networks `may_be_resized`, a detector is
  /// judged by the share of the original's average precision that it lacks.
  Judge(const Calibration& calibration, const Graph& original, bool may_be_resized,
        double temperature);

  /// If so, its divergences are not in the units of a survey.
  bool goes_by_detections() const { return !probe_; }

  /// `graph` may take a smaller input.
  double divergence(const Graph& graph);
  double divergence_before_refit(const Graph& graph, double zoom);

 private:
  const Calibration& calibration_;
  const Graph& original_;
  std::optional<Probe> probe_;
  std::vector<int> images_;
  std::vector<Reading> expected_;
};

}  // namespace prune
