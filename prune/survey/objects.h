#pragma once

#include "prune/calibrate/calibration.h"

namespace prune {

/// The same calibration, with what a detector finds in this member's images. Most of a map is
/// background, which says little of the boxes, so the rows are then taken mostly from the objects.
Calibration attending_to_objects(Calibration calibration, const Graph& graph);

}  // namespace prune
