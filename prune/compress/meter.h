#pragma once

#include "prune/compress/job.h"
#include "prune/latency/runtime.h"
#include "prune/plan/prices.h"

namespace prune {

/// How a recipe's target is counted, and checked.
struct Meter {
  Prices prices;
  double best_reachable = 1;
  /// The target's. Null if nothing is to be timed, or if its table is from another machine.
  std::shared_ptr<Clock> clock{};
  /// The same, unless that cannot time single layers.
  std::shared_ptr<Runtime> runtime{};
};

/// Refuses a target that is out of reach. One of time profiles its runtime, unless it names a
/// table. Without a target, it has at most a clock.
Meter meter_for(const Job& job, const Path& cache, Context& context);

}  // namespace prune
