#pragma once

#include "prune/calibrate/budget.h"
#include "prune/compress/checkpoints.h"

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
  std::optional<double> expected_divergence{};
  std::optional<double> expected_factor{};
};

/// A recipe applied to one network. It must not move.
class Compression {
 public:
  /// Refuses a recipe that the network cannot follow.
  Compression(Recipe recipe, const Graph& graph);

  /// The network with BatchNorm folded.
  const Graph& original() const { return subject_.original; }
  MemoryNeeds memory_needs(int images) const;

  /// Call it before the rest. Refuses values of the target that are out of reach.
  void set_goal(const std::vector<double>& values, const Execution& execution, Context& context);
  /// Null with no target, and on all members of the team but the leader.
  const Goal* goal() const { return goal_ ? &*goal_ : nullptr; }

  /// One for each value of the target, from one survey.
  std::vector<Design> design(const Calibration& calibration,
                             const std::vector<double>& values) const;
  /// The same, or those of an interrupted run.
  std::vector<Design> design(const Calibration& calibration, const std::vector<double>& values,
                             Checkpoints& checkpoints) const;

  Compressed build(const Calibration& calibration, const Design& design, FitStore& store) const;
  /// What `build` would give, with weights that mean nothing.
  Compressed sketch(const Calibration& calibration, const Design& design) const;
  /// The fastest model that loses at most `points` of top-1 on `images`, or of agreement.
  Compressed fastest_within(const Calibration& calibration, double points,
                            const std::vector<int>& images, FitStore& store) const;

 private:
  Compressed described(Rebuilt rebuilt, const Calibration& calibration, const Design& design) const;

  Recipe recipe_;
  Subject subject_;
  std::optional<Goal> goal_;
};

}  // namespace prune
