#pragma once

#include "runtime/graph/graph.h"

namespace prune {

/// The same nodes and values, for an input of this shape. Throws InputError, naming the layer, if
/// one ties the network to its size.
Graph resized(const Graph& graph, const Shape& input);

/// `graph`, made to take the input of `original` and to give outputs of its shapes, by a linear
/// Resize wherever they differ. Those inputs and outputs keep their ids. With a `zoom`, the input
/// is resized to that much more, and a Slice takes the middle.
Graph in_place_of(const Graph& original, Graph graph, double zoom = 1);

/// `in_place_of`, but for a detector, whose anchors cannot be resized. That stays as it is.
inline Graph comparable_with(const Graph& original, Graph graph, double zoom = 1) {
  return original.is_detector() ? std::move(graph) : in_place_of(original, std::move(graph), zoom);
}

/// `shape` enlarged by about `zoom`, with equal margins on opposite sides.
Shape zoomed(const Shape& shape, double zoom);

/// The index of the first node from which on no value is a map.
int head_of(const Graph& graph);

}  // namespace prune
