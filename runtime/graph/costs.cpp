#include "runtime/graph/costs.h"

#include "runtime/graph/definition.h"
#include "runtime/graph/shapes.h"

namespace prune {
namespace {

void add_costs(const Graph& graph, const Node& node, Costs& costs) {
  if (!is_runnable(graph, node)) return;
  int64_t parameters = 0;
  for (const Parameter& parameter : node.parameters) parameters += parameter.tensor.size();
  if (node.is<Literal>()) parameters += node.as<Literal>()->values.size();
  costs.parameters += parameters;
  const int64_t macs = definition_of(node.op).macs(site_of(graph, node));
  costs.covered_macs += macs;
  if (!node.is<Dense>()) costs.repeated_macs += macs;
  if (node.is<Convolution>() && !node.as<Convolution>()->per_token) {
    costs.conv_macs += macs;
    costs.conv_parameters += parameters;
  } else if (macs > 0 && !node.is<Deconvolution>()) {
    costs.dense_macs += macs;
    costs.dense_parameters += parameters;
  }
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
    if (node.is<Borrowed>() && node.as<Borrowed>()->may_multiply) is_counted = false;
    if (is_runnable(graph, node)) continue;
    ++costs.layers_not_run;
    if (node.is<Opaque>() ? node.as<Opaque>()->may_multiply
                          : node.has_filters() || node.is<MatrixProduct>() || node.is<Attention>())
      is_counted = false;
  }
  if (is_counted) costs.total_macs = costs.covered_macs;
  return costs;
}

}  // namespace prune
