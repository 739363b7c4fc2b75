#pragma once

#include "prune/calibrate/calibration.h"
#include "prune/surgery/plan.h"
#include "prune/surgery/quantise.h"
#include "reconstruct/layer_fit.h"

namespace prune {

/// May keep each layer's fit as it is made, for a later run. This one keeps none.
class FitStore {
 public:
  virtual ~FitStore() = default;
  virtual std::optional<LayerFit> recall(const Plan& /*plan*/, int /*node*/) {
    return std::nullopt;
  }
  virtual void record(const Plan& /*plan*/, int /*node*/, const LayerFit& /*fit*/) {}
};

struct Rebuilt {
  Graph graph;
  std::vector<std::optional<FitErrors>> errors;  ///< By node of the original.
  std::optional<Graph> unrounded{};              ///< What `graph` was before any int8 and merging.
  std::vector<int> spared{};        ///< The plan's int8 layers that were left in floats after all.
  std::optional<Graph> unmerged{};  ///< What it was before only the merging.
};

/// `graph` as what became of `original`, with no layer fitted.
inline Rebuilt unfitted(Graph graph, const Graph& original) {
  return {std::move(graph), std::vector<std::optional<FitErrors>>(original.nodes.size())};
}

/// Fits each layer in turn from the compressed network's inputs to the original's outputs, so that
/// errors are repaired instead of piling up. `cache_bytes` changes the time, never the result.
Rebuilt rebuild(const Calibration& calibration, const Original& original, const Plan& plan,
                FitStore& store, int64_t cache_bytes);

/// Fits each layer of `quantised` in turn, from its rounded inputs to the outputs of `graph`, which
/// it came from. `levels` is by node of that: for a weight that is to be rounded, and otherwise 0.
Graph refit_quantised(const Calibration& calibration, const Graph& graph, WithQuantisers quantised,
                      const std::vector<int>& levels, int64_t cache_bytes);

}  // namespace prune
