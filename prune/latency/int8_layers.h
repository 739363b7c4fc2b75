#pragma once
// Single layers in int8, to be timed.

#include "prune/latency/runtime.h"

namespace prune {

/// A graph of one node, and perhaps its ReLU, with all that it reads and gives rounded.
Graph in_int8(const Graph& layer);

/// What it takes to turn one number of each image from a float into a byte, or back, with the
/// change of layout that goes with it.
double conversion_ms(Runtime& runtime);

/// Whether a node is in a latency table in int8 too.
bool has_int8_time(const Graph& graph, const Node& node);

}  // namespace prune
