#pragma once

#include "prune/compress/job.h"
#include "prune/rebuild/rebuild.h"

namespace prune {

/// The network that a plan gives, in floats.
Rebuilt in_floats(const Job& job, const Plan& plan, Effort effort, FitStore& store);
/// That network as it is written: quantised, if the plan says so.
Rebuilt rounded(const Job& job, const Plan& plan, Effort effort, Rebuilt rebuilt);

/// Both, with the recipe's effort.
inline Rebuilt built(const Job& job, const Plan& plan, FitStore& store) {
  return rounded(job, plan, job.recipe.effort, in_floats(job, plan, job.recipe.effort, store));
}

/// `graph` came from the job's original. These are the original's layers that are to be int8.
Graph quantise(const Job& job, const Graph& graph, const std::vector<int>& layers);

}  // namespace prune
