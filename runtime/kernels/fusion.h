#pragma once

#include <vector>

#include "runtime/device.h"
#include "runtime/kernels/convolution.h"
#include "runtime/kernels/spelled_functions.h"

namespace prune {

/// One node to run, and those that run inside it: a sum, and then an activation.
struct ScheduledNode {
  int index;
  ValueId result;  ///< The output of the last of them.
  int fused_relu = -1;
  int fused_sum = -1;
  ValueId addend = -1;  ///< The sum's other term. Nothing reads it later, so it may be overwritten.
  /// If the node begins one, this runs in place of all its nodes.
  std::optional<SpelledFunction> function{};
  kernels::FusedActivation activation{};
  std::vector<int> activation_nodes{};
};

/// The nodes that `spec` needs, in order. Throws InputError if one cannot be run.
std::vector<ScheduledNode> schedule_with_fusion(const Graph& graph, const ProgramSpec& spec,
                                                const kernels::Fusions& fusions);

/// `problem`, which is that of the convolution `node`, with all that runs inside that node when the
/// whole of `graph` is run.
kernels::ConvolutionProblem with_fusion(kernels::ConvolutionProblem problem, const Graph& graph,
                                        const Node& node, const Execution& execution,
                                        const kernels::Fusions& fusions);

}  // namespace prune
