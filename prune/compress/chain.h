#pragma once
// Survey -> Plan -> Model -> Check -> Timing. Of a team's members, only the one that Context::once
// chooses gets the measurements.

#include "prune/compress/run.h"

namespace prune {

using RunTaker = std::function<void(const Run&)>;

/// Compresses, finetunes if the recipe says so, checks and times. `keep` is given the run once its
/// file has passed the check, and before anything is timed.
Run run_job(const Job& job, const Settings& settings, Context& context, const RunTaker& keep = {});

/// A run as far as its plan. The model has the plan's shape, and weights that mean nothing.
struct DryRun : Run {
  MemoryUse model_memory{};
  int64_t run_bytes = 0;  ///< What building it would need.
};
DryRun dry_run(const Job& job, const Settings& settings, Context& context);

/// Gives `take` a run for each value of the target, all from one survey. The job's own value must
/// be the largest. `keep` is given each before it is timed.
void run_each(const std::vector<double>& values, const Job& job, const Settings& settings,
              Context& context, const RunTaker& keep, const RunTaker& take);

}  // namespace prune
