#pragma once

#include "prune/explain/diagnosis.h"
#include "prune/latency/runtime.h"

namespace prune {

/// Why a quantised network is no faster than it is, the dearest cause first. Each is timed in the
/// runtime, which must have integer kernels.
std::vector<Finding> int8_findings(Runtime& runtime, const Graph& graph);

}  // namespace prune
