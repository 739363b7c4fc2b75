#include "runtime/graph/costs.h"

#include "runtime/graph/shapes.h"

namespace prune {
namespace {

void add_costs(const Graph& graph, const Node& node, Costs& costs) {
  if (!is_runnable(graph, node)) return;
  int64_t parameters = 0;
  for (const Parameter& parameter : node.parameters) parameters += parameter.tensor.size();
  costs.parameters += parameters;
  if (node.is<Convolution>()) {
    costs.conv_macs += node.weight().size() * graph.shape(node.output()).area();
    costs.conv_parameters += parameters;
  } else if (node.is<Dense>()) {
    costs.dense_macs += node.weight().size();
    costs.dense_parameters += parameters;
  }
  if (node.is_linear() || node.is<Deconvolution>())
    costs.covered_macs +=
        node.weight().size() *
        graph.shape(node.is<Deconvolution>() ? node.input() : node.output()).area();
}

}  // namespace

Costs costs_of(const Graph& graph, const Node& node) {
  Costs costs;
  add_costs(graph, node, costs);
  return costs;
}

Costs costs_of(const Graph& graph) {
  Costs costs;
  bool is_counted = true;
  for (const Node& node : graph.nodes) {
    add_costs(graph, node, costs);
    if (is_runnable(graph, node)) continue;
    ++costs.layers_not_run;
    if (node.is<Opaque>() ? node.as<Opaque>()->may_multiply
                          : node.is_linear() || node.is<Deconvolution>())
      is_counted = false;
  }
  if (is_counted) costs.total_macs = costs.covered_macs;
  return costs;
}

}  // namespace prune
