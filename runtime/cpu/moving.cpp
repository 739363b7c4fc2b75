// Quick loops for the bodies that rearrange, repeat or interpolate pixels, a row at a time.

#include <algorithm>
#include <utility>
#include <vector>

#include "runtime/cpu/loops.h"
#include "runtime/sequences.h"

namespace prune::cpu {
namespace {

float* row_of(const View& view, int plane, int y) {
  return view.plane(plane) + int64_t{y} * view.shape.w * view.lanes;
}

struct Taps {
  std::vector<int> begins{0};
  std::vector<int> indices;
  std::vector<float> weights;

  Taps(const View& table, int outputs) {
    for (int output = 0; output < outputs; ++output) {
      body::Resample::for_each_tap(table, output, [&](int index, float weight) {
        indices.push_back(index);
        weights.push_back(weight);
      });
      begins.push_back(static_cast<int>(indices.size()));
    }
  }
};

/// Each row that is needed is resampled along its length once, and the results are then blended.
template <int Lanes>
void resample_planes(const View& output, const View& input, const Taps& rows, const Taps& columns) {
  const int width = output.shape.w * Lanes;
#pragma omp parallel if (output.size() > kParallelElements)
  {
    std::vector<float> lines(int64_t{input.shape.h} * width);
    std::vector<int> plane_of_line(input.shape.h, -1);
    const auto line_of = [&](int plane, int y) {
      float* line = &lines[int64_t{y} * width];
      if (std::exchange(plane_of_line[y], plane) == plane) return line;
      const float* source = row_of(input, plane, y);
      for (int x = 0; x < output.shape.w; ++x) {
        float sum[Lanes] = {};
        for (int tap = columns.begins[x]; tap < columns.begins[x + 1]; ++tap) {
#pragma omp simd
          for (int lane = 0; lane < Lanes; ++lane)
            sum[lane] += columns.weights[tap] * source[columns.indices[tap] * Lanes + lane];
        }
        std::copy_n(sum, Lanes, line + x * Lanes);
      }
      return line;
    };
#pragma omp for collapse(2)
    for (int plane = 0; plane < output.planes(); ++plane) {
      for (int y = 0; y < output.shape.h; ++y) {
        float* target = row_of(output, plane, y);
        std::fill_n(target, width, 0.0F);
        for (int tap = rows.begins[y]; tap < rows.begins[y + 1]; ++tap) {
          const float* line = line_of(plane, rows.indices[tap]);
          const float weight = rows.weights[tap];
#pragma omp simd
          for (int i = 0; i < width; ++i) target[i] += weight * line[i];
        }
      }
    }
  }
}

/// Each output channel copies one input channel, or none.
void pick_channels(const View& output, const View& input, const Taps& channels) {
  const int64_t area = output.shape.area();
#pragma omp parallel for if (output.size() > kParallelElements)
  for (int plane = 0; plane < output.planes(); ++plane) {
    for (int lane = 0; lane < output.lanes; ++lane) {
      const int c = plane % output.blocks() * output.lanes + lane;
      float* target = output.plane(plane) + lane;
      if (c >= output.shape.c || channels.begins[c] == channels.begins[c + 1]) {
        for (int64_t i = 0; i < area; ++i) target[i * output.lanes] = 0;
        continue;
      }
      const float* source =
          input.channel(plane / output.blocks(), channels.indices[channels.begins[c]]);
      for (int64_t i = 0; i < area; ++i) target[i * output.lanes] = source[i * input.lanes];
    }
  }
}

bool only_copies(const Taps& taps) {
  const auto several = [](int begin, int end) { return end - begin > 1; };
  return std::ranges::adjacent_find(taps.begins, several) == taps.begins.end() &&
         std::ranges::count(taps.weights, 1.0F) == std::ssize(taps.weights);
}

bool is_identity(const Taps& taps, int inputs) {
  return only_copies(taps) && std::ssize(taps.begins) == inputs + 1 &&
         taps.indices == first_indices(inputs);
}

}  // namespace

bool run_quickly(const body::Resample& resample, const Views& views) {
  const View& output = views[0];
  const View& input = views[1];
  const Taps rows(views[3], output.shape.h);
  const Taps columns(views[4], output.shape.w);
  if (!resample.keeps_channels) {
    const Taps channels(views[2], output.shape.c);
    if (!only_copies(channels) || !is_identity(rows, input.shape.h) ||
        !is_identity(columns, input.shape.w))
      return false;
    pick_channels(output, input, channels);
    return true;
  }
  return output.lanes == input.lanes && with_lanes(output.lanes, [&]<int Lanes>() {
           resample_planes<Lanes>(output, input, rows, columns);
         });
}

bool run_quickly(const body::Gather& gather, const Views& views) {
  const View& output = views[0];
  if (views[5].shape.c > 1) return false;
#pragma omp parallel for collapse(2) if (output.size() > kParallelElements)
  for (int plane = 0; plane < output.planes(); ++plane) {
    for (int y = 0; y < output.shape.h; ++y) {
      const float* source = views[1].channel(plane / output.shape.c, 0) +
                            gather.entry(views[2], plane % output.shape.c) +
                            gather.entry(views[3], y);
      float* target = row_of(output, plane, y);
      const View columns = views[4];
      for (int x = 0; x < columns.shape.c; ++x) target[x] = source[gather.entry(columns, x)];
    }
  }
  return true;
}

bool run_quickly(const body::CopyPixels& copy, const Views& views) {
  const View& places = views[0];
#pragma omp parallel for if (places.size() > kParallelElements)
  for (int plane = 0; plane < places.planes(); ++plane) {
    for (int y = 0; y < places.shape.h; ++y) {
      std::copy_n(row_of(views[2], plane, copy.from_y + y) + copy.from_x * places.lanes,
                  places.shape.w * places.lanes,
                  row_of(views[1], plane, copy.to_y + y) + copy.to_x * places.lanes);
    }
  }
  return true;
}

bool run_quickly(const body::Spread& /*spread*/, const Views& views) {
  const View& output = views[0];
  const View& input = views[1];
  const int pixel_step = input.shape.w == 1 ? 0 : input.lanes;
  const bool by_channel = input.shape.c > 1;
  if (output.lanes != input.lanes) return false;
  return with_lanes(output.lanes, [&]<int Lanes>() {
#pragma omp parallel for collapse(2) if (output.size() > kParallelElements)
    for (int plane = 0; plane < output.planes(); ++plane) {
      for (int y = 0; y < output.shape.h; ++y) {
        const float* source =
            row_of(input, by_channel ? plane : plane / output.blocks(), input.shape.h == 1 ? 0 : y);
        float* target = row_of(output, plane, y);
        for (int x = 0; x < output.shape.w; ++x, source += pixel_step, target += Lanes) {
          for (int lane = 0; lane < Lanes; ++lane) target[lane] = source[by_channel ? lane : 0];
        }
      }
    }
  });
}

}  // namespace prune::cpu
