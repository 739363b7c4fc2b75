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

/// Empty for a node that is neither Opaque nor Borrowed.
std::string why_not_understood(const Node& node);

/// Throws InputError, naming the layer and the cause, unless is_runnable.
void require_runnable(const Graph& graph, const Node& node);

/// The same nodes, with the inputs and outputs of the part that can be run.
Graph runnable_part(Graph graph);

/// The pooling window on this input: a global one covers it.
Window pooling_window(const Pooling& pooling, const Shape& input);

/// What a layer's filters read at once: a convolution's window, a dense layer's whole input, or a
/// deconvolution's one pixel.
Window linear_window(const Graph& graph, const Node& node);
/// The map at each pixel of which they do so.
const Shape& positions_of(const Graph& graph, const Node& node);

// These throw InputError for a window that is impossible, or does not fit.
void check_window(const WindowAxis& axis);
int window_positions(const WindowAxis& axis, int extent, bool round_up);

}  // namespace prune
