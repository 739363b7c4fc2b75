#pragma once

#include "runtime/graph/operators.h"
#include "runtime/graph/tensor.h"

namespace prune::cpu {

/// Unfolds one CHW image into a matrix with a row for each (channel, tap) and a column for each
/// output position.
void im2col(const float* image, const Shape& input, const Window& window, const Shape& output,
            float* columns);

}  // namespace prune::cpu
