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

/// Throws InputError, naming the layer, unless `small`, which is `graph` resized, only ever treats
/// its maps as maps, or as a transformer's tokens. Only then does an answer at one size stand for
/// that at another.
void require_plain_maps(const Graph& graph, const Graph& small);

/// Whether `graph`, resized for `input`, is no longer the same function of every other size.
bool freezes_a_size(const Graph& graph, const Shape& input);

/// Whether it takes any size at all, and gives outputs that do not depend on it. A Resize in front
/// then changes neither.
bool takes_any_size(const Graph& graph);

/// `shape` enlarged by about `zoom`, with equal margins on opposite sides.
Shape zoomed(const Shape& shape, double zoom);

/// The index of the first node from which on no value is a map.
int head_of(const Graph& graph);

}  // namespace prune
