#include "prune/plan/correction.h"

#include <fmt/core.h>

#include <cmath>

namespace prune {

Plan correct_by_timing(const Prices& prices, double factor, double margin, const Attempt& steps,
                       Log& log) {
  constexpr int kMostAttempts = 7;
  // A little over, since the next timing will differ.
  constexpr double kLeast = 1.02;
  constexpr double kAim = 1.05;
  constexpr double kMost = 1.09;
  const double needed = factor * margin;
  std::optional<Plan> least_error;
  std::pair<double, Plan> fastest;
  double most = prices.cost_at(needed * kAim);
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    const Plan plan = steps.plan(most);
    const double speed_up = steps.speed_up(plan);
    log.note(fmt::format("A plan that the table puts at {:.2f}x runs {:.2f}x faster.",
                         *plan.expected_factor, speed_up));
    // A step down the staircase may be wider than the miss, so later corrections are gentler.
    most = (attempt < 2 ? prices.cost_at(*plan.expected_factor) : most) *
           std::pow(speed_up / needed / kAim, attempt < 2 ? 1 : 0.7);
    if (attempt == 0) {
      steps.probe_again(most);
      continue;
    }
    if (speed_up > fastest.first) fastest = {speed_up, plan};
    if (speed_up < kLeast * needed) continue;
    if (!least_error || plan.expected_divergence < least_error->expected_divergence)
      least_error = plan;
    if (speed_up < kMost * needed || plan.expected_divergence == 0) break;
  }
  if (fastest.first < needed)
    log.alarm(
        fmt::format("no plan ran {:g}x faster{}; the best reached {:.2f}x", factor,
                    margin > 1 ? fmt::format(" with the margin that makes it {:g}x", needed) : "",
                    fastest.first));
  return least_error.value_or(fastest.second);
}

}  // namespace prune
