#pragma once

#include <vector>

namespace prune {

/// The learning rate at each iteration: Caffe's policies, and a cosine with a warm-up.
struct Schedule {
  enum class Policy { fixed, step, exp, inv, multistep, poly, sigmoid, cosine };
  Policy policy = Policy::fixed;
  double base_rate = 0;
  int iterations = 0;
  double gamma = 0;
  double power = 0;
  int step_size = 0;
  std::vector<int> step_values{};

  /// How many times a stepping policy has lowered the rate.
  int steps_taken(int iteration) const;
  double rate(int iteration) const;
};

}  // namespace prune
