#pragma once

#include "prune/calibrate/calibration.h"
#include "prune/plan/planner.h"
#include "reconstruct/layer_fit.h"

namespace prune {

/// Everything that decides the compressed network, apart from the images.
struct Blueprint {
  KeptChannels kept;
  std::vector<Ranks> ranks;   ///< By node.
  std::vector<int> refitted;  ///< The nodes to fit, in order.
  bool relu_aware = true;
  std::vector<Metric> metrics{};  ///< By node, on all its outputs.
};

/// Keeps each layer's fit as it is made, for a later run. Every member of the team calls `recall`.
class FitStore {
 public:
  virtual ~FitStore() = default;
  virtual std::optional<LayerFit> recall(const Blueprint& blueprint, int node) = 0;
  virtual void record(const Blueprint& blueprint, int node, const LayerFit& fit) = 0;
};

struct Rebuilt {
  Graph graph;
  std::vector<std::optional<FitErrors>> errors;  ///< By node of the original.
};

/// Fits each layer in turn from the compressed network's inputs to the original's outputs, so that
/// errors are repaired instead of piling up. `cache_bytes` changes the time, never the result.
Rebuilt rebuild(const Calibration& calibration, const Graph& original, const ChannelGroups& groups,
                const Blueprint& blueprint, FitStore& store, int64_t cache_bytes);

}  // namespace prune
