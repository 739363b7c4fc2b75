#pragma once

#include "reconstruct/matrix.h"

namespace prune {

struct RoundedWeight {
  FloatMatrix weight;         ///< Inputs by outputs.
  std::vector<float> scales;  ///< By output. Its weights are whole multiples of this.
};

/// Rounds each weight to at most `levels` steps from zero, one input at a time, and lets the inputs
/// still to come make up for the error, as far as their covariance `xx` allows (Frantar et al.,
/// arXiv 2210.17323). With an empty `xx`, each goes to its nearest level.
RoundedWeight round_weight(const FloatMatrix& weight, const Matrix& xx, int levels);

}  // namespace prune
