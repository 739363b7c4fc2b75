#pragma once

#include "runtime/graph/graph.h"

namespace prune {

/// Of some settings and a network's weights. Never 0.
uint64_t fingerprint_of(const std::string& settings, const Graph& graph);

}  // namespace prune
