#include "prune/methods/basis.h"

#include "reconstruct/indices.h"
#include "reconstruct/least_squares.h"
#include "runtime/graph/shapes.h"

namespace prune {

const Basis::Layer& Basis::layer(int node) {
  if (latest.node == node) return latest;
  const std::vector<int> inputs = inputs_among(node, kept);
  const std::vector<int> outputs =
      original.groups.kept_of(original.graph.nodes[node].output(), kept);
  return latest = {node, inputs, refitted(node, inputs).columns_at(outputs),
                   statistics[node].metric.restricted(outputs)};
}

std::vector<int> Basis::inputs_among(int node, const KeptChannels& channels) const {
  const Node& layer = original.graph.nodes[node];
  return with_taps(original.groups.kept_of(layer.input(), channels),
                   linear_window(original.graph, layer).taps());
}

FloatMatrix Basis::refitted(int node, const std::vector<int>& inputs) const {
  const FloatMatrix weight = affine_of(original.graph.nodes[node]).weight;
  if (std::ssize(inputs) == weight.rows() || !statistics[node].supports_refit())
    return weight.rows_at(inputs);
  // The inputs that stay take over what they can predict of the others: W₁ + (G₁₁ + λI)⁻¹ G₁₂ W₂.
  const Matrix& xx = statistics[node].moments.xx;
  const std::vector<int> gone = other_indices(inputs, weight.rows());
  const Cholesky factor(xx.block(inputs, inputs), kDefaultRidge);
  const Matrix coupling = xx.block(inputs, gone);
  const Matrix lost(weight.rows_at(gone));
  FloatMatrix kept_weight = weight.rows_at(inputs);
  kept_weight.add(FloatMatrix(lost.rows() < lost.columns()
                                  ? product(factor.solve(coupling), lost)
                                  : factor.solve(product(coupling, lost))));
  return kept_weight;
}

Graph Basis::with_weight(Graph graph, int node, FloatMatrix weight) const {
  const std::vector<double>& x_mean = statistics[node].moments.x_mean;
  const FloatMatrix y_mean =
      predict(affine_of(original.graph.nodes[node]), FloatMatrix(Matrix(1, weight.rows(), x_mean)));
  Affine map = through_means(std::move(weight), x_mean, Matrix(y_mean).values());
  set_weight(graph.nodes[node], map.weight);
  set_bias(graph.nodes[node], std::move(map.bias));
  return graph;
}

std::vector<double> weighed(std::vector<double> errors, const LayerStatistics& layer) {
  for (double& error : errors) error *= layer.importance;
  return errors;
}

}  // namespace prune
