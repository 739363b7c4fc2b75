#pragma once

#include <functional>
#include <optional>

#include "proto/files.h"
#include "runtime/graph/graph.h"

// These write a graph that was read from a prototxt, after any surgery. What surgery does not
// touch, such as engines and fillers, comes back as the user wrote it.

namespace prune::caffe {

/// An Input layer, the nodes, and a Softmax in place of each SoftmaxWithLoss.
std::string deploy_prototxt(const Graph& graph);

/// The nodes among the original's data, loss and training-only layers; nothing if it had none.
std::optional<std::string> train_val_prototxt(const Graph& graph, Warnings& warnings);

/// A caffemodel's bytes, a layer at a time.
void write_weights(const Graph& graph, const std::function<void(std::string_view)>& write);
void write_weights(const Graph& graph, const Path& path);

}  // namespace prune::caffe
