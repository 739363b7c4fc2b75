// Quick loops for the bodies that move values, or add them up as they move them.

#include <algorithm>

#include "runtime/cpu/loops.h"
#include "runtime/cpu/tap_range.h"

namespace prune::cpu {
namespace {

/// Calls visit(line of columns, line of the image, range of x) for each line of one channel and tap
/// that lies in the image. The image's line is offset so that x · stride indexes it.
template <class Visit>
void for_each_line(const Window& window, const View& columns, const View& image, int row,
                   Visit visit) {
  const int tap_x = row % window.x.size;
  const int tap_y = row / window.x.size % window.y.size;
  const TapRange ys = tap_range(window.y, tap_y, image.shape.h, columns.shape.h);
  const TapRange xs = tap_range(window.x, tap_x, image.shape.w, columns.shape.w);
  for (int y = ys.begin; y < ys.end; ++y) {
    visit(columns.plane(row) + y * columns.shape.w,
          image.plane(row / window.taps()) + window.y.source(y, tap_y) * image.shape.w +
              window.x.source(0, tap_x),
          xs);
  }
}

}  // namespace

bool run_quickly(const body::CopyChannels& copy, const Views& views) {
  constexpr int64_t kPixels = 128;  // A run whose strided side stays in the first-level cache.
  const View& to = views[1];
  const View& from = views[2];
  const int count = views[0].shape.c;
  const int lanes = std::max(from.lanes, to.lanes);
  const bool whole_blocks = from.lanes == to.lanes && copy.to % lanes == 0 &&
                            copy.from % lanes == 0 && count % lanes == 0;
  const int64_t area = to.shape.area();
#pragma omp parallel for collapse(2) if (views[0].size() > kParallelElements)
  for (int image = 0; image < to.batch; ++image) {
    for (int first = 0; first < count; first += lanes) {
      if (whole_blocks) {
        std::copy_n(from.channel(image, copy.from + first), to.plane_size(),
                    to.channel(image, copy.to + first));
        continue;
      }
      for (int64_t begin = 0; begin < area; begin += kPixels) {
        const int64_t end = std::min(begin + kPixels, area);
        for (int c = first; c < std::min(first + lanes, count); ++c) {
          float* target = to.channel(image, copy.to + c);
          if (copy.from + c < from.shape.c) {
            const float* source = from.channel(image, copy.from + c);
            for (int64_t i = begin; i < end; ++i) target[i * to.lanes] = source[i * from.lanes];
          } else {
            for (int64_t i = begin; i < end; ++i) target[i * to.lanes] = 0;
          }
        }
      }
    }
  }
  return true;
}

bool run_quickly(const body::Unfold& unfold, const Views& views) {
  const View& columns = views[0];
  if (columns.lanes != 1 || views[1].lanes != 1) return false;
  const int stride = unfold.window.x.stride;
#pragma omp parallel for if (columns.size() > kParallelElements)
  for (int row = 0; row < columns.planes(); ++row) {
    float* written = columns.plane(row);
    for_each_line(unfold.window, columns, views[1], row,
                  [&](float* line, const float* source, TapRange xs) {
                    std::fill(written, line + xs.begin, 0.0F);
                    for (int x = xs.begin; x < xs.end; ++x) line[x] = source[x * stride];
                    written = line + xs.end;
                  });
    std::fill(written, columns.plane(row + 1), 0.0F);
  }
  return true;
}

bool run_quickly(const body::Fold& fold, const Views& views) {
  const View& image = views[0];
  if (image.lanes != 1 || views[1].lanes != 1) return false;
  const int stride = fold.window.x.stride;
  const int taps = fold.window.taps();
#pragma omp parallel for if (views[1].size() > kParallelElements)
  for (int plane = 0; plane < image.planes(); ++plane) {
    std::fill_n(image.plane(plane), image.plane_size(), 0.0F);
    for (int row = plane * taps; row < (plane + 1) * taps; ++row) {
      for_each_line(fold.window, views[1], image, row,
                    [&](const float* line, float* target, TapRange xs) {
                      for (int x = xs.begin; x < xs.end; ++x) target[x * stride] += line[x];
                    });
    }
  }
  return true;
}

bool run_quickly(const body::AddToTotals& add, const Views& views) {
  const View& matrix = views[2];
  auto* totals = reinterpret_cast<double*>(views[1].data);
#pragma omp parallel for schedule(static, 8) if (matrix.size() > kParallelElements)
  for (int64_t y = 0; y < matrix.shape.h; ++y) {
    for (int64_t i = y * matrix.shape.w + (add.upper_triangle ? y : 0);
         i < (y + 1) * matrix.shape.w; ++i)
      totals[i] += matrix.data[i];
  }
  return true;
}

bool run_quickly(const body::Patch& patch, const Views& views) {
  const View& rows = views[0];
  const View& source = views[1];
  const Window& window = patch.window;
  const int taps = window.taps();
#pragma omp parallel for if (rows.size() > kParallelElements)
  for (int row = 0; row < rows.batch; ++row) {
    const float* position = views[2].data + 3 * row;
    for (int tap = 0; tap < taps; ++tap) {
      const int y = window.y.source(static_cast<int>(position[1]), tap / window.x.size);
      const int x = window.x.source(static_cast<int>(position[2]), tap % window.x.size);
      float* target = rows.channel(row, 0) + tap;
      if (!source.has(y, x)) {
        for (int c = 0; c < source.shape.c; ++c) target[c * taps] = 0;
        continue;
      }
      const float* pixel = &source[{static_cast<int>(position[0]), 0, y, x}];
      for (int first = 0; first < source.shape.c;
           first += source.lanes, pixel += source.plane_size()) {
        const int lanes = std::min(source.lanes, source.shape.c - first);
        for (int lane = 0; lane < lanes; ++lane) target[(first + lane) * taps] = pixel[lane];
      }
    }
  }
  return true;
}

}  // namespace prune::cpu
