#pragma once
// The teacher sees exactly the student's images, so any distortion of them is a fair lesson. Least
// squares has already learnt what it can from the images as they are.

#include "runtime/images.h"
#include "runtime/random.h"

namespace prune {

/// Images by their indices, each with its share of a blend.
using Blend = std::vector<std::pair<int, float>>;

/// For one answer to each image: one that is moved and perhaps mirrored, and half of the time with
/// one of the `others` laid over it. Photographs may also be cropped and zoomed. `values` must be
/// zero.
Blend load_blend(const ImageSource& images, int index, std::span<const int> others, bool zooms,
                 Random& random, std::span<float> values);

/// For an answer at each place, where two pictures would hide each other's objects: a mosaic of one
/// image, or the image moved and perhaps mirrored. `values` must be zero.
Blend load_for_places(const ImageSource& images, int index, Random& random,
                      std::span<float> values);

}  // namespace prune
