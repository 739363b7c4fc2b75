#pragma once
// Results as tables for people.

#include "prune/calibrate/evaluate.h"
#include "prune/compress/compression.h"
#include "prune/explain/timing.h"
#include "prune/report/table.h"
#include "runtime/graph/costs.h"

namespace prune {

/// One side of a before-and-after comparison.
struct ModelSummary {
  Costs costs;
  Accuracy accuracy;
  double forward_ms = 0;
};

Table comparison_table(const ModelSummary& original, const ModelSummary& compressed);
Table outcome_table(const std::vector<LayerOutcome>& layers);
/// Layer by algorithm.
Table timing_table(const NetworkTiming& timing);
/// The whole network's time and memory, and why any cell of the table is empty.
std::string timing_notes(const NetworkTiming& timing);
std::string device_text(const std::map<std::string, std::string>& description);

}  // namespace prune
