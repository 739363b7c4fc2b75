#pragma once

#include "runtime/graph/graph.h"

namespace prune {

/// The most elements in one parameter, or in one image's share of a value.
constexpr int64_t kMaxTensorElements = int64_t{1} << 30;
constexpr int kMaxLayers = 10000;
/// For one layer and one image. No sum over layers or over a batch can then overflow.
constexpr int64_t kMaxLayerMacs = int64_t{1} << 44;
constexpr int kMaxWindowSetting = 1 << 14;

/// Sets the shape of `node`'s output and the dimensions of its parameters.
/// Throws InputError if its inputs, settings or existing parameter values do not fit.
void infer_node_shapes(Graph& graph, Node& node);

/// infer_node_shapes for every node, from the shapes of the graph's inputs.
void infer_shapes(Graph& graph);

/// Whether `node` is understood and its shapes are known.
bool is_runnable(const Graph& graph, const Node& node);

/// Throws InputError, naming the layer and the cause, unless is_runnable.
void require_runnable(const Graph& graph, const Node& node);

/// The same nodes, with the inputs and outputs of the part that can be run.
Graph runnable_part(Graph graph);

/// The pooling window on this input: a global one covers it.
Window pooling_window(const Pooling& pooling, const Shape& input);

/// A convolution's window, or the one under which a dense layer is a convolution of its input.
Window linear_window(const Graph& graph, const Node& node);

}  // namespace prune
