#include "runtime/graph/resampling.h"

#include <algorithm>
#include <cmath>

#include "runtime/error.h"

namespace prune {
namespace {

/// Where an output lies among the inputs.
float source_of(Resize::Grid grid, int position, float scale, int inputs, int outputs) {
  const auto at = static_cast<float>(position);
  const auto length = static_cast<float>(inputs);
  switch (grid) {
    case Resize::Grid::starts: return at / scale;
    case Resize::Grid::corners:
      return at * (length - 1) / static_cast<float>(std::max(outputs - 1, 1));
    case Resize::Grid::shifted: return (at + 0.5F) / scale;
    case Resize::Grid::middles:
      return (length - static_cast<float>(outputs) / scale) / 2 + (at + 0.5F) / scale - 0.5F;
    default: return (at + 0.5F) / scale - 0.5F;
  }
}

int nearest(Resize::Mode mode, float source) {
  const int below = static_cast<int>(source);
  const float share = source - static_cast<float>(below);
  using enum Resize::Mode;
  const bool up = (mode == ceil && share > 0) || (mode == nearest_down && share > 0.5F) ||
                  (mode == nearest_up && share >= 0.5F);
  return up ? below + 1 : below;
}

/// A triangle, or Keys's cubic.
float filter_at(const Resize& op, float d) {
  const float a = op.cubic_coefficient;
  if (op.mode == Resize::Mode::linear) return std::max(1 - d, 0.0F);
  if (d <= 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
  return d < 2 ? ((a * d - 5 * a) * d + 8 * a) * d - 4 * a : 0;
}

std::vector<Tap> filtered(const Resize& op, float source, float scale, int inputs) {
  const float sharpness = op.antialias ? std::min(scale, 1.0F) : 1;
  const float reach = (op.mode == Resize::Mode::linear ? 1.0F : 2.0F) / sharpness;
  std::vector<Tap> taps;
  float total = 0;
  for (int i = static_cast<int>(std::floor(source - reach)) + 1;
       static_cast<float>(i) < source + reach; ++i) {
    const float weight = filter_at(op, std::abs(static_cast<float>(i) - source) * sharpness);
    const int index = std::clamp(i, 0, inputs - 1);
    if (weight == 0 || (op.excludes_outside && index != i)) continue;
    if (taps.empty() || taps.back().index != index) taps.push_back({index, 0});
    taps.back().weight += weight;
    total += weight;
  }
  for (Tap& tap : taps) tap.weight /= total;
  return taps;
}

}  // namespace

Slice::Range resolved(Slice::Range range, int extent) {
  if (range.parts > 1) {
    if (extent % range.parts != 0)
      refuse("{} does not divide into {} equal parts", extent, range.parts);
    return {range.begin * (extent / range.parts), (range.begin + 1) * (extent / range.parts)};
  }
  for (int* index : {&range.begin, &range.end})
    *index = std::clamp(*index < 0 ? *index + extent : *index, 0, extent);
  if (range.step < 1 || range.begin >= range.end) refuse("its slice of {} values is empty", extent);
  range.step = std::min(range.step, range.end - range.begin);
  return range;
}

AxisMap resizing_map(const Resize& op, int axis, int inputs, int outputs) {
  const float scale = op.size[axis - 1] > 0
                          ? static_cast<float>(outputs) / static_cast<float>(inputs)
                          : op.scale[axis - 1];
  AxisMap map(outputs);
  for (int i = 0; i < outputs; ++i) {
    const float source = source_of(op.grid, i, scale, inputs, outputs);
    if (op.mode == Resize::Mode::linear || op.mode == Resize::Mode::cubic) {
      map[i] = filtered(op, source, scale, inputs);
    } else {
      map[i] = {{nearest(op.mode, std::clamp(source, 0.0F, static_cast<float>(inputs - 1))), 1}};
    }
  }
  return map;
}

void resample(std::span<const float> image, const Shape& shape, const AxisMap& rows,
              const AxisMap& columns, std::span<float> values) {
  float* target = values.data();
  std::vector<float> line(shape.w);
  for (int64_t c = 0; c < shape.c; ++c) {
    for (const std::vector<Tap>& row : rows) {
      std::ranges::fill(line, 0.0F);
      for (const auto& [y, weight] : row) {
        for (int x = 0; x < shape.w; ++x)
          line[x] += weight * image[(c * shape.h + y) * shape.w + x];
      }
      for (const std::vector<Tap>& column : columns) {
        float sum = 0;
        for (const auto& [x, weight] : column) sum += weight * line[x];
        *target++ = sum;
      }
    }
  }
}

AxisMap transposed(const AxisMap& map, int inputs) {
  AxisMap result(inputs);
  for (int output = 0; output < std::ssize(map); ++output) {
    for (const Tap& tap : map[output]) result[tap.index].push_back({output, tap.weight});
  }
  return result;
}

}  // namespace prune
