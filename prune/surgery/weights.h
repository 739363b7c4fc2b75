#pragma once
// A layer's filters, as the mathematics sees them: inputs by outputs. A deconvolution is a map from
// one pixel to what that adds under each tap of each filter. Its bias is no part of that map.

#include "reconstruct/samples.h"
#include "runtime/graph/graph.h"

namespace prune {

/// 1 for a layer that has none.
int groups_of(const Node& node);

/// The values in one patch, across all groups.
int patch_size(const Node& node);

/// Makes different groups look uncorrelated, so that least squares fits each alone.
void separate_groups(Moments& moments, int groups);

/// Takes moments about zero, so that least squares fits no bias.
void leave_means_in(Moments& moments);

/// The bias is zero where the node has none. With groups, the weight is block-diagonal.
Affine affine_of(const Node& node);

/// Keeps the weight's dimensions.
void set_weight(Node& node, const FloatMatrix& weight);

/// Gives the node a bias if it had none. A deconvolution keeps its own.
void set_bias(Node& node, std::vector<float> bias);

}  // namespace prune
