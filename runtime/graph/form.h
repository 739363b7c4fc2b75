#pragma once
// A value is always channels, rows and columns for each image. A file may see the same numbers as a
// tensor of any rank: tokens, a channels-last map, attention heads, a list of anchors.

#include <array>
#include <optional>
#include <vector>

#include "runtime/graph/tensor.h"

namespace prune {

/// The axes of a value. The first three index extents_of.
enum ValueAxis { kChannels, kRows, kColumns, kImages, kRepeats };

constexpr std::array<int, 3> extents_of(const Shape& shape) { return {shape.c, shape.h, shape.w}; }

/// One digit of an index: each of its `extent` steps moves `stride` along an axis of the value.
/// Along kRepeats, a step goes nowhere.
struct Factor {
  int axis;
  int64_t extent;
  int64_t stride = 1;

  bool operator==(const Factor&) const = default;
};

/// The digits of one index, the most significant first.
using Factors = std::vector<Factor>;

int64_t extent_of(const Factors& factors);
/// The same index in the fewest factors.
Factors merged(const Factors& factors);

/// For each index, in order, the sum of its steps, when one along each axis of the value is so
/// long.
std::vector<int64_t> offsets_of(const Factors& factors, const std::array<int64_t, 3>& steps);

/// One image's NCHW values, in the order of `factors`.
std::vector<float> gathered(std::span<const float> values, const Shape& shape,
                            const Factors& factors);

/// A tensor as a view of a value. Its factors are always merged, so equal views compare equal.
struct Form {
  std::vector<Factors> axes;

  /// Images and channels; then rows and columns for a rank of 4, or only columns for 3.
  static Form channels_first(int64_t images, const Shape& shape, size_t rank = 4);

  size_t rank() const { return axes.size(); }
  Dims dims() const;
  /// The batch.
  int64_t images() const;
  /// All its factors, outermost first.
  Factors flat() const;
  /// Whether this axis of the tensor moves along that of the value.
  bool moves(size_t axis, int value_axis) const;
  /// The first axis of the tensor that does, or -1.
  int axis_along(int value_axis) const;
  /// The axis of the tensor that is all of the value's and nothing else, or -1.
  int axis_that_is(int value_axis, const Shape& shape) const;
  /// Whether its elements lie in the order of the value's own.
  bool is_in_order(const Shape& shape) const;

  /// None if an axis would end inside a factor that it does not divide, or inside the images.
  std::optional<Form> reshaped(const Dims& dims) const;
  Form transposed(const Dims& order) const;
  /// With one axis being all of the value's, of this extent.
  Form with_axis(size_t axis, int value_axis, int64_t extent) const;

  bool operator==(const Form&) const = default;
};

}  // namespace prune
