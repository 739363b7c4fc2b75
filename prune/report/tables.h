#pragma once
// Results as tables for people.

#include "prune/calibrate/evaluate.h"
#include "prune/compress/compression.h"
#include "prune/report/table.h"
#include "runtime/graph/costs.h"

namespace prune {

/// One side of a before-and-after comparison.
struct ModelSummary {
  Costs costs;
  Accuracy accuracy;
};

Table comparison_table(const ModelSummary& original, const ModelSummary& compressed,
                       const std::optional<Accuracy>& before_finetuning, double original_ms,
                       double compressed_ms);
Table outcome_table(const std::vector<LayerOutcome>& layers);
/// Each layer's width before and after, and its error.
std::string outcome_svg(const std::vector<LayerOutcome>& layers);

}  // namespace prune
