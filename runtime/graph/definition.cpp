#include "runtime/graph/definition.h"

#include <algorithm>

#include "runtime/error.h"
#include "runtime/graph/shapes.h"

namespace prune {

const Definition& definition_of(const Operator& op) {
  return *std::visit([]<class Op>(const Op&) { return &Op::kDefinition; }, op);
}

std::string type_name(const Operator& op) { return definition_of(op).name(op); }

Site site_of(const Graph& graph, const Node& node) {
  Site site{node.op, {}, graph.shape(node.output())};
  for (const ValueId value : node.inputs) site.inputs.push_back(graph.shape(value));
  return site;
}

ChannelFlow channel_by_channel(const Site& site) {
  ChannelFlow flow{.takes_more = true};
  for (int input = 0; input < std::ssize(site.inputs); ++input) {
    for (int c = 0; c < site.output.c && site.inputs[input].c == site.output.c; ++c)
      flow.links.push_back({input, c, c});
  }
  return flow;
}

void narrow_by_channel(Node& node, const Narrowing& kept) {
  for (size_t i = 0; i < std::min<size_t>(node.parameters.size(), 2); ++i)
    keep_slices(node.parameters[i].tensor, 0, kept.outputs);
}

void keep_slices(Tensor& tensor, int axis, const std::vector<int>& indices, float fill) {
  if (indices != first_indices(static_cast<int>(tensor.dims()[axis])))
    tensor = tensor.gather(axis, indices, fill);
}

std::vector<int> with_taps(const std::vector<int>& channels, int taps) {
  std::vector<int> inputs;
  for (const int channel : channels) {
    for (int tap = 0; tap < taps; ++tap) inputs.push_back(channel < 0 ? -1 : channel * taps + tap);
  }
  return inputs;
}

int checked_extent(double extent) {
  if (!(extent >= 1 && extent <= kMaxTensorElements))
    refuse("its output would be {} values along an axis", extent);
  return static_cast<int>(extent);
}

}  // namespace prune
