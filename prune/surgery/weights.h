#pragma once
// A convolution or dense node's parameters, as the mathematics sees them: inputs by outputs.

#include "reconstruct/samples.h"
#include "runtime/graph/graph.h"

namespace prune {

/// The bias is zero where the node has none.
Affine affine_of(const Node& node);

/// Keeps the weight's dimensions.
void set_weight(Node& node, const FloatMatrix& weight);

/// Gives the node a bias if it had none.
void set_bias(Node& node, std::vector<float> bias);

}  // namespace prune
