#pragma once
// A runtime runs a node in integers if all that it reads and gives is rounded to 8 bits. Between
// two int8 layers, it pays to keep the sums, poolings and the like in integers too.

#include "runtime/graph/graph.h"

namespace prune {

struct IntegerPart {
  std::vector<bool> nodes;
  /// By value: the one whose levels it is rounded to, which may be itself; or -1 if it stays float.
  std::vector<ValueId> leaders;
  /// The values that are converted from floats or to them, each with the node at which that
  /// happens.
  std::vector<std::pair<ValueId, int>> conversions{};
};

/// Whether a runtime has an integer kernel for this layer, or for this node between two layers.
bool may_be_int8(const Graph& graph, const Node& node);
bool carries_integers(const Graph& graph, const Node& node);

/// The integer part of one float graph, for any choice of its layers. It refers to the graph.
class IntegerParts {
 public:
  explicit IntegerParts(const Graph& graph);

  /// `layers` are nodes that may be int8.
  IntegerPart of(const std::vector<int>& layers) const;
  /// Whether the node is a ReLU that the rounding after it does for nothing.
  bool is_absorbed(int node) const { return is_absorbed_[node]; }

 private:
  /// Whether each value leads to one of the layers through nodes that carry integers.
  std::vector<bool> wanted_by(const std::vector<bool>& layers) const;

  const Graph& graph_;
  std::vector<int> sole_consumers_;  ///< By value.
  // By node.
  std::vector<bool> carries_;
  std::vector<bool> is_absorbed_;
};

}  // namespace prune
