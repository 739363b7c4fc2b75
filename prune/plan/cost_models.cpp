#include "prune/plan/cost_models.h"

#include "prune/surgery/weights.h"
#include "runtime/graph/shapes.h"

namespace prune {

CostModel mac_costs(const Graph& graph) {
  return [&graph](int index, Piece piece, int inputs, int outputs) {
    const Node& node = graph.nodes[index];
    const auto* op = node.as<Convolution>();
    if (op == nullptr) return 0.0;
    const Shape& output = graph.shape(node.output());
    const double positions = static_cast<double>(output.h) *
                             (piece == Piece::vertical ? graph.shape(node.input()).w : output.w);
    return positions * piece_window(op->window, piece).taps() * outputs *
           (is_depthwise(graph, node) ? 1 : inputs / op->groups);
  };
}

CostModel parameter_costs(const Graph& graph) {
  return [&graph](int index, Piece piece, int inputs, int outputs) {
    const Node& node = graph.nodes[index];
    if (!node.is_linear()) return 0.0;
    const int groups = is_depthwise(graph, node) ? inputs : groups_of(node);
    return outputs * (1 + static_cast<double>(inputs) / groups *
                              piece_window(linear_window(graph, node), piece).taps());
  };
}

}  // namespace prune
