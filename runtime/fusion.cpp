#include "runtime/fusion.h"

#include "runtime/graph/shapes.h"

namespace prune {

std::vector<ScheduledNode> schedule_with_fusion(const Graph& graph, const ProgramSpec& spec) {
  const std::vector<int> order = graph.schedule(spec.inputs, spec.outputs);
  std::vector<std::vector<int>> readers(graph.values.size());
  for (const int index : order) {
    require_runnable(graph, graph.nodes[index]);
    for (const ValueId value : graph.nodes[index].inputs) readers[value].push_back(index);
  }

  std::vector<ScheduledNode> steps;
  std::vector<bool> fused(graph.nodes.size());
  for (const int index : order) {
    if (fused[index]) continue;
    const Node& node = graph.nodes[index];
    const std::vector<int>& next = readers[node.output()];
    if (spec.execution.fuse && (node.is_linear() || node.is<Eltwise>()) && next.size() == 1 &&
        graph.nodes[next[0]].is_plain_relu() && !contains(spec.outputs, node.output()) &&
        !contains(spec.gradients.to, node.output())) {
      fused[next[0]] = true;
      steps.push_back({index, next[0], graph.nodes[next[0]].output()});
    } else {
      steps.push_back({index, -1, node.output()});
    }
  }
  return steps;
}

}  // namespace prune
