#pragma once

#include "runtime/graph/graph.h"

namespace prune::caffe {

/// A graph from anywhere in Caffe 1.0's layers, ready for the writer. Throws InputError, naming the
/// layer, for one that they cannot express.
Graph translated(const Graph& graph);

}  // namespace prune::caffe
