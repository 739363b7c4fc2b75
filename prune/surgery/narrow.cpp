#include "prune/surgery/narrow.h"

#include "runtime/graph/shapes.h"
#include "runtime/sequences.h"

namespace prune {
namespace {

/// Leaves an unchanged tensor shared with the original.
void keep_slices(Tensor& tensor, int axis, const std::vector<int>& indices, float fill = 0) {
  if (indices != first_indices(static_cast<int>(tensor.dims()[axis])))
    tensor = tensor.gather(axis, indices, fill);
}

/// Each group of filters keeps its own share of the inputs.
Tensor narrowed_groups(const Tensor& weight, int groups, const std::vector<int>& inputs,
                       const std::vector<int>& outputs) {
  Dims dims = weight.dims();
  const int64_t depth = dims[1];
  dims[0] = std::ssize(outputs);
  dims[1] = std::ssize(inputs) / groups;
  if (!weight.has_values()) return Tensor::without_values(dims);
  std::vector<float> values;
  for (int group = 0; group < groups; ++group) {
    std::vector<int> own(inputs.begin() + group * dims[1], inputs.begin() + (group + 1) * dims[1]);
    for (int& input : own) input = static_cast<int>(input % depth);
    const Tensor part =
        weight.gather(0, std::span(outputs).subspan(group * dims[0] / groups, dims[0] / groups))
            .gather(1, own);
    values.insert(values.end(), part.values().begin(), part.values().end());
  }
  return {dims, std::move(values)};
}

void narrow_node(const Graph& original, const std::vector<int>& inputs,
                 const std::vector<int>& outputs, Node& node) {
  if (node.is<Deconvolution>() || (node.is<PRelu>() && node.as<PRelu>()->shared)) return;
  size_t first_by_output = 0;
  const bool depthwise = is_depthwise(original, node);
  const int width = static_cast<int>(outputs.size());
  if (auto* convolution = std::get_if<Convolution>(&node.op)) {
    if (convolution->groups == 1) keep_slices(node.parameters[0].tensor, 1, inputs);
    if (convolution->groups > 1 && !depthwise) {
      node.parameters[0].tensor =
          narrowed_groups(node.weight(), convolution->groups, inputs, outputs);
      first_by_output = 1;
    }
    if (depthwise) convolution->groups = width;
    convolution->outputs = width;
  } else if (auto* dense = std::get_if<Dense>(&node.op)) {
    keep_slices(node.parameters[0].tensor, 1,
                with_taps(inputs, static_cast<int>(original.shape(node.input()).area())));
    dense->outputs = width;
  }
  // Only BatchNorm has a third parameter, which is one number. An added channel's variance is 1.
  for (size_t i = first_by_output; i < std::min<size_t>(node.parameters.size(), 2); ++i) {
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
