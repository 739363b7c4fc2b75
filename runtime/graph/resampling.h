#pragma once

// Pad, Slice, Crop, Pick and Resize are all one thing: a sparse linear map along each axis.

#include <array>
#include <vector>

#include "runtime/graph/operators.h"
#include "runtime/graph/tensor.h"

namespace prune {

struct Tap {
  int index;
  float weight;
};

/// For each output along an axis, the inputs that it sums.
using AxisMap = std::vector<std::vector<Tap>>;

/// The same range, with `begin` and `end` as plain indices below and up to `extent`.
Slice::Range resolved(Slice::Range range, int extent);

/// `axis` is kRows or kColumns.
AxisMap resizing_map(const Resize& op, int axis, int inputs, int outputs);

/// One image's rows and columns, on the host.
void resample(std::span<const float> image, const Shape& shape, const AxisMap& rows,
              const AxisMap& columns, std::span<float> values);

AxisMap transposed(const AxisMap& map, int inputs);

}  // namespace prune
