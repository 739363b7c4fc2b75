#pragma once

#include "prune/explain/timing.h"
#include "prune/finetune/training_run.h"
#include "prune/report/tables.h"

namespace prune {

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

}  // namespace prune
