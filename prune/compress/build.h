#pragma once

#include "prune/compress/job.h"
#include "prune/rebuild/rebuild.h"

namespace prune {

/// The network that a plan gives: rebuilt in floats, and then quantised if it says so.
Rebuilt build(const Job& job, const Plan& plan, FitStore& store);

/// `graph` came from the job's original. These are the original's layers that are to be int8.
Graph quantise(const Job& job, const Graph& graph, const std::vector<int>& layers);

}  // namespace prune
