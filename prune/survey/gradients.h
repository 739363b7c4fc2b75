#pragma once

#include "prune/calibrate/calibration.h"

namespace prune {

/// Runs this member's images forward, and then backward from the answers along a random direction
/// whose covariance is their Fisher matrix. For each batch, `visit` gets a program that holds the
/// gradients of `values`, and with `keeps_values` the values too. No labels are used.
void for_each_gradient(const Calibration& calibration, const Graph& graph,
                       const std::vector<ValueId>& values, bool keeps_values, double temperature,
                       const std::function<void(Program&, std::span<const int> images)>& visit);

/// How many positions of each image to take of them.
int gradient_positions(const Calibration& calibration);

}  // namespace prune
