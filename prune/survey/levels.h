#pragma once

#include "prune/calibrate/calibration.h"
#include "prune/surgery/integer_part.h"

namespace prune {

/// How a network's values are to be rounded.
struct Rounding {
  Placement placement;
  bool symmetric;
  bool is_signed = symmetric;
};

/// The levels to round a network's values to.
struct LevelSurvey {
  Graph graph;              ///< Still in floats, with the channels between its layers equalised.
  std::vector<int> layers;  ///< Among its nodes, of which it may have more.
  IntegerPart part;
  // By value that is rounded.
  std::vector<Quantise> levels{};
  std::vector<double> errors{};  ///< What that adds to the divergence.
  /// The outputs of the layers without which no value would cost far more than all the others.
  std::vector<ValueId> ruinous_layers{};
};

/// For these layers in int8.
LevelSurvey survey_levels(const Calibration& calibration, Graph graph, std::vector<int> layers,
                          const Rounding& rounding, double temperature);

}  // namespace prune
