#pragma once
// From a survey to a plan, with the probes and timings that the planner itself does not run.

#include "prune/compress/job.h"
#include "prune/compress/meter.h"
#include "prune/rebuild/rebuild.h"
#include "prune/survey/survey.h"

namespace prune {

/// One plan for each factor, from one survey. Without a target, the factors do not matter.
std::vector<Plan> plans_for(const std::vector<double>& factors, const Job& job, const Meter& meter,
                            Context& context);

/// The fastest model that loses no more than the target's points of top-1, or of agreement.
std::pair<Plan, Rebuilt> fastest_within_drop(const Job& job, const Meter& meter, FitStore& store,
                                             Context& context);

}  // namespace prune
