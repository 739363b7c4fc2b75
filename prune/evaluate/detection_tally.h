#pragma once

#include "prune/evaluate/output_kind.h"
#include "prune/evaluate/precision.h"

namespace prune {

/// Agreement with the original's confident detections, and precision against labels.
std::unique_ptr<Tally> detection_tally(const OutputKind& kind, const Protocol& protocol);

}  // namespace prune
