#pragma once

#include <span>
#include <vector>

#include "runtime/graph/graph.h"

namespace prune::testing {

/// The oracle: every value of a graph with one input, as NCHW and indexed by ValueId. It computes
/// each element from its definition, in double, and shares no arithmetic with the runtime.
std::vector<std::vector<float>> reference_forward(const Graph& graph, std::span<const float> input,
                                                  int batch);

}  // namespace prune::testing
