#pragma once

#include "runtime/device.h"

namespace prune {

/// One node to run, and the ReLU that runs inside it.
struct ScheduledNode {
  int index;
  int fused_relu = -1;
  ValueId result;  ///< The ReLU's output where there is one.
};

/// The nodes that `spec` needs, in order. Throws InputError if one cannot be run.
std::vector<ScheduledNode> schedule_with_fusion(const Graph& graph, const ProgramSpec& spec);

}  // namespace prune
