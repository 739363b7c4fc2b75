#include "prune/surgery/narrow.h"

#include "runtime/graph/shapes.h"

namespace prune {

Graph narrowed(const Graph& graph, const ChannelGroups& groups, const KeptChannels& kept) {
  Graph result = graph;
  for (Node& node : result.nodes) {
    if (!is_runnable(graph, node)) continue;
    std::vector<int> outputs = groups.kept_of(node.output(), kept);
    const bool is_as_read = node.op == node.source_op;
    definition_of(node.op).narrow(
        node, {graph.shape(node.input()), groups.kept_of(node.input(), kept), outputs});
    // The writer knows which of a source's numbers are widths.
    if (is_as_read) node.source_op = node.op;
    if (std::ssize(outputs) == graph.shape(node.output()).c) continue;
    std::vector<int>& origins = result.values[node.output()].origins;
    for (int& channel : outputs)
      channel = origins.empty() || channel < 0 ? channel : origins[channel];
    origins = std::move(outputs);
  }
  infer_shapes(result);
  return result;
}

}  // namespace prune
