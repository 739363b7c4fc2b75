#include "runtime/cpu/im2col.h"

#include <algorithm>

#include "runtime/cpu/view.h"

namespace prune::cpu {
namespace {

struct Range {
  int begin;
  int end;
};

/// The output positions at which `tap` falls inside the input.
Range inside(const WindowAxis& axis, int tap, int input, int output) {
  const auto first_reaching = [&](int coordinate) {
    return std::clamp((coordinate - axis.source(0, tap) + axis.stride - 1) / axis.stride, 0,
                      output);
  };
  return {first_reaching(0), first_reaching(input)};
}

}  // namespace

void im2col(const float* image, const Shape& input, const Window& window, const Shape& output,
            float* columns) {
  const int rows = input.c * window.taps();
#pragma omp parallel for if (rows * output.area() > kParallelElements)
  for (int row = 0; row < rows; ++row) {
    const int tap_x = row % window.x.size;
    const int tap_y = row / window.x.size % window.y.size;
    const float* channel = image + row / window.taps() * input.area();
    const Range ys = inside(window.y, tap_y, input.h, output.h);
    const Range xs = inside(window.x, tap_x, input.w, output.w);
    const int offset = window.x.source(0, tap_x);
    const int stride = window.x.stride;
    float* target = columns + row * output.area();
    std::fill(target, target + ys.begin * output.w, 0.0F);
    for (int y = ys.begin; y < ys.end; ++y) {
      const float* source = channel + window.y.source(y, tap_y) * input.w;
      float* line = target + y * output.w;
      std::fill(line, line + xs.begin, 0.0F);
      for (int x = xs.begin; x < xs.end; ++x) line[x] = source[x * stride + offset];
      std::fill(line + xs.end, line + output.w, 0.0F);
    }
    std::fill(target + ys.end * output.w, target + output.area(), 0.0F);
  }
}

}  // namespace prune::cpu
