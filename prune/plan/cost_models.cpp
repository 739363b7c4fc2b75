#include "prune/plan/cost_models.h"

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

}  // namespace prune
