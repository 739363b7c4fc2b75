#pragma once

#include "runtime/graph/graph.h"

namespace prune {

/// y = factor · x + offset, channel by channel.
struct ChannelAffine {
  std::vector<float> factor;
  std::vector<float> offset;
};

/// What a BatchNorm or Scale node does at inference.
ChannelAffine channel_affine(const Node& node);

/// Gives every parameter seeded values under which activations keep their variance.
void randomise_parameters(Graph& graph, uint64_t seed);

/// Gives each shared parameter without values those of a namesake that has them.
void share_values(Graph& graph);

/// In the order of the nodes.
std::vector<Tensor> parameters_of(const Graph& graph);
/// The reverse. Throws InputError if they do not fit.
Graph with_parameters(Graph graph, const std::vector<Tensor>& tensors);

}  // namespace prune
