// Quick loops for pooling, a vector of channels at a time.

#include <algorithm>

#include "runtime/cpu/loops.h"

namespace prune::cpu {
namespace {

/// Calls visit(offset) for each pixel of a plane under one window.
template <int Lanes, class Visit>
void for_each_under(PoolingExtent ys, PoolingExtent xs, int width, Visit visit) {
  for (int y = ys.begin; y < ys.end; ++y) {
    for (int x = xs.begin; x < xs.end; ++x) visit((int64_t{y} * width + x) * Lanes);
  }
}

template <int Lanes, bool Max>
void pool_forward(const body::Pool& pool, const View& output, const View& input) {
#pragma omp parallel for collapse(2) if (input.size() > kParallelElements)
  for (int plane = 0; plane < output.planes(); ++plane) {
    for (int y = 0; y < output.shape.h; ++y) {
      const PoolingExtent ys = pool.rows(y, input);
      const float* source = input.plane(plane);
      float* result = output.plane(plane) + y * output.shape.w * Lanes;
      for (int x = 0; x < output.shape.w; ++x, result += Lanes) {
        const PoolingExtent xs = pool.columns(x, input);
        float total[Lanes];
        std::fill_n(total, Lanes, Max ? -FLT_MAX : 0);
        for_each_under<Lanes>(ys, xs, input.shape.w, [&](int64_t pixel) {
#pragma omp simd
          for (int lane = 0; lane < Lanes; ++lane)
            total[lane] = Max ? body::larger(total[lane], source[pixel + lane])
                              : total[lane] + source[pixel + lane];
        });
        const float factor = Max ? 1 : 1.0F / static_cast<float>(ys.divisor * xs.divisor);
        for (int lane = 0; lane < Lanes; ++lane) result[lane] = total[lane] * factor;
      }
    }
  }
}

template <int Lanes, bool Max>
void pool_backward(const body::Pool& pool, const Views& views) {
  const View& input = views[2];
  const View& output = views[3];
#pragma omp parallel for if (input.size() > kParallelElements)
  for (int plane = 0; plane < input.planes(); ++plane) {
    float* dx = views[0].plane(plane);
    const float* dy = views[1].plane(plane);
    const float* source = input.plane(plane);
    const float* result = output.plane(plane);
    std::fill_n(dx, input.plane_size(), 0.0F);
    for (int y = 0; y < output.shape.h; ++y) {
      const PoolingExtent ys = pool.rows(y, input);
      for (int x = 0; x < output.shape.w; ++x, dy += Lanes, result += Lanes) {
        const PoolingExtent xs = pool.columns(x, input);
        const float factor = Max ? 1 : 1.0F / static_cast<float>(ys.divisor * xs.divisor);
        float left[Lanes];
        for (int lane = 0; lane < Lanes; ++lane) left[lane] = dy[lane] * factor;
        for_each_under<Lanes>(ys, xs, input.shape.w, [&](int64_t pixel) {
#pragma omp simd
          for (int lane = 0; lane < Lanes; ++lane) {
            const float taken =
                left[lane] * (!Max || source[pixel + lane] == result[lane] ? 1.0F : 0.0F);
            dx[pixel + lane] += taken;
            if (Max) left[lane] -= taken;
          }
        });
      }
    }
  }
}

/// Calls run<Lanes, Max>() if there is such a loop.
template <class Run>
bool with_constants(int lanes, bool max, Run run) {
  return with_lanes(lanes, [&]<int Lanes>() {
    max ? run.template operator()<Lanes, true>() : run.template operator()<Lanes, false>();
  });
}

}  // namespace

bool run_quickly(const body::Pool& pool, const Views& views) {
  return with_constants(views[0].lanes, pool.max, [&]<int Lanes, bool Max>() {
    pool_forward<Lanes, Max>(pool, views[0], views[1]);
  });
}

bool run_quickly(const body::PoolBackward& backward, const Views& views) {
  return with_constants(views[0].lanes, backward.pool.max, [&]<int Lanes, bool Max>() {
    pool_backward<Lanes, Max>(backward.pool, views);
  });
}

}  // namespace prune::cpu
