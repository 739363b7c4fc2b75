#pragma once

#include "runtime/graph/graph.h"

namespace prune::testing {

/// A graph with no nodes yet, and one input: value 0, named "data".
Graph graph_with_input(const Shape& input);

/// Makes the last node's value the output, and gives every parameter seeded values.
Graph finished(Graph graph, uint64_t seed = 1);

/// A finished graph of `operators`, one after another, named "n0", "n1"...
Graph chain(const Shape& input, const std::vector<Operator>& operators);

/// A finished graph of one convolution and then blocks, whose sums are named "sum0", "sum1"...
Graph residual_blocks(const Shape& input, int blocks);

/// A finished graph with branches, drawn from every operator, at awkward widths.
Graph random_graph(uint64_t seed);

/// Operators of one input that suit any shape of 2×3×3 or more, beyond those of a VGG.
std::vector<Operator> unusual_operators();

/// A small network for each kind of every operator that only ONNX has, with what to call it. In
/// each, a convolution comes first, so that the operator meets a part-filled block of channels, and
/// one comes last, which would show if it left a lane of that block infinite.
std::vector<std::pair<std::string, Graph>> tensor_operator_graphs();

/// Seeded values of mean 0 and variance 1.
std::vector<float> random_values(int64_t count, uint64_t seed = 1);

}  // namespace prune::testing
