#include "reconstruct/ranges.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace prune {
namespace {

/// A bin is the leading bits of a float: its sign, its exponent, and four more.
constexpr int kDroppedBits = 19;

struct Bin {
  float middle;
  float far_end;
  double weight;
};

double error_of(const std::vector<Bin>& bins, float low, float high) {
  // Rounding errors cancel each other further on, and those of clipping add up.
  constexpr double kClippingFactor = 4;
  const double step = (double{high} - low) / 255;
  double sum = 0;
  for (const auto& [middle, far_end, weight] : bins) {
    const double clipped = middle - std::clamp(middle, low, high);
    sum += weight * (std::min(step * step / 12, double{middle} * middle) +
                     kClippingFactor * clipped * clipped);
  }
  return sum;
}

}  // namespace

void WeightedHistogram::add(std::span<const float> values, std::span<const float> gradients,
                            double times) {
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t bin = std::bit_cast<uint32_t>(values[i]) >> kDroppedBits;
    sums_[2 * bin] += times;
    sums_[2 * bin + 1] += times * gradients[i] * gradients[i];
  }
}

LevelRange WeightedHistogram::best_range(bool symmetric, bool keeps_rare) const {
  // A value that did not matter in these images may in others.
  constexpr double kLeastShare = 1e-3;
  const double rare = keeps_rare ? 1e-5 : 0;
  double count = 0;
  double weight = 0;
  for (size_t bin = 0; bin < kBins; ++bin) {
    count += sums_[2 * bin];
    weight += sums_[2 * bin + 1];
  }
  const bool is_weighted = weight > 0 && std::isfinite(weight);
  std::vector<Bin> bins;
  LevelRange best{0, 0, 0};
  for (uint32_t bin = 0; bin < kBins; ++bin) {
    const auto far_end = std::bit_cast<float>(((bin + 1) << kDroppedBits) - 1);
    if (sums_[size_t{2} * bin] == 0 || !std::isnormal(far_end)) continue;
    const double own = sums_[size_t{2} * bin];
    const double doubted = std::max(kLeastShare * own, std::min(own, rare * count));
    bins.push_back({std::bit_cast<float>((2 * bin + 1) << (kDroppedBits - 1)), far_end,
                    is_weighted ? sums_[size_t{2} * bin + 1] + doubted * weight / count : own});
    best = {std::min(best.low, far_end), std::max(best.high, far_end), 0};
  }
  if (bins.empty()) return {symmetric ? -1.0F : 0.0F, 1, 0};
  best.error = INFINITY;
  // Each end moves in turn.
  for (int round = 0; round < 2; ++round) {
    for (const Bin& bin : bins) {
      const float end = bin.far_end;
      const float low = symmetric ? -std::abs(end) : end < 0 ? end : best.low;
      const float high = symmetric ? std::abs(end) : end > 0 ? end : best.high;
      if (const double error = error_of(bins, low, high); error < best.error)
        best = {low, high, error};
    }
  }
  if (!is_weighted) best.error = 0;
  return best;
}

}  // namespace prune
