#pragma once

#include "prune/plan/planner.h"

namespace prune {

/// The network that a plan gives, with weights that serve only to time it.
Graph skeleton(const Graph& graph, const ChannelGroups& groups, const Plan& plan);

}  // namespace prune
