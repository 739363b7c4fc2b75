#pragma once

#include "prune/calibrate/activations.h"
#include "prune/calibrate/calibration.h"
#include "prune/evaluate/answers.h"

namespace prune {

/// Measures what a change really does to the network's answers.
class Probe {
 public:
  /// `images` are among the calibration's variants.
  Probe(const Calibration& calibration, const Graph& original, const std::vector<int>& images,
        double temperature, int64_t cache_bytes);

  /// `changed` is the original up to the node `first_change`. It is quickest when that never falls.
  double divergence(const Graph& changed, int first_change);
  /// For a network that is yet to be refitted. If the original ends in layers that read no map, it
  /// is the least over all factors on the answers, since their refit would find that.
  double divergence_before_refit(const Graph& changed);

 private:
  double divergence_of(const std::vector<std::vector<float>>& actual) const;
  /// By answer, then image.
  std::vector<std::vector<float>> run(const Graph& graph, int first_change);

  const Graph& original_;
  double temperature_;
  Answers answers_;
  Activations activations_;
  int cached_at_ = 0;
  std::vector<std::vector<float>> expected_;
};

/// The held-out ones, and then others: the noise of too few would do more harm than their bias.
std::vector<int> probed_images(const Calibration& calibration, int64_t count);

}  // namespace prune
