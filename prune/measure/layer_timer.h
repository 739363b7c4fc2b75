#pragma once

#include "prune/measure/bench.h"
#include "prune/measure/request.h"
#include "prune/measure/timing.h"

namespace prune {

/// The layer's record, with the algorithms to be timed and no times yet. `whole` is the network's
/// program, or null on a device that only predicts.
LayerTiming describe_layer(const Graph& graph, int index, const Program* whole,
                           const TimingRequest& request, Device& device);

/// The layer alone, with the activation that runs inside it in `whole`.
Graph isolate(const Graph& graph, int index, const Program& whole);

/// Checks each of the record's algorithms in one direction against the plain one, and puts those
/// that pass on the bench, whose next run fills their times in.
void add_algorithms(const Graph& alone, LayerTiming& layer, Direction direction,
                    const Execution& execution, Device& device, Bench& bench);

}  // namespace prune
