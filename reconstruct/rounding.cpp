// With G + λI = L Lᵀ, an error E in the weight costs ‖Lᵀ E‖². Row j of that is Lⱼⱼ Eⱼ + Σ Lᵢⱼ Eᵢ
// over i > j, so from the last input to the first, each can be rounded to make its own row least.
#include "reconstruct/rounding.h"

#include <cmath>
#include <numeric>

#include "reconstruct/linear_algebra.h"

namespace prune {
namespace {

constexpr double kDamping = 0.01;

float nearest_level(float value, float scale, int levels) {
  const auto most = static_cast<float>(levels);
  return std::clamp(std::nearbyint(value / scale), -most, most) * scale;
}

/// It may pay to clip a few large weights, above all those on inputs that hardly vary.
std::vector<float> scales_for(const FloatMatrix& weight, const Matrix& xx, int levels) {
  const FloatMatrix by_output = weight.transposed();
  const double floor = xx.empty() ? 1 : kDamping * ridge_scale(xx);
  std::vector<double> variances(weight.rows(), floor);
  for (int i = 0; i < xx.rows(); ++i) variances[i] += xx(i, i);
  std::vector<float> scales(weight.columns());
  by_output.for_each_row([&](int output) {
    const std::span<const float> own(by_output.row(output), by_output.columns());
    float largest = 1e-20F;
    for (const float value : own) largest = std::max(largest, std::abs(value));
    double least = INFINITY;
    for (const float share : {1.0F, 0.9F, 0.8F, 0.65F, 0.5F}) {
      const float scale = share * largest / static_cast<float>(levels);
      double error = 0;
      for (size_t i = 0; i < own.size(); ++i) {
        const double missed = own[i] - nearest_level(own[i], scale, levels);
        error += variances[i] * missed * missed;
      }
      if (error < std::exchange(least, std::min(least, error))) scales[output] = scale;
      if (xx.empty()) break;
    }
  });
  return scales;
}

std::vector<int> indices_between(int begin, int end) {
  std::vector<int> indices(end - begin);
  std::iota(indices.begin(), indices.end(), begin);
  return indices;
}

}  // namespace

RoundedWeight round_weight(const FloatMatrix& weight, const Matrix& xx, int levels) {
  constexpr int kBlock = 64;
  const int d = weight.rows();
  const int n = weight.columns();
  RoundedWeight rounded{weight, scales_for(weight, xx, levels)};
  if (xx.empty()) {
    rounded.weight.for_each_row([&](int i) {
      for (int k = 0; k < n; ++k)
        rounded.weight(i, k) = nearest_level(weight(i, k), rounded.scales[k], levels);
    });
    return rounded;
  }
  // The inputs that vary most go first, while most others are left to make up for them.
  std::vector<int> order = indices_between(0, d);
  std::ranges::stable_sort(order, {}, [&](int i) { return xx(i, i); });
  const FloatMatrix lower(Cholesky(xx.block(order, order), kDamping).lower());
  FloatMatrix errors(d, n);
  for (int end = d; end > 0; end -= kBlock) {
    const int begin = std::max(end - kBlock, 0);
    FloatMatrix carried =
        end == d ? FloatMatrix(end - begin, n)
                 : product(lower.block(indices_between(end, d), indices_between(begin, end)),
                           errors.row_range(end, d), Transpose::left);
    for (int j = end - 1; j >= begin; --j) {
      for (int k = 0; k < n; ++k) {
        float& value = rounded.weight(order[j], k);
        const float level =
            nearest_level(value + carried(j - begin, k) / lower(j, j), rounded.scales[k], levels);
        errors(j, k) = value - level;
        value = level;
      }
      for (int i = begin; i < j; ++i) {
        const float share = lower(j, i);
        for (int k = 0; k < n; ++k) carried(i - begin, k) += share * errors(j, k);
      }
    }
  }
  return rounded;
}

}  // namespace prune
