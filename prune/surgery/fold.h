#pragma once

#include "runtime/graph/graph.h"

namespace prune {

/// Moves each BatchNorm and Scale that alone reads a convolution or dense layer into that layer.
Graph folded(Graph graph);

}  // namespace prune
