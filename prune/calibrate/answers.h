#pragma once
// What a network answers, and how far two answers lie apart.

#include <span>

#include "runtime/graph/graph.h"

namespace prune {

struct Answers {
  /// A classifier's scores before its softmax. Otherwise every value that leaves the part of the
  /// network that can be run.
  std::vector<ValueId> values;
  bool are_scores = false;
};

Answers answers_of(const Graph& graph);

/// From the softmax of `from` to that of `to`, across channels, averaged over one image's
/// positions.
double kl_divergence(std::span<const float> from, std::span<const float> to, int64_t positions);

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
