#pragma once

#include <map>

#include "prune/plan/planner.h"

namespace prune {

struct RankOption {
  Ranks ranks;
  double cost;
  double error;
};

/// The ways to split one layer that no other beats in both cost and error.
class RankFrontier {
 public:
  RankFrontier(const PlannedLayer& layer, const CostModel& cost);

  /// At these widths, by rising cost and falling error. Never empty.
  const std::vector<RankOption>& at(int inputs, int outputs);

 private:
  std::vector<RankOption> every_option(int inputs, int outputs) const;

  const PlannedLayer& layer_;
  const CostModel& cost_;
  std::vector<double> middle_;  ///< H between each spatial and each channel rank.
  std::map<std::pair<int, int>, std::vector<RankOption>> known_;
};

}  // namespace prune
