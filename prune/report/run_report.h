#pragma once

#include "prune/explain/timing.h"
#include "prune/finetune/training_run.h"
#include "prune/report/tables.h"

namespace prune {

/// What the planner expected, beside what came of it.
struct TargetOutcome {
  Target target;
  std::optional<double> expected_factor;
  std::optional<double> expected_divergence;
  std::optional<double> held_out_divergence;
  std::optional<Goal::Times> times;  ///< In the target's runtime.
};

/// All that a recipe's run found.
struct RunReport {
  std::string title;
  uint64_t seed = 0;
  int calibration_images = 0;  ///< 0 if it only finetuned.
  double compress_seconds = 0;
  std::string tested_on;
  ModelSummary original;
  ModelSummary compressed;
  std::vector<LayerOutcome> layers;
  std::optional<TargetOutcome> target;
  std::optional<Trained> trained;
  std::optional<Accuracy> before_finetuning;
  std::vector<NetworkTiming> timings;  ///< The original's and the result's.
};

struct Documents {
  std::string text;
  std::string json;
  std::string html;
};

Documents documents_of(const RunReport& report, const Console& console);

/// Text and JSON. `memory` is the model's, and `run_bytes` what building it needs.
Documents dry_run_documents(const Costs& original, const Compressed& sketch,
                            const Goal::Times& times, const MemoryUse& memory, int64_t run_bytes,
                            const Console& console);

}  // namespace prune
