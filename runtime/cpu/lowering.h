#pragma once

#include "runtime/cpu/kernel.h"

namespace prune::cpu {

struct Lowered {
  KernelPtr kernel;
  std::string algorithm{};
};

/// The kernel for a node whose first input arrives with `lanes`. None for a node that only
/// renames its input.
Lowered lower(const Graph& graph, const Node& node, const Execution& execution, int lanes,
              bool relu);

/// The layout in which a convolution of this execution would have left a value of `shape`.
int arriving_lanes(const Shape& shape, const Execution& execution);

std::vector<Algorithm> convolution_algorithms(const Graph& graph, const Node& node,
                                              const Execution& execution);

}  // namespace prune::cpu
