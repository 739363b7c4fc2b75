#pragma once

#include "prune/plan/latency_table.h"
#include "prune/plan/runtimes.h"
#include "prune/recipe/recipe.h"
#include "prune/setup/console.h"

namespace prune {

/// A piece of a node whose time a plan needs.
struct NeededKind : LayerKind {
  const Graph* graph;
  int node;
  Piece piece;
};

/// Those that the table lacks for these networks, each once and at its widest.
std::vector<NeededKind> missing_kinds(const LatencyTable& table,
                                      const std::vector<const Graph*>& networks,
                                      const Methods& methods);

/// The runtime's table for these networks. What is in the user's cache is not measured again,
/// unless `afresh`, and what is measured goes there.
LatencyTable profile_runtime(Runtime& runtime, const std::vector<const Graph*>& networks,
                             const Methods& methods, bool afresh, Console& console);

}  // namespace prune
