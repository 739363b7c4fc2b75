#pragma once

#include <span>
#include <vector>

namespace prune {

/// Order statistics of repeated timings, in milliseconds.
struct Summary {
  int count = 0;
  double median = 0;
  double mean = 0;
  double q1 = 0;
  double q3 = 0;
  double p99 = 0;
  /// A distribution-free 95% confidence interval for the median.
  double low = 0;
  double high = 0;

  double half_width() const { return (high - low) / 2; }
};

Summary summarise(std::span<const double> samples);

}  // namespace prune
