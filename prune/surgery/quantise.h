#pragma once

#include "prune/surgery/integer_part.h"

namespace prune {

/// The steps on each side of zero of a weight that has all eight bits.
constexpr int kByteLevels = 127;

/// A graph with a Quantise after each value of its integer part.
struct WithQuantisers {
  Graph graph;
  std::vector<ValueId> stand_ins;  ///< By value of the float graph: what is now read in its place.
};

/// `levels` is by value, and needs only the leaders'.
WithQuantisers with_quantisers(const Graph& graph, const IntegerPart& part,
                               const std::vector<Quantise>& levels);

/// Rounds a layer's weight with no images to go by.
void round_unfitted(Graph& graph, Node& layer, int levels);

/// A runtime adds a bias in 32 bits, at the scale of the layer's products. This rounds each so, and
/// first coarsens any filter that is so faint that its bias would not fit.
void round_biases(Graph& graph);

/// With these layers in int8, and levels that serve only to time it.
Graph quantised_for_timing(Graph graph, std::vector<int> layers, Placement placement,
                           bool symmetric);

/// The nodes of `graph` that these layers of the original have become.
std::vector<int> pieces_in(const Graph& graph, const Graph& original,
                           const std::vector<int>& layers);

}  // namespace prune
