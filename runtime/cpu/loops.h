#pragma once

#include <span>
#include <vector>

#include "runtime/cpu/view.h"

namespace prune::cpu {

/// Calls body(index) for every element, threaded and vectorised.
template <class Body>
void for_each_element(int64_t size, Body body) {
#pragma omp parallel for simd firstprivate(body) if (parallel : size > kParallelElements)
  for (int64_t i = 0; i < size; ++i) body(i);
}

/// Calls body(index, channel) for every element of `view`, its padding lanes included.
template <class Body>
void for_each_with_channel(const View& view, Body body) {
  const int lanes = view.lanes;
#pragma omp parallel for firstprivate(body) if (view.size() > kParallelElements)
  for (int plane = 0; plane < view.planes(); ++plane) {
    const int first = plane % view.blocks() * lanes;
    const int64_t begin = plane * view.plane_size();
    const int64_t end = begin + view.plane_size();
    if (lanes == 1) {
#pragma omp simd
      for (int64_t i = begin; i < end; ++i) body(i, first);
      continue;
    }
    for (int64_t pixel = begin; pixel < end; pixel += lanes) {
#pragma omp simd
      for (int lane = 0; lane < lanes; ++lane) body(pixel + lane, first + lane);
    }
  }
}

/// A value for each lane, zero in the padding, from one for each channel or one for all.
inline std::vector<float> per_lane(std::span<const float> values, int channels, int lanes) {
  std::vector<float> padded(static_cast<size_t>((channels + lanes - 1) / lanes) * lanes);
  for (int c = 0; c < channels; ++c) padded[c] = values[values.size() == 1 ? 0 : c];
  return padded;
}

}  // namespace prune::cpu
