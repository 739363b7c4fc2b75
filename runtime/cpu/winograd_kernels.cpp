#include "runtime/cpu/winograd_kernels.h"

#include <algorithm>

// Tiles are arrays of vectors, which need a size that is known when compiling.
#define HWY_DISABLED_TARGETS \
  (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV | HWY_SSSE3 | HWY_SSE4)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/winograd_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace prune::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::CappedTag<float, 16>;
using Vector = hn::Vec<Tag>;
constexpr int kLanes = static_cast<int>(hn::MaxLanes(Tag()));
/// As many sums as the registers hold beside two weights and an input.
constexpr int kGroup = kLanes == 16 ? 12 : 6;

HWY_INLINE Vector all(float value) { return hn::Set(Tag(), value); }
HWY_INLINE Vector load(const float* from) { return hn::LoadU(Tag(), from); }
HWY_INLINE void store(Vector value, float* to) { hn::StoreU(value, Tag(), to); }
/// factor · a + b
HWY_INLINE Vector scaled_sum(float factor, Vector a, Vector b) {
  return hn::MulAdd(all(factor), a, b);
}

/// F(Outputs, 3) along one axis. Each transform works in place, on elements `step` apart.
template <int Outputs>
struct Axis {
  static HWY_INLINE void input(Vector* /*d*/, int /*step*/) {}
  static HWY_INLINE void weight(Vector* /*g*/, int /*step*/) {}
  static HWY_INLINE void output(Vector* /*m*/, int /*step*/) {}
};

/// At the points 0, 1, -1 and infinity.
template <>
struct Axis<2> {
  static HWY_INLINE void input(Vector* d, int step) {
    const Vector d1 = d[step];
    const Vector d2 = d[2 * step];
    d[0] = d[0] - d2;
    d[step] = d2 + d1;
    d[2 * step] = d2 - d1;
    d[3 * step] = d[3 * step] - d1;
  }

  static HWY_INLINE void weight(Vector* g, int step) {
    const Vector even = all(0.5F) * (g[0] + g[2 * step]);
    g[3 * step] = g[2 * step];
    g[2 * step] = scaled_sum(-0.5F, g[step], even);
    g[step] = scaled_sum(0.5F, g[step], even);
  }

  static HWY_INLINE void output(Vector* m, int step) {
    m[0] = m[0] + m[step] + m[2 * step];
    m[step] = m[step] - m[2 * step] + m[3 * step];
  }
};

/// At the points 0, ±a, ±b and infinity. These round several times better than ±1 and ±2.
template <>
struct Axis<4> {
  static constexpr float kA = 0.625F;
  static constexpr float kB = 1.5F;
  static constexpr float kAA = kA * kA;
  static constexpr float kBB = kB * kB;

  static HWY_INLINE void input(Vector* d, int step) {
    const Vector even_a = scaled_sum(-kBB, d[2 * step], d[4 * step]);
    const Vector even_b = scaled_sum(-kAA, d[2 * step], d[4 * step]);
    const Vector odd_a = scaled_sum(-kBB, d[step], d[3 * step]);
    const Vector odd_b = scaled_sum(-kAA, d[step], d[3 * step]);
    d[0] = scaled_sum(kAA * kBB, d[0], scaled_sum(-kAA, d[2 * step], even_a));
    d[5 * step] = scaled_sum(-kAA, odd_a, scaled_sum(-kBB, d[3 * step], d[5 * step]));
    d[step] = scaled_sum(kA, odd_a, even_a);
    d[2 * step] = hn::NegMulAdd(all(kA), odd_a, even_a);
    d[3 * step] = scaled_sum(kB, odd_b, even_b);
    d[4 * step] = hn::NegMulAdd(all(kB), odd_b, even_b);
  }

  static HWY_INLINE void weight(Vector* g, int step) {
    const Vector g1 = g[step];
    const Vector even_a = scaled_sum(kAA, g[2 * step], g[0]);
    const Vector even_b = scaled_sum(kBB, g[2 * step], g[0]);
    const Vector share_a = all(1 / (2 * kAA * (kAA - kBB)));
    const Vector share_b = all(1 / (2 * kBB * (kBB - kAA)));
    g[5 * step] = g[2 * step];
    g[0] = g[0] * all(1 / (kAA * kBB));
    g[step] = scaled_sum(kA, g1, even_a) * share_a;
    g[2 * step] = scaled_sum(-kA, g1, even_a) * share_a;
    g[3 * step] = scaled_sum(kB, g1, even_b) * share_b;
    g[4 * step] = scaled_sum(-kB, g1, even_b) * share_b;
  }

  static HWY_INLINE void output(Vector* m, int step) {
    const Vector even_a = m[step] + m[2 * step];
    const Vector even_b = m[3 * step] + m[4 * step];
    const Vector odd_a = m[step] - m[2 * step];
    const Vector odd_b = m[3 * step] - m[4 * step];
    m[0] = m[0] + even_a + even_b;
    m[step] = scaled_sum(kA, odd_a, all(kB) * odd_b);
    m[2 * step] = scaled_sum(kAA, even_a, all(kBB) * even_b);
    m[3 * step] = scaled_sum(kAA * kA, odd_a, scaled_sum(kBB * kB, odd_b, m[5 * step]));
  }
};

/// One group of tiles by one panel, at one point. Meanwhile it fetches what lies at `ahead`.
template <int Rows, int Vectors>
HWY_NOINLINE void multiply_group(const float* inputs, const float* weights, int input_vectors,
                                 float* products, const char* ahead, int ahead_step) {
  Vector sums[Rows * Vectors];
#pragma GCC unroll 24
  for (int i = 0; i < Rows * Vectors; ++i) sums[i] = all(0);
  for (int vector = 0; vector < input_vectors; ++vector, inputs += kGroup * kLanes) {
#pragma GCC unroll 4
    for (int lane = 0; lane < kLanes; ++lane, weights += Vectors * kLanes, ahead += ahead_step) {
      __builtin_prefetch(ahead, 0, 2);
      const Vector first = load(weights);
      const Vector last = load(weights + (Vectors - 1) * kLanes);
#pragma GCC unroll 12
      for (int row = 0; row < Rows; ++row) {
        const Vector input = all(inputs[row * kLanes + lane]);
        sums[row] = hn::MulAdd(input, first, sums[row]);
        if constexpr (Vectors > 1) sums[Rows + row] = hn::MulAdd(input, last, sums[Rows + row]);
      }
    }
  }
#pragma GCC unroll 24
  for (int i = 0; i < Rows * Vectors; ++i)
    store(sums[i], products + (i % Rows * kPanelVectors + i / Rows) * kLanes);
}

template <int Vectors, int Rows = kGroup>
auto group_multiplier(int rows) {
  if constexpr (Rows > 1) {
    if (rows < Rows) return group_multiplier<Vectors, Rows - 1>(rows);
  }
  return &multiply_group<Rows, Vectors>;
}

/// Walks over tiles in order, by the place of each one's first output.
template <int Height, int Width>
struct TileWalk {
  TileWalk(const WinogradJob& job, int tile)
      : image(tile / job.tiles_x / job.tiles_y),
        y(tile / job.tiles_x % job.tiles_y * Height),
        x(tile % job.tiles_x * Width) {}

  void advance(const Shape& output) {
    x += Width;
    if (x < output.w) return;
    x = 0;
    y += Height;
    if (y < output.h) return;
    y = 0;
    ++image;
  }

  int image;
  int y;
  int x;
};

template <int Height, int Width>
struct Tiling {
  static constexpr int kRows = WinogradTile::points_along(Height);
  static constexpr int kColumns = WinogradTile::points_along(Width);
  static constexpr int kPoints = kRows * kColumns;
  static constexpr int kTapsX = Width == 1 ? 1 : 3;
  static constexpr int kTaps = (Height == 1 ? 1 : 3) * kTapsX;

  static int vectors_in(const WinogradJob& job, int panel) {
    return std::min(kPanelVectors, job.output_vectors - panel * kPanelVectors);
  }
  static float* weights_of(const WinogradJob& job, int panel) {
    return job.weights +
           int64_t{panel} * kPoints * job.input_vectors * kLanes * kPanelVectors * kLanes;
  }

  static void transform_weights(const WinogradJob& job, const float* weight, bool backward,
                                int panel) {
    const int inputs = job.x.shape.c;
    const int outputs = job.y.shape.c;
    const int vectors = vectors_in(job, panel);
    const int64_t point_stride = int64_t{job.input_vectors} * kLanes * vectors * kLanes;
    for (int64_t input = 0; input < inputs; ++input) {
      for (int vector = 0; vector < vectors; ++vector) {
        float taps[kTaps][kLanes] = {};
        const int64_t first = (panel * kPanelVectors + vector) * kLanes;
        for (int lane = 0; lane < kLanes && first + lane < outputs; ++lane) {
          const float* filter = weight + kTaps * (backward ? input * outputs + first + lane
                                                           : (first + lane) * inputs + input);
          for (int tap = 0; tap < kTaps; ++tap)
            taps[backward ? kTaps - 1 - tap : tap][lane] = filter[tap];
        }
        Vector g[kPoints];
        for (int tap = 0; tap < kTaps; ++tap)
          g[tap / kTapsX * kColumns + tap % kTapsX] = load(taps[tap]);
        for (int j = 0; j < kTapsX; ++j) Axis<Height>::weight(g + j, kColumns);
        for (int i = 0; i < kRows; ++i) Axis<Width>::weight(g + i * kColumns, 1);
        float* target = weights_of(job, panel) + (input * vectors + vector) * kLanes;
        for (int point = 0; point < kPoints; ++point)
          store(g[point], target + point * point_stride);
      }
    }
  }

  template <bool Inside>
  static HWY_INLINE void transform_tile(const kernels::View& x, const float* plane, int top,
                                        int left, float* target, int64_t point_stride) {
    Vector d[kPoints];
    for (int i = 0; i < kRows; ++i) {
      Vector row[kColumns];
      const int64_t begin = int64_t{top + i} * x.shape.w + left;
#pragma GCC unroll 6
      for (int j = 0; j < kColumns; ++j)
        row[j] = Inside || x.has(top + i, left + j) ? load(plane + (begin + j) * x.lanes) : all(0);
      Axis<Width>::input(row, 1);
#pragma GCC unroll 6
      for (int j = 0; j < kColumns; ++j) d[i * kColumns + j] = row[j];
    }
    for (int j = 0; j < kColumns; ++j) {
      Vector column[kRows];
#pragma GCC unroll 6
      for (int i = 0; i < kRows; ++i) column[i] = d[i * kColumns + j];
      Axis<Height>::input(column, 1);
#pragma GCC unroll 6
      for (int i = 0; i < kRows; ++i) store(column[i], target + (i * kColumns + j) * point_stride);
    }
  }

  static void transform_inputs(const WinogradJob& job, const WinogradBlock& block, int vector) {
    const kernels::View x = job.x;
    const float* planes = x.channel(0, vector * kLanes);
    const int64_t image_size = x.image_size();
    TileWalk<Height, Width> at(job, block.first);
    for (int tile = 0; tile < block.count; ++tile, at.advance(job.y.shape)) {
      const float* plane = planes + at.image * image_size;
      const int top = at.y - job.pad_y;
      const int left = at.x - job.pad_x;
      float* target =
          block.inputs +
          ((tile / kGroup * job.input_vectors + vector) * kGroup + tile % kGroup) * kLanes;
      if (x.has(top, left) && x.has(top + kRows - 1, left + kColumns - 1)) {
        transform_tile<true>(x, plane, top, left, target, block.point_stride);
      } else {
        transform_tile<false>(x, plane, top, left, target, block.point_stride);
      }
    }
  }

  static void multiply(const WinogradJob& job, const WinogradBlock& block, int panel,
                       float* products, int64_t product_stride) {
    const int vectors = vectors_in(job, panel);
    const int groups = (block.count + kGroup - 1) / kGroup;
    const auto for_rows = vectors == 1 ? group_multiplier<1> : group_multiplier<kPanelVectors>;
    const auto whole = for_rows(kGroup);
    const auto last = for_rows(block.count - (groups - 1) * kGroup);
    const int depth = job.input_vectors * kLanes;
    // The groups share out the fetching of the next point's weights, so memory is never idle.
    const int ahead_step = (4 * vectors * kLanes + groups - 1) / groups;
    const float* weights = weights_of(job, panel);
    for (int point = 0; point < kPoints; ++point) {
      const float* next = weights + depth * vectors * kLanes;
      for (int group = 0; group < groups; ++group) {
        (group + 1 < groups ? whole : last)(
            block.inputs + point * block.point_stride + group * kGroup * depth, weights,
            job.input_vectors,
            products + point * product_stride + group * kGroup * kPanelVectors * kLanes,
            reinterpret_cast<const char*>(next) + group * depth * ahead_step, ahead_step);
      }
      weights = next;
    }
  }

  static void compute_outputs(const WinogradJob& job, const WinogradBlock& block, int panel,
                              float* products) {
    const int64_t product_stride = (block.count | 1) * kPanelVectors * kLanes;
    multiply(job, block, panel, products, product_stride);

    const kernels::View y = job.y;
    const int64_t image_size = y.image_size();
    const bool relu = job.relu;
    const bool adds = job.adds;
    for (int vector = 0; vector < vectors_in(job, panel); ++vector) {
      const int channel = (panel * kPanelVectors + vector) * kLanes;
      const Vector bias = load(job.bias + channel);
      float* planes = y.channel(0, channel);
      TileWalk<Height, Width> at(job, block.first);
      for (int tile = 0; tile < block.count; ++tile, at.advance(y.shape)) {
        const float* source = products + (tile * kPanelVectors + vector) * kLanes;
        Vector m[Height * kColumns];
        for (int j = 0; j < kColumns; ++j) {
          Vector column[kRows];
#pragma GCC unroll 6
          for (int i = 0; i < kRows; ++i)
            column[i] = load(source + (i * kColumns + j) * product_stride);
          Axis<Height>::output(column, 1);
#pragma GCC unroll 4
          for (int i = 0; i < Height; ++i) m[i * kColumns + j] = column[i];
        }
        const int columns = y.shape.w - at.x;
        for (int i = 0; i < std::min(Height, y.shape.h - at.y); ++i) {
          Vector row[kColumns];
#pragma GCC unroll 6
          for (int j = 0; j < kColumns; ++j) row[j] = m[i * kColumns + j];
          Axis<Width>::output(row, 1);
          float* target =
              planes + at.image * image_size + (int64_t{at.y + i} * y.shape.w + at.x) * y.lanes;
#pragma GCC unroll 4
          for (int j = 0; j < Width; ++j) {
            if (j >= columns) continue;
            Vector sum = row[j] + bias;
            if (adds) sum = sum + load(target + j * y.lanes);
            // In this order the maximum keeps a NaN, so that an overflow is still noticed.
            store(relu ? hn::Max(all(0), sum) : sum, target + j * y.lanes);
          }
        }
      }
    }
  }

  static WinogradKernels kernels() {
    return {kLanes, kGroup, transform_weights, transform_inputs, compute_outputs};
  }
};

WinogradKernels kernels_for(WinogradTile tile) {
  if (tile.height == 1) return Tiling<1, 4>::kernels();
  if (tile.width == 1) return Tiling<4, 1>::kernels();
  return tile.height == 2 ? Tiling<2, 2>::kernels() : Tiling<4, 4>::kernels();
}

}  // namespace
}  // namespace prune::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace prune::cpu {

HWY_EXPORT(kernels_for);

WinogradKernels winograd_kernels(WinogradTile tile) {
  return HWY_DYNAMIC_DISPATCH(kernels_for)(tile);
}

}  // namespace prune::cpu
#endif
