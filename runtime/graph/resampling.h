#pragma once

// Pad, Slice, Crop and Resize are all one thing: a sparse linear map along each axis.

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

/// Channels, rows and columns.
constexpr std::array<int, 3> extents_of(const Shape& shape) { return {shape.c, shape.h, shape.w}; }

/// The same range, with `begin` and `end` as plain indices below and up to `extent`.
Slice::Range resolved(Slice::Range range, int extent);

/// `axis` is an index into extents_of.
AxisMap axis_map(const Operator& op, int axis, int inputs, int outputs);

AxisMap transposed(const AxisMap& map, int inputs);

}  // namespace prune
