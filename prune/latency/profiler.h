#pragma once

#include "prune/context/context.h"
#include "prune/latency/runtime.h"
#include "prune/latency/table.h"

namespace prune {

/// A piece of a node whose time a plan needs.
struct NeededKind : LayerKind {
  const Graph* graph;
  int node;
  Piece piece;
  bool int8;
};

/// The pieces of a node that a plan may use.
using PiecesOf = std::function<std::vector<Piece>(const Node&)>;

/// Those that the table lacks for the original, as given and as folded, each once and at its
/// widest.
std::vector<NeededKind> missing_kinds(const LatencyTable& table, const Original& original,
                                      const PiecesOf& pieces_of, bool with_int8);

/// The runtime's table for this network. With a `cache` folder, what is measured goes there, and
/// what is there is not measured again unless `afresh`.
LatencyTable profile_runtime(Runtime& runtime, const Original& original, const PiecesOf& pieces_of,
                             bool with_int8, const Path& cache, bool afresh, Context& context);

}  // namespace prune
