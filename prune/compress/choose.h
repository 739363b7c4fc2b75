#pragma once

#include "prune/calibrate/survey.h"
#include "prune/plan/freedom.h"

namespace prune {

/// Turns the survey's curves into a plan for a budget. Errors in different layers do not compare
/// as they stand, so each curve is scaled by a probe of what one point on it does to the answers.
class Chooser {
 public:
  Chooser(const Calibration& calibration, const Graph& graph, const ChannelGroups& groups,
          const Freedom& freedom, const Survey& survey, int64_t cache_bytes);

  Planned choose(const CostModel& cost, double budget) const;

 private:
  struct Scales {
    double spatial = 1;
    double channel = 1;
  };

  void probe(const Calibration& calibration, int64_t cache_bytes);
  PlanningProblem problem(const CostModel& cost, const std::vector<RankCurves>& curves) const;

  const Graph& graph_;
  const ChannelGroups& groups_;
  const Freedom& freedom_;
  const Survey& survey_;
  std::vector<RankCurves> curves_;  ///< By node, at full widths.
  std::vector<double> width_scales_;
  std::vector<Scales> rank_scales_;
};

}  // namespace prune
