#pragma once

#include <cmath>

#include "prune/compress/job.h"
#include "prune/survey/probe.h"

namespace prune {

/// A change that does nothing on a few images still costs something, and one that overflows has a
/// cost.
inline double usable(double divergence) { return std::fmin(divergence + 1e-12, 1e30); }

/// Compares whole networks with the original, to choose between plans. It refers to the job.
class Judge {
 public:
  Judge(const Job& job, double temperature);

  /// Detectors of two sizes have other anchors. They are judged by the share of the original's
  /// average precision that they lack, which is not in the units of a survey.
  static bool goes_by_detections(const Job& job);

  /// `graph` may take a smaller input.
  double divergence(const Graph& graph);
  double divergence_before_refit(const Graph& graph, double zoom);

 private:
  const Job& job_;
  std::optional<Probe> probe_;
  std::vector<int> images_;
  std::vector<Reading> expected_;
};

}  // namespace prune
