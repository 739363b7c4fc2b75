#pragma once

#include "prune/calibrate/budget.h"
#include "prune/calibrate/rebuild.h"

namespace prune {

/// What became of one convolution or dense layer.
struct LayerOutcome {
  std::string name;
  int width;
  int keep;
  Ranks ranks;
  std::string held;  ///< Why its width could not change, if it could not.
  std::optional<FitErrors> errors;
};

struct Compressed {
  Graph graph;
  Recipe plan;  ///< Every width and rank explicit: it replays the run.
  std::vector<LayerOutcome> layers;
};

/// A recipe applied to one network.
class Compression {
 public:
  /// Refuses, before any long work, a recipe that the network cannot follow or a target out of
  /// reach.
  Compression(Recipe recipe, const Graph& graph);

  /// The network with BatchNorm folded.
  const Graph& original() const { return original_; }
  MemoryNeeds memory_needs(int images) const {
    return estimate_memory(recipe_, original_, groups_, freedom_, images);
  }

  Compressed run(const Calibration& calibration) const;

 private:
  double budget() const;
  void require_reachable() const;
  Blueprint design(const Calibration& calibration, int64_t cache_bytes) const;
  void merge_where_cheaper(Plan& plan, Console& console) const;
  std::vector<int> nodes_to_refit(const Plan& plan) const;

  Recipe recipe_;
  Graph original_;
  ChannelGroups groups_;
  Freedom freedom_;
};

}  // namespace prune
