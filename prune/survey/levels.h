#pragma once

#include "prune/calibrate/calibration.h"
#include "prune/surgery/integer_part.h"

namespace prune {

/// The levels to round a network's values to.
struct LevelSurvey {
  Graph graph;              ///< Still in floats, with the channels between its layers equalised.
  std::vector<int> layers;  ///< Among its nodes, of which it may have more.
  IntegerPart part;
  // By value that is rounded.
  std::vector<Quantise> levels{};
  std::vector<double> errors{};  ///< What that adds to the divergence.
};

/// For these layers in int8.
LevelSurvey survey_levels(const Calibration& calibration, Graph graph,
                          const std::vector<int>& layers, bool symmetric, double temperature);

}  // namespace prune
