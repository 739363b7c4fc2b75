#pragma once

#include "prune/calibrate/calibration.h"
#include "prune/recipe.h"
#include "prune/surgery/integer_part.h"
#include "prune/survey/levels.h"

namespace prune {

/// How a job quantises, whichever network.
struct Quantiser {
  const Calibration& calibration;
  Placement placement;
  Int8 settings;
  Processor processor;
  double temperature;  ///< The survey's.
  int64_t cache_bytes;

  LevelSurvey survey(const Graph& graph, const std::vector<int>& layers) const;
  /// The surveyed network, with its layers in int8.
  Graph rounded(const LevelSurvey& survey) const;
  /// `trained` is `quantised` with weights that have left their levels. Its activations keep
  /// theirs.
  Graph rounded_again(const Graph& quantised, Graph trained) const;
};

}  // namespace prune
