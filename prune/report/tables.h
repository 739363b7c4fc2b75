#pragma once
// Results as tables for people.

#include "prune/compress/run.h"
#include "prune/report/table.h"
#include "runtime/graph/costs.h"

namespace prune {

/// Whether its layers were timed, on a machine that was quiet enough to go by.
bool has_steady_times(const Run& run);

/// Before and after.
Table comparison_table(const Run& run);
/// Of a model, after that of its baseline if it has one.
Table quality_table(const std::vector<Quality>& results);
/// Each output's own figures.
Table output_table(const Quality& quality);
/// What each method gave and cost.
Table method_table(const Run& run);

Table outcome_table(const std::vector<LayerOutcome>& layers);
/// Each layer's width before and after, and its error.
std::string outcome_svg(const std::vector<LayerOutcome>& layers);

const char* name_of(TestSet::Origin origin);

}  // namespace prune
