#pragma once

#include "proto/caffe/messages.h"
#include "runtime/graph/graph.h"
#include "runtime/graph/operators.h"

namespace prune::caffe {

enum class Role {
  source,   ///< Input and data layers: they become the graph's inputs.
  compute,  ///< These become its nodes.
  sink,     ///< Losses, accuracy and the like: what they read is an output.
};

Role role_of(const Layer& layer);

/// Whether the layer's include and exclude rules keep it in this phase of `net`.
bool is_active(const Net& net, const Layer& layer, schema::Phase phase);

/// Opaque for what the runtime lacks. Throws InputError for settings that Caffe refuses too.
/// A Slice is an operator for each of its tops.
Operator to_operator(const Layer& layer, int top = 0);

void set_window(const Window& window, schema::ConvolutionParameter& p);

/// Writes into `layer` the settings that surgery can change.
void update_settings(const Operator& op, Layer& layer);

/// Whether Caffe stores a dense layer's weight as inputs by outputs, where we hold its transpose.
bool is_transposed(const Node& node);

}  // namespace prune::caffe
