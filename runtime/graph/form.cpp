#include "runtime/graph/form.h"

#include <algorithm>
#include <utility>

namespace prune {

int64_t extent_of(const Factors& factors) {
  Dims extents;
  for (const Factor& factor : factors) extents.push_back(factor.extent);
  return element_count(extents);
}

Factors merged(const Factors& factors) {
  Factors fewest;
  for (const Factor& factor : factors) {
    if (factor.extent == 1) continue;
    if (!fewest.empty() && fewest.back().axis == factor.axis &&
        (factor.axis == kRepeats || fewest.back().stride == factor.stride * factor.extent)) {
      fewest.back() = {factor.axis, fewest.back().extent * factor.extent, factor.stride};
    } else {
      fewest.push_back(factor);
    }
  }
  return fewest;
}

std::vector<int64_t> offsets_of(const Factors& factors, const std::array<int64_t, 3>& steps) {
  std::vector<int64_t> offsets{0};
  for (const auto& [axis, extent, stride] : factors) {
    if (axis == kImages) continue;
    const int64_t step = axis == kRepeats ? 0 : stride * steps[axis];
    std::vector<int64_t> finer;
    finer.reserve(offsets.size() * extent);
    for (const int64_t offset : offsets) {
      for (int64_t i = 0; i < extent; ++i) finer.push_back(offset + i * step);
    }
    offsets = std::move(finer);
  }
  return offsets;
}

std::vector<float> gathered(std::span<const float> values, const Shape& shape,
                            const Factors& factors) {
  std::vector<float> result;
  for (const int64_t offset : offsets_of(factors, {shape.area(), shape.w, 1}))
    result.push_back(values[offset]);
  return result;
}

Form Form::channels_first(int64_t images, const Shape& shape, size_t rank) {
  Form form{{merged({{kImages, images}}), merged({{kChannels, shape.c}})}};
  if (rank > 3) form.axes.push_back(merged({{kRows, shape.h}}));
  if (rank > 2) form.axes.push_back(merged({{kColumns, shape.w}}));
  return form;
}

Dims Form::dims() const {
  Dims extents;
  for (const Factors& axis : axes) extents.push_back(extent_of(axis));
  return extents;
}

Factors Form::flat() const {
  Factors all;
  for (const Factors& axis : axes) all.insert(all.end(), axis.begin(), axis.end());
  return merged(all);
}

bool Form::moves(size_t axis, int value_axis) const {
  return std::ranges::find(axes[axis], value_axis, &Factor::axis) != axes[axis].end();
}

int Form::axis_along(int value_axis) const {
  for (size_t axis = 0; axis < rank(); ++axis) {
    if (moves(axis, value_axis)) return static_cast<int>(axis);
  }
  return -1;
}

int Form::axis_that_is(int value_axis, const Shape& shape) const {
  const int axis = axis_along(value_axis);
  return axis >= 0 && axes[axis] == Factors{{value_axis, extents_of(shape)[value_axis]}} ? axis
                                                                                         : -1;
}

int64_t Form::images() const {
  const int axis = axis_along(kImages);
  return axis < 0 ? 1 : std::ranges::find(axes[axis], kImages, &Factor::axis)->extent;
}

bool Form::is_in_order(const Shape& shape) const {
  return flat() == channels_first(images(), shape).flat();
}

std::optional<Form> Form::reshaped(const Dims& dims) const {
  Factors left = flat();
  auto next = left.begin();
  Form form;
  for (int64_t needed : dims) {
    Factors& axis = form.axes.emplace_back();
    while (needed != 1) {
      if (next == left.end() || needed < 1) return std::nullopt;
      if (needed % next->extent == 0) {
        needed /= next->extent;
        axis.push_back(*next++);
      } else if (next->extent % needed == 0 && next->axis != kImages) {
        next->extent /= needed;
        axis.push_back({next->axis, std::exchange(needed, 1),
                        next->axis == kRepeats ? 1 : next->stride * next->extent});
      } else {
        return std::nullopt;
      }
    }
  }
  return next == left.end() ? std::optional(form) : std::nullopt;
}

Form Form::transposed(const Dims& order) const {
  Form form;
  for (const int64_t axis : order) form.axes.push_back(axes[axis]);
  return form;
}

Form Form::with_axis(size_t axis, int value_axis, int64_t extent) const {
  Form form = *this;
  form.axes[axis] = merged({{value_axis, extent}});
  return form;
}

}  // namespace prune
