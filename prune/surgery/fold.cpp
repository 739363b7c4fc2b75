#include "prune/surgery/fold.h"

#include <algorithm>

#include "prune/surgery/weights.h"
#include "runtime/graph/parameters.h"
#include "runtime/graph/shapes.h"

namespace prune {
namespace {

bool owns_parameters(const Graph& graph, const Node& node) {
  return is_runnable(graph, node) && !graph.shares_parameters(node);
}

void absorb(Node& layer, const ChannelAffine& affine) {
  const std::span<float> weight = layer.parameters[0].tensor.mutable_values();
  std::vector<float> bias = affine.offset;
  const size_t inputs = weight.size() / bias.size();
  for (size_t c = 0; c < bias.size(); ++c) {
    for (float& value : weight.subspan(c * inputs, inputs)) value *= affine.factor[c];
    if (layer.bias() != nullptr) bias[c] += layer.bias()[c] * affine.factor[c];
  }
  set_bias(layer, std::move(bias));
}

}  // namespace

Graph folded(Graph graph) {
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    Node& layer = graph.nodes[index];
    while (layer.is_linear() && owns_parameters(graph, layer)) {
      const int next = graph.sole_consumer(layer.output());
      if (next < 0) break;
      const Node& follower = graph.nodes[next];
      if (!(follower.is<BatchNorm>() || follower.is<Scale>()) || !owns_parameters(graph, follower))
        break;
      if (layer.weight().has_values()) absorb(layer, channel_affine(follower));
      layer.folded_away.push_back(layer.output());
      graph.values[follower.output()].width_is_read |= graph.values[layer.output()].width_is_read;
      layer.outputs = follower.outputs;
      graph.nodes.erase(graph.nodes.begin() + next);
    }
  }
  return graph;
}

}  // namespace prune
