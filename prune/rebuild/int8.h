#pragma once

#include "prune/calibrate/calibration.h"
#include "prune/recipe.h"

namespace prune {

/// `graph` with these layers in int8. The temperature is the survey's.
Graph quantised(const Calibration& calibration, Graph graph, const std::vector<int>& layers,
                const Int8& settings, double temperature, int64_t cache_bytes);

}  // namespace prune
