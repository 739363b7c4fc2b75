#include "prune/rebuild/shortcuts.h"

#include "prune/calibrate/activations.h"
#include "runtime/graph/shapes.h"

namespace prune {

std::vector<Shortcut> shortcuts_of(const Graph& graph, int index) {
  const ValueId output = graph.nodes[index].output();
  const int next = graph.sole_consumer(output);
  const Eltwise* sum = next < 0 ? nullptr : graph.nodes[next].as<Eltwise>();
  if (sum == nullptr || sum->kind != Eltwise::Kind::sum || !is_runnable(graph, graph.nodes[next]))
    return {};
  const std::vector<ValueId>& terms = graph.nodes[next].inputs;
  float own = 0;
  for (size_t i = 0; i < terms.size(); ++i) own += terms[i] == output ? sum->coefficient(i) : 0;
  std::vector<Shortcut> shortcuts;
  for (size_t i = 0; i < terms.size() && own != 0; ++i) {
    if (terms[i] == output) continue;
    if (graph.shape(terms[i]) != graph.shape(output)) return {};
    for (const int step : graph.schedule(cut_before(graph, index), {terms[i]})) {
      if (graph.nodes[step].has_filters()) return {};
    }
    shortcuts.push_back({terms[i], sum->coefficient(i) / own});
  }
  return shortcuts;
}

bool is_rectified(const Graph& graph, ValueId value) {
  const int next = graph.sole_consumer(value);
  if (next < 0) return false;
  const Node& node = graph.nodes[next];
  return (node.is<Activation>() && node.as<Activation>()->zeroes_negatives()) ||
         (node.is<Pooling>() && node.as<Pooling>()->kind == Pooling::Kind::max &&
          is_rectified(graph, node.output()));
}

}  // namespace prune
