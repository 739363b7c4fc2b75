#pragma once
// What becomes of a layer's outputs, as far as its fit should know.

#include "runtime/graph/graph.h"

namespace prune {

/// Another term of the sum that a layer feeds. The layer makes up for that term's error.
struct Shortcut {
  ValueId value;
  float factor;
};

/// The other terms, if the node is the last layer with weights that its sum waits for.
std::vector<Shortcut> shortcuts_of(const Graph& graph, int index);

/// Whether nothing sees the value's negative part. Max pooling may come before the ReLU.
bool is_rectified(const Graph& graph, ValueId value);

}  // namespace prune
