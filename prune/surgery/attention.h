#pragma once

#include "runtime/graph/graph.h"

namespace prune {

/// Attention among all of a list of tokens, with the residual sum that it ends in. A list is a
/// value of one row, with a column for each token.
struct AttentionBlock {
  ValueId queries;  ///< Heads by tokens by depth.
  ValueId keys;     ///< The same if it is fused, and else heads by depth by tokens.
  bool is_fused;
  float scale;      ///< Of their products.
  ValueId scores;   ///< The output of the node that multiplies them.
  ValueId weights;  ///< That of the node that has the softmax.
  ValueId sum;
};

/// In order. Found from the graph's structure, never from names.
std::vector<AttentionBlock> find_attention(const Graph& graph);

/// Whether it has attention of any kind, also within windows or on maps.
bool has_attention(const Graph& graph);

/// Whether it has attention, and is no detector with anchors.
inline bool is_transformer(const Graph& graph) {
  return graph.detection_layout.empty() && has_attention(graph);
}

}  // namespace prune
