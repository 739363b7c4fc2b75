#pragma once
// The mathematics of outputs that go through a softmax.

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/graph/shape.h"
#include "runtime/random.h"

namespace prune {

/// Across channels, at each of one image's positions.
std::vector<float> softmax(std::span<const float> scores, int64_t positions,
                           double temperature = 1);

/// From the softmax of `from` to that of `to`, across channels, averaged over one image's
/// positions.
double kl_divergence(std::span<const float> from, std::span<const float> to, int64_t positions);

/// Whether these probabilities lie mostly near 0 and 1.
bool are_decided(std::span<const float> probabilities);

/// How far the likeliest channel's probability is, on average, from a uniform guess (0) to
/// certainty (1). `scores` are several images' of this shape.
double decidedness(std::span<const float> scores, const Shape& shape);

/// Replaces scores by a random direction whose covariance is their Fisher matrix.
void draw_fisher_direction(std::span<float> scores, int64_t positions, double temperature,
                           Random random);

/// Returns `weight` times one image's loss against its label, and adds its gradient to `gradient`.
double cross_entropy(std::span<const float> scores, int label, double weight,
                     std::span<float> gradient);

}  // namespace prune
