#pragma once

#include "prune/report/run_report.h"

namespace prune {

struct SweepPoint {
  double target;
  std::string folder;
  ModelSummary summary{};
  double speed_up = 0;
  bool measured = true;  ///< Otherwise it is a table's prediction.
};

Documents sweep_documents(const std::string& kind, const ModelSummary& original,
                          const std::vector<SweepPoint>& points, const std::string& tested_on,
                          const Console& console);

}  // namespace prune
