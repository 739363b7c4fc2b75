#include "runtime/graph/resampling.h"

#include <algorithm>
#include <cmath>

#include "runtime/error.h"

namespace prune {
namespace {

std::vector<Tap> padded_taps(Pad::Mode mode, int index, int inputs) {
  if (index >= 0 && index < inputs) return {{index, 1}};
  if (mode == Pad::Mode::zero) return {};
  if (mode == Pad::Mode::edge || inputs == 1) return {{std::clamp(index, 0, inputs - 1), 1}};
  const int period = 2 * (inputs - 1);
  const int phase = std::abs(index) % period;
  return {{std::min(phase, period - phase), 1}};
}

std::vector<Tap> resized_taps(const Resize& op, int axis, int position, int inputs, int outputs) {
  const auto at = static_cast<float>(position);
  const float scale =
      op.size[axis] > 0 ? static_cast<float>(outputs) / static_cast<float>(inputs) : op.scale[axis];
  float source = (at + 0.5F) / scale - 0.5F;
  if (op.grid == Resize::Grid::starts) source = at / scale;
  if (op.grid == Resize::Grid::corners)
    source = at * static_cast<float>(inputs - 1) / static_cast<float>(std::max(outputs - 1, 1));
  source = std::clamp(source, 0.0F, static_cast<float>(inputs - 1));
  const int below = static_cast<int>(source);
  const float share = source - static_cast<float>(below);
  if (share == 0) return {{below, 1}};
  using enum Resize::Mode;
  if (op.mode == linear) return {{below, 1 - share}, {below + 1, share}};
  const bool up = op.mode == ceil || (op.mode == nearest_down && share > 0.5F) ||
                  (op.mode == nearest_up && share >= 0.5F);
  return {{up ? below + 1 : below, 1}};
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

AxisMap axis_map(const Operator& op, int axis, int inputs, int outputs) {
  AxisMap map(outputs);
  for (int i = 0; i < outputs; ++i) {
    map[i] = {{i, 1}};
    if (const auto* pad = std::get_if<Pad>(&op)) {
      map[i] = padded_taps(pad->mode, i - pad->before[axis], inputs);
    } else if (const auto* slice = std::get_if<Slice>(&op)) {
      const Slice::Range range = resolved(slice->axes[axis], inputs);
      map[i][0].index = range.begin + i * range.step;
    } else if (const auto* crop = std::get_if<Crop>(&op)) {
      map[i][0].index += crop->offsets[axis];
    } else if (axis > 0) {
      map[i] = resized_taps(std::get<Resize>(op), axis - 1, i, inputs, outputs);
    }
  }
  return map;
}

AxisMap transposed(const AxisMap& map, int inputs) {
  AxisMap result(inputs);
  for (int output = 0; output < std::ssize(map); ++output) {
    for (const Tap& tap : map[output]) result[tap.index].push_back({output, tap.weight});
  }
  return result;
}

}  // namespace prune
