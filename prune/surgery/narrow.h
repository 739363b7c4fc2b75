#pragma once

#include "prune/surgery/groups.h"

namespace prune {

/// The network with only the kept channels. Weights are cut to fit, and not otherwise changed.
Graph narrowed(const Graph& graph, const ChannelGroups& groups, const KeptChannels& kept);

}  // namespace prune
