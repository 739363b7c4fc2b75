#pragma once

#include "prune/measure/request.h"
#include "prune/measure/timing.h"

namespace prune {

/// One network, or an original and what became of it. They are interleaved, so that drift in the
/// machine falls on all alike.
std::vector<NetworkTiming> time_networks(const std::vector<const Graph*>& networks,
                                         const TimingRequest& request, Context& context);

}  // namespace prune
