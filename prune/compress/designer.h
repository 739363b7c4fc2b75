#pragma once

#include "prune/calibrate/rebuild.h"
#include "prune/compress/goal.h"

namespace prune {

struct Design {
  Plan plan;
  Blueprint blueprint;
  std::optional<double>
      expected_divergence{};  ///< The planner's, before any layer repairs another.
  std::optional<double> expected_factor{};
};

/// One survey, and from it a design for any value of the target. Every member of the team gets the
/// leader's. It refers to its arguments; `goal` is null with no target, and on other members.
class Designer {
 public:
  Designer(const Recipe& recipe, const Subject& subject, const Goal* goal,
           const Calibration& calibration, int64_t cache_bytes);

  Design design(double factor);

 private:
  void merge_where_cheaper(Plan& plan) const;
  std::vector<int> nodes_to_refit(const Plan& plan) const;

  const Recipe& recipe_;
  const Subject& subject_;
  const Goal* goal_;
  Context& context_;
  double temperature_;
  std::vector<Sensitivity> sensitivities_;
  Survey survey_;
  std::optional<Chooser> chooser_;
};

}  // namespace prune
