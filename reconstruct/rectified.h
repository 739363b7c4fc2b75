#pragma once

#include <functional>

#include "reconstruct/samples.h"

namespace prune {

/// Improves a fit whose outputs a ReLU follows, where a negative output need only stay negative
/// (Zhang et al. 2015). Minimises ‖relu(Y) - relu(Z)‖² + ρ‖Z - XW - b‖², alternating between Z,
/// entry by entry, and W, by least squares with one factorisation.
///
/// `constrain(weight, xx)` gives the nearest weight of the layer's form. `offer` is given each
/// iterate, and ends the search by returning false.
void refit_rectified(Samples samples, const Affine& start, double relative_ridge,
                     const std::function<FloatMatrix(FloatMatrix, const Matrix&)>& constrain,
                     const std::function<bool(const Affine&)>& offer);

}  // namespace prune
