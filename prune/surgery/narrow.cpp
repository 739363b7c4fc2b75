#include "prune/surgery/narrow.h"

#include "runtime/graph/shapes.h"
#include "runtime/images.h"

namespace prune {
namespace {

/// Leaves an unchanged tensor shared with the original.
void keep_slices(Tensor& tensor, int axis, const std::vector<int>& indices, float fill = 0) {
  if (indices != first_indices(static_cast<int>(tensor.dims()[axis])))
    tensor = tensor.gather(axis, indices, fill);
}

void narrow_node(const Graph& original, const std::vector<int>& inputs,
                 const std::vector<int>& outputs, Node& node) {
  if (node.is<PRelu>() && node.as<PRelu>()->shared) return;
  const bool depthwise = is_depthwise(original, node);
  const int width = static_cast<int>(outputs.size());
  if (auto* convolution = std::get_if<Convolution>(&node.op)) {
    if (convolution->groups == 1) keep_slices(node.parameters[0].tensor, 1, inputs);
    if (depthwise) convolution->groups = width;
    convolution->outputs = width;
  } else if (auto* dense = std::get_if<Dense>(&node.op)) {
    keep_slices(node.parameters[0].tensor, 1,
                with_taps(inputs, static_cast<int>(original.shape(node.input()).area())));
    dense->outputs = width;
  }
  // Only BatchNorm has a third parameter, which is one number. An added channel's variance is 1.
  for (size_t i = 0; i < std::min<size_t>(node.parameters.size(), 2); ++i) {
    keep_slices(node.parameters[i].tensor, 0, outputs, node.is<BatchNorm>() && i == 1 ? 1 : 0);
  }
}

}  // namespace

Graph narrowed(const Graph& graph, const ChannelGroups& groups, const KeptChannels& kept) {
  Graph result = graph;
  for (Node& node : result.nodes) {
    if (is_runnable(graph, node))
      narrow_node(graph, groups.kept_of(node.input(), kept), groups.kept_of(node.output(), kept),
                  node);
  }
  infer_shapes(result);
  return result;
}

}  // namespace prune
