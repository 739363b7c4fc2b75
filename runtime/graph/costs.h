#pragma once

#include "runtime/graph/graph.h"

namespace prune {

/// For one image. A multiply-accumulate (MAC) is one use of one weight; biases are not counted.
struct Costs {
  int64_t conv_macs = 0;
  int64_t dense_macs = 0;
  int64_t parameters = 0;
  int64_t conv_parameters = 0;
  int64_t dense_parameters = 0;

  int64_t macs() const { return conv_macs + dense_macs; }
};

/// Zero for a node whose shapes are unknown.
Costs costs_of(const Graph& graph, const Node& node);
Costs costs_of(const Graph& graph);

}  // namespace prune
