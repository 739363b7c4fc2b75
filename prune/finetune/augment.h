#pragma once

#include <span>

#include "runtime/graph/tensor.h"
#include "runtime/random.h"

namespace prune {

/// Adds `weight` times the image to `sum`, moved by up to an eighth of its size and perhaps
/// mirrored. What comes in at the edges is a reflection.
void add_jittered(std::span<const float> image, const Shape& shape, float weight, Random& random,
                  std::span<float> sum);

}  // namespace prune
