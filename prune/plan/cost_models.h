#pragma once

#include "prune/plan/planner.h"

namespace prune {

/// Convolution multiply-accumulates for one image. It refers to `graph`.
CostModel mac_costs(const Graph& graph);

/// The weights of convolutions and dense layers, with a bias for every piece.
CostModel parameter_costs(const Graph& graph);

}  // namespace prune
