#pragma once

#include "prune/calibrate/activations.h"
#include "prune/calibrate/calibration.h"
#include "prune/evaluate/answers.h"

namespace prune {

/// Measures what a change really does to the network's answers.
class Probe {
 public:
  Probe(const Calibration& calibration, const Graph& original, int images, double temperature,
        int64_t cache_bytes);

  /// `changed` is the original up to the node `first_change`. It is quickest when that never falls.
  double divergence(const Graph& changed, int first_change);

 private:
  /// By answer, then image.
  std::vector<std::vector<float>> run(const Graph& graph, int first_change);

  const Graph& original_;
  double temperature_;
  Answers answers_;
  Activations activations_;
  int cached_at_ = 0;
  std::vector<std::vector<float>> expected_;
};

}  // namespace prune
