#pragma once

#include "tests/runtime/device_suite/device_suite.h"

namespace prune::testing {

class DeployedTest : public DeviceTest {};

/// Fused, measured, and replayed from a CUDA graph.
Execution deployed_in(bool halves, int batch);

/// The worst against the oracle. Each run has other inputs, and all but the first may be replays.
double error_of_three_runs(Program& program, const Graph& graph, int batch);

}  // namespace prune::testing
