#include "prune/latency/int8_layers.h"

#include <algorithm>

#include "prune/surgery/quantise.h"
#include "runtime/timing/timed_program.h"

namespace prune {

Graph in_int8(const Graph& layer) {
  Graph graph = layer;
  if (graph.nodes[0].is<Dense>()) {
    // A runtime fuses only what is rounded right before the product.
    const ValueId flat =
        graph.add_value("flat", {static_cast<int>(graph.shape(graph.inputs[0]).size()), 1, 1});
    graph.nodes[0].inputs = {flat};
    graph.nodes.insert(graph.nodes.begin(), Node{"flat", Flatten{}, graph.inputs, {flat}});
    return quantised_for_timing(graph, {1}, Placement::onnx_runtime, false);
  }
  if (auto* op = std::get_if<Convolution>(&graph.nodes[0].op)) {
    op->per_token = false;
    return quantised_for_timing(graph, {0}, Placement::onnx_runtime, false);
  }
  IntegerPart part{{}, std::vector<ValueId>(graph.values.size(), -1)};
  for (const auto& ends : {graph.inputs, graph.outputs}) {
    for (const ValueId value : ends) part.leaders[value] = 0;
  }
  return with_quantisers(graph, part, {Quantise{1.0F / 64, 128}}).graph;
}

double conversion_ms(Runtime& runtime) {
  constexpr Shape kMap{32, 40, 40};
  const Graph layer = in_int8(one_layer(kMap, Convolution{kMap.c, Window::square(1)}));
  const int batch = runtime.platform().batch;
  const std::vector<Measurement> measured = measure(
      {runtime.prepare(layer, batch).run, runtime.prepare_among_integers(layer, batch).run}, {0.1});
  return std::max(measured[0].summary.median - measured[1].summary.median, 0.0) /
         static_cast<double>(2 * kMap.size());
}

bool has_int8_time(const Graph& graph, const Node& node) {
  return may_be_int8(graph, node) ||
         (carries_integers(graph, node) && !node.is<Rearrange>() && !node.is<Flatten>());
}

}  // namespace prune
