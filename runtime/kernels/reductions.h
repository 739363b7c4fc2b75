#pragma once
// Bodies that go through many elements for each result: totals, softmax and norms.

#include "runtime/kernels/functions.h"

namespace prune::kernels::body {

/// The place that stands for `at` in a value whose axes of 1 are repeated.
constexpr At within(const Shape& shape, At at) {
  return {at.image, shape.c == 1 ? 0 : at.c, shape.h == 1 ? 0 : at.y, shape.w == 1 ? 0 : at.x};
}

struct Spread {
  PRUNE_PORTABLE float operator()(At at, const View& x) const { return x[within(x.shape, at)]; }
};

/// Along the axes on which `result` is 1.
struct Total {
  Reduce::Kind kind;
  Shape result;

  template <class Visit>
  PRUNE_PORTABLE void for_each(At at, const View& x, Visit visit) const {
    for (int c = at.c; c < (result.c == 1 ? x.shape.c : at.c + 1); ++c) {
      const float* plane = x.channel(at.image, c);
      for (int64_t y = at.y; y < (result.h == 1 ? x.shape.h : at.y + 1); ++y) {
        for (int i = at.x; i < (result.w == 1 ? x.shape.w : at.x + 1); ++i)
          visit(plane[(y * x.shape.w + i) * x.lanes]);
      }
    }
  }

  constexpr int64_t terms(const View& x) const { return x.shape.size() / result.size(); }

  PRUNE_PORTABLE float operator()(At at, const View& x) const {
    using Kind = Reduce::Kind;
    if (kind == Kind::max || kind == Kind::min) {
      const float sign = kind == Kind::max ? 1 : -1;
      float peak = -INFINITY;
      for_each(at, x, [&](float value) { peak = larger(peak, sign * value); });
      return sign * peak;
    }
    double sum = 0;
    const bool squares = kind == Kind::sum_of_squares || kind == Kind::l2;
    for_each(at, x, [&](float value) {
      sum += squares ? value * value : kind == Kind::l1 ? std::abs(value) : value;
    });
    if (kind == Kind::mean) sum /= static_cast<double>(terms(x));
    return static_cast<float>(kind == Kind::l2 ? std::sqrt(sum) : sum);
  }
};

/// What the gradients of one total's terms have in common. Equal extremes share theirs.
struct TotalShare {
  Total total;

  PRUNE_PORTABLE float operator()(At at, const View& dy, const View& x, const View& y) const {
    using Kind = Reduce::Kind;
    const float result = y[at];
    if (total.kind == Kind::mean) return dy[at] / static_cast<float>(total.terms(x));
    if (total.kind == Kind::l2) return result > 0 ? dy[at] / result : 0;
    if (total.kind == Kind::sum_of_squares) return 2 * dy[at];
    float ties = 0;
    if (total.kind == Kind::max || total.kind == Kind::min)
      total.for_each(at, x, [&](float value) { ties += truth(value == result); });
    return dy[at] / larger(ties, 1);
  }
};

struct TotalBackward {
  Reduce::Kind kind;

  PRUNE_PORTABLE float operator()(At at, const View& shares, const View& x, const View& y) const {
    using Kind = Reduce::Kind;
    const At total = within(y.shape, at);
    if (kind == Kind::sum || kind == Kind::mean) return shares[total];
    if (kind == Kind::l1) return shares[total] * (truth(x[at] > 0) - truth(x[at] < 0));
    if (kind == Kind::max || kind == Kind::min) return shares[total] * truth(x[at] == y[total]);
    return shares[total] * x[at];
  }
};

/// Called once for each line of NCHW values.
struct SoftmaxAlong {
  int length;
  int64_t step;
  bool logarithm;

  PRUNE_PORTABLE void operator()(At at, const View& output, const View& input) const {
    const float* x = &input[at];
    float* y = &output[at];
    const int64_t end = length * step;
    float peak = x[0];
    for (int64_t i = 0; i < end; i += step) peak = larger(peak, x[i]);
    float total = 0;
    for (int64_t i = 0; i < end; i += step) total += y[i] = std::exp(x[i] - peak);
    const float shift = std::log(total);
    for (int64_t i = 0; i < end; i += step) y[i] = logarithm ? x[i] - peak - shift : y[i] / total;
  }
};

struct SoftmaxBackward {
  SoftmaxAlong softmax;

  PRUNE_PORTABLE void operator()(At at, const View& input_gradient, const View& output_gradient,
                                 const View& output) const {
    float* dx = &input_gradient[at];
    const float* dy = &output_gradient[at];
    const float* y = &output[at];
    const int64_t step = softmax.step;
    const int64_t end = softmax.length * step;
    float along = 0;
    for (int64_t i = 0; i < end; i += step) along += softmax.logarithm ? dy[i] : dy[i] * y[i];
    for (int64_t i = 0; i < end; i += step)
      dx[i] = softmax.logarithm ? dy[i] - along * std::exp(y[i]) : (dy[i] - along) * y[i];
  }
};

/// Called once for each set of so many channels and pixels: at.c numbers the runs of channels, and
/// at.y those of pixels.
struct Standardise {
  int channels;
  int pixels;
  float epsilon;
  bool centres;

  struct Statistics {
    float mean;
    float factor;
  };

  /// Calls visit(offset) for each element of the set.
  template <class Visit>
  PRUNE_PORTABLE void for_each(At at, const View& x, Visit visit) const {
    int64_t first = x.offset(at.image, at.c * channels) + int64_t{at.y} * pixels * x.lanes;
    for (int c = 0, lane = at.c * channels % x.lanes; c < channels; ++c, ++first) {
      for (int64_t i = 0; i < pixels; ++i) visit(first + i * x.lanes);
      if (++lane < x.lanes) continue;
      lane = 0;
      first += x.plane_size() - x.lanes;
    }
  }

  constexpr double count() const { return 1.0 * channels * pixels; }

  PRUNE_PORTABLE Statistics statistics(At at, const View& x) const {
    double sum = 0;
    double squares = 0;
    for_each(at, x, [&](int64_t i) {
      sum += x.data[i];
      squares += double{x.data[i]} * x.data[i];
    });
    const double mean = centres ? sum / count() : 0;
    const auto variance = static_cast<float>(squares / count() - mean * mean);
    return {static_cast<float>(mean), 1 / std::sqrt(larger(variance, 0) + epsilon)};
  }

  PRUNE_PORTABLE void operator()(At at, const View& y, const View& x) const {
    const Statistics s = statistics(at, x);
    for_each(at, x, [&](int64_t i) { y.data[i] = (x.data[i] - s.mean) * s.factor; });
  }
};

/// Turns the gradient g of the standardised values z into that of x, in place:
/// (g - mean(g) - z · mean(g z)) / deviation.
struct StandardiseBackward {
  Standardise set;

  PRUNE_PORTABLE void operator()(At at, const View& g, const View& x) const {
    const Standardise::Statistics s = set.statistics(at, x);
    double sum = 0;
    double along = 0;
    set.for_each(at, x, [&](int64_t i) {
      sum += g.data[i];
      along += g.data[i] * (x.data[i] - s.mean);
    });
    const auto mean = static_cast<float>(set.centres ? sum / set.count() : 0);
    const float slope = static_cast<float>(along / set.count()) * s.factor * s.factor;
    set.for_each(at, x, [&](int64_t i) {
      g.data[i] = (g.data[i] - mean - (x.data[i] - s.mean) * slope) * s.factor;
    });
  }
};

}  // namespace prune::kernels::body
