#pragma once
// The pictures that open a run's page. Each adds nothing where there is nothing to draw.

#include "prune/compress/run.h"
#include "prune/report/page.h"

namespace prune {

/// The original, the result, and the other models that were built.
void add_accuracy_against_speed(const Run& run, Page& page);
/// Of the time if the layers were timed, and else of the MACs. `diagnosis` may be null.
void add_layer_shares(const Run& run, const Diagnosis* diagnosis, Page& page);
void add_sensitivities(const Run& run, Page& page);

}  // namespace prune
