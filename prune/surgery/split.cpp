#include "prune/surgery/split.h"

#include "prune/surgery/names.h"
#include "prune/surgery/weights.h"
#include "runtime/graph/shapes.h"

namespace prune {
namespace {

/// Moves the front of the node at `index` into a new layer before it, which has no bias.
void peel(Graph& graph, int index, const char* suffix, int width, Piece front, Piece back) {
  Node& rest = graph.nodes[index];
  rest.parameters[0].tensor = {};
  Node piece = rest;
  piece.name = unused_name(graph, rest.name + suffix);
  piece.outputs = rest.inputs = {graph.add_value(piece.name)};
  piece.parameters = {{{}, rest.parameters[0].rate_factor, rest.parameters[0].decay_factor}};
  if (auto* convolution = std::get_if<Convolution>(&rest.op)) {
    piece.op = Convolution{width, piece_window(convolution->window, front), 1, false,
                           convolution->per_token};
    convolution->window = piece_window(convolution->window, back);
  } else {
    piece.op = Dense{width, false};
  }
  infer_node_shapes(graph, piece);
  infer_node_shapes(graph, rest);
  graph.nodes.insert(graph.nodes.begin() + index, std::move(piece));
}

}  // namespace

bool has_spatial_split(const Node& node) {
  const auto* op = node.as<Convolution>();
  return op != nullptr && op->window.y.size > 1 && op->window.x.size > 1;
}

Window piece_window(const Window& window, Piece piece) {
  const bool has_y = piece == Piece::whole || piece == Piece::vertical;
  const bool has_x = piece == Piece::whole || piece == Piece::horizontal;
  return {has_y ? window.y : WindowAxis{}, has_x ? window.x : WindowAxis{}};
}

void split_layer(Graph& graph, int index, const Ranks& ranks) {
  if (ranks.spatial > 0)
    peel(graph, index++, "_V", ranks.spatial, Piece::vertical, Piece::horizontal);
  if (ranks.channel > 0) peel(graph, index, "_H", ranks.channel, Piece::whole, Piece::pointwise);
}

void store_weights(Graph& graph, int index, LayerWeights weights) {
  for (const FloatMatrix* weight : {&weights.vertical, &weights.main, &weights.pointwise}) {
    if (!weight->empty()) set_weight(graph.nodes[index++], *weight);
  }
  graph.nodes[index - 1].parameters[0].scales = std::move(weights.scales);
  set_bias(graph.nodes[index - 1], std::move(weights.bias));
}

}  // namespace prune
