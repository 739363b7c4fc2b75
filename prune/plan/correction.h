#pragma once

#include "prune/context/log.h"
#include "prune/plan/prices.h"

namespace prune {

/// The steps of one attempt at a latency target. `most` is a cost by the table.
struct Attempt {
  std::function<Plan(double most)> plan;
  std::function<double(const Plan&)> speed_up;  ///< As measured.
  std::function<void(double most)> probe_again;
};

/// A model that beats its target by more than this has given up accuracy for nothing.
constexpr double kMostOvershoot = 1.15;

/// A table only estimates a network's time. This times each plan whole, and plans again until one
/// is a little over `factor` faster. If none is, it warns, and gives the fastest.
Plan correct_by_timing(const Prices& prices, double factor, const Attempt& steps, Log& log);

}  // namespace prune
