#pragma once
// What a network answers, and how far two answers lie apart.

#include <span>

#include "runtime/graph/graph.h"

namespace prune {

struct Answers {
  /// Every value that leaves the part of the network that can be run; of a softmax, its input.
  std::vector<ValueId> values;
  std::vector<ValueId> scores;  ///< Those that are compared after a softmax.
  /// The scores that labels refer to, or -1. They have one position.
  ValueId classes = -1;
  bool guessed = false;  ///< Whether only their shape says that they are scores.

  bool are_scores(ValueId value) const { return contains(scores, value); }
  bool is_classifier() const { return classes >= 0; }
};

Answers answers_of(const Graph& graph);

/// Across channels, at each of one image's positions.
std::vector<float> softmax(std::span<const float> scores, int64_t positions,
                           double temperature = 1);

/// From the softmax of `from` to that of `to`, across channels, averaged over one image's
/// positions.
double kl_divergence(std::span<const float> from, std::span<const float> to, int64_t positions);

// Losses of one image. Each returns `weight` times the loss, and adds its gradient to `gradient`.

double cross_entropy(std::span<const float> scores, int label, double weight,
                     std::span<float> gradient);
/// kl_divergence with both sets of scores divided by the temperature T, times T².
double soft_divergence(std::span<const float> from, std::span<const float> to, int64_t positions,
                       double temperature, double weight, std::span<float> gradient);
/// ‖given - wanted‖² / ‖wanted‖²
double relative_distance(std::span<const float> wanted, std::span<const float> given, double weight,
                         std::span<float> gradient);

/// Sums the squared difference between two networks' outputs.
struct OutputError {
  double error = 0;
  double size = 0;
  double peak = 0;
  int64_t count = 0;

  void add(std::span<const float> expected, std::span<const float> actual);
  double relative() const { return size > 0 ? error / size : error; }
  /// In decibels, against the largest expected value.
  double psnr() const;
};

}  // namespace prune
