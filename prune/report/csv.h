#pragma once

#include "prune/measure/timing.h"

namespace prune {

/// Each iteration of each named network, with what the scheduler did during it.
std::string iterations_csv(
    const std::vector<std::pair<std::string, const NetworkTiming*>>& timings);

/// Each layer under each algorithm.
std::string layers_csv(const std::vector<std::pair<std::string, const NetworkTiming*>>& timings);

}  // namespace prune
