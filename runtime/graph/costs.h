#pragma once

#include "runtime/graph/graph.h"

namespace prune {

/// For one image. A multiply-accumulate (MAC) is one use of one weight; biases are not counted.
struct Costs {
  int64_t conv_macs = 0;
  int64_t dense_macs = 0;  ///< With those at each token, and attention's.
  int64_t parameters = 0;
  int64_t conv_parameters = 0;
  int64_t dense_parameters = 0;
  int64_t covered_macs = 0;  ///< Of every layer that can be run, deconvolutions too.
  /// With those of the layers that cannot be run, unless one of them may have any.
  std::optional<int64_t> total_macs{};
  int layers_not_run = 0;  ///< The other figures leave these out.

  /// All but those of dense layers that run once for an image. A target in MACs counts these.
  int64_t repeated_macs = 0;

  int64_t macs() const { return conv_macs + dense_macs; }
};

/// Zero for a node whose shapes are unknown.
Costs costs_of(const Graph& graph, const Node& node);
Costs costs_of(const Graph& graph);

}  // namespace prune
