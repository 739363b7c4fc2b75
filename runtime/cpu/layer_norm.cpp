// A quick loop for standardising each pixel's channels, a few neighbouring pixels at a time.

#include <algorithm>

#include "runtime/cpu/loops.h"

namespace prune::cpu {
namespace {

/// The floats of a plane that are worked on together.
constexpr int kSpan = 128;

template <int Lanes>
class PixelRun {
 public:
  PixelRun(const View& x, int image, int64_t first)
      : x_(x),
        begin_(x.offset(image, 0) + first * Lanes),
        floats_(static_cast<int>(std::min<int64_t>(kSpan, (x.shape.area() - first) * Lanes))) {}

  /// Gives each float of the span the mean over its pixel's channels of term(value, float).
  template <class Term>
  void average(float (&means)[kSpan], Term term) const {
    float sums[kSpan] = {};
    for (int block = 0; block < x_.blocks(); ++block) {
      const float* values = x_.data + begin_ + block * x_.plane_size();
      const int lanes = x_.shape.c - block * Lanes;
      if (lanes >= Lanes) {
#pragma omp simd
        for (int i = 0; i < floats_; ++i) sums[i] += term(values[i], i);
      } else {
        for (int i = 0; i < floats_; ++i) sums[i] += i % Lanes < lanes ? term(values[i], i) : 0;
      }
    }
    for (int i = 0; i < floats_; i += Lanes) {
      float sum = 0;
      for (int lane = 0; lane < Lanes; ++lane) sum += sums[i + lane];
      std::fill_n(means + i, Lanes, sum / static_cast<float>(x_.shape.c));
    }
  }

  void standardise(const body::Standardise& op, float* output) const {
    float means[kSpan] = {};
    float factors[kSpan] = {};
    if (op.centres) average(means, [](float value, int) { return value; });
    average(factors, [&](float value, int i) { return (value - means[i]) * (value - means[i]); });
    for (int i = 0; i < floats_; ++i) factors[i] = 1 / std::sqrt(factors[i] + op.epsilon);
    for (int block = 0; block < x_.blocks(); ++block) {
      const int64_t at = begin_ + block * x_.plane_size();
#pragma omp simd
      for (int i = 0; i < floats_; ++i) output[at + i] = (x_.data[at + i] - means[i]) * factors[i];
    }
  }

 private:
  View x_;
  int64_t begin_;
  int floats_;
};

}  // namespace

bool run_quickly(const body::Standardise& op, const Views& views) {
  const View& x = views[2];
  if (op.pixels != 1 || op.channels != x.shape.c) return false;
  return with_lanes(x.lanes, [&]<int Lanes>() {
#pragma omp parallel for collapse(2) if (x.size() > kParallelElements)
    for (int image = 0; image < x.batch; ++image) {
      for (int64_t first = 0; first < x.shape.area(); first += kSpan / Lanes)
        PixelRun<Lanes>(x, image, first).standardise(op, views[1].data);
    }
  });
}

}  // namespace prune::cpu
