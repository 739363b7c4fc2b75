#pragma once

#include "prune/calibrate/probe.h"
#include "prune/calibrate/survey.h"
#include "prune/plan/freedom.h"

namespace prune {

/// Turns the survey's curves into a plan for a budget. Errors in different layers do not compare
/// as they stand, so each curve is scaled by a probe of what one point on it does to the answers.
class Chooser {
 public:
  Chooser(const Calibration& calibration, const Graph& graph, const ChannelGroups& groups,
          const Freedom& freedom, const Survey& survey, double temperature, int64_t cache_bytes);

  Planned choose(const CostModel& cost, double budget) const;
  /// Probes each curve again where the plan for this budget lies on it.
  void correct(const CostModel& cost, double budget);

 private:
  struct Scales {
    double spatial = 1;
    double channel = 1;
  };

  void probe(const Plan* plan);
  PlanningProblem problem(const CostModel& cost, const std::vector<RankCurves>& curves) const;

  const Calibration& calibration_;
  double temperature_;
  int64_t cache_bytes_;
  const Graph& graph_;
  const ChannelGroups& groups_;
  const Freedom& freedom_;
  const Survey& survey_;
  std::vector<RankCurves> curves_;  ///< By node, at full widths.
  std::vector<double> width_scales_;
  std::vector<Scales> rank_scales_;
};

}  // namespace prune
