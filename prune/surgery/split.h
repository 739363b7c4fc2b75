#pragma once

#include "reconstruct/layer_fit.h"
#include "runtime/graph/graph.h"

namespace prune {

/// The output widths of a layer's V and H. 0 means no such split.
struct Ranks {
  int spatial = 0;
  int channel = 0;

  int pieces() const { return 1 + (spatial > 0 ? 1 : 0) + (channel > 0 ? 1 : 0); }
  bool operator==(const Ranks&) const = default;
};

/// The parts that a layer can become.
enum class Piece { whole, vertical, horizontal, pointwise };

/// Whether it is a convolution larger than 1 in both directions.
bool has_spatial_split(const Node& node);

/// Strides, pads and dilations split by axis.
Window piece_window(const Window& window, Piece piece);

/// Replaces the node at `index` by its pieces, without weights. They are NAME_V, NAME_H and NAME:
/// the last keeps the name and the output, so that whatever refers to the layer still finds it.
void split_layer(Graph& graph, int index, const Ranks& ranks);

/// Fills the pieces that start at `index`.
void store_weights(Graph& graph, int index, LayerWeights weights);

}  // namespace prune
