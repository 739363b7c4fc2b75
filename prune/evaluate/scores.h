#pragma once
// The mathematics of outputs that go through a softmax.

#include <cstdint>
#include <span>
#include <vector>

namespace prune {

/// Across channels, at each of one image's positions.
std::vector<float> softmax(std::span<const float> scores, int64_t positions,
                           double temperature = 1);

/// From the softmax of `from` to that of `to`, across channels, averaged over one image's
/// positions.
double kl_divergence(std::span<const float> from, std::span<const float> to, int64_t positions);

/// Returns `weight` times one image's loss against its label, and adds its gradient to `gradient`.
double cross_entropy(std::span<const float> scores, int label, double weight,
                     std::span<float> gradient);

}  // namespace prune
