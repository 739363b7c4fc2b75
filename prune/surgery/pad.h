#pragma once

#include "runtime/graph/graph.h"

namespace prune {

/// Every width that can change, rounded up with channels that nothing reads. No output changes.
Graph padded(const Graph& graph, int multiple);

}  // namespace prune
