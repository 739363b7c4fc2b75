#pragma once

#include <optional>

#include "prune/methods/method.h"

namespace prune {

/// What the survey expects changes to one layer to add to the divergence.
struct LayerSensitivity {
  std::optional<double> halved{};  ///< With half of its channels. None if its width cannot change.
  double planned = 0;              ///< At the plan's width and ranks.
};

/// By node. A width that several layers share counts for the first of them.
std::vector<LayerSensitivity> layer_sensitivities(const std::vector<Dial>& dials, Plan plan,
                                                  const Original& original);

}  // namespace prune
