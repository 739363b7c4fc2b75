#pragma once
// A convolution or dense node's parameters, as the mathematics sees them: inputs by outputs.

#include "reconstruct/samples.h"
#include "runtime/graph/graph.h"

namespace prune {

/// A convolution's groups, or 1.
int groups_of(const Node& node);

/// The values in one patch, across all groups.
int patch_size(const Node& node);

/// Makes different groups look uncorrelated, so that least squares fits each alone.
void separate_groups(Moments& moments, int groups);

/// The bias is zero where the node has none. With groups, the weight is block-diagonal.
Affine affine_of(const Node& node);

/// Keeps the weight's dimensions.
void set_weight(Node& node, const FloatMatrix& weight);

/// Gives the node a bias if it had none.
void set_bias(Node& node, std::vector<float> bias);

}  // namespace prune
