#include "runtime/train/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace prune {

int Schedule::steps_taken(int iteration) const {
  if (policy == Policy::step) return iteration / step_size;
  return static_cast<int>(std::count_if(step_values.begin(), step_values.end(),
                                        [&](int value) { return value <= iteration; }));
}

double Schedule::rate(int iteration) const {
  constexpr double kWarmUpShare = 0.05;
  const double done = static_cast<double>(iteration) / iterations;
  switch (policy) {
    case Policy::fixed: break;
    case Policy::step:
    case Policy::multistep: return base_rate * std::pow(gamma, steps_taken(iteration));
    case Policy::exp: return base_rate * std::pow(gamma, iteration);
    case Policy::inv: return base_rate * std::pow(1 + gamma * iteration, -power);
    case Policy::poly: return base_rate * std::pow(1 - done, power);
    case Policy::sigmoid: return base_rate / (1 + std::exp(-gamma * (iteration - step_size)));
    case Policy::cosine:
      return base_rate * std::min(1.0, (iteration + 1) / (kWarmUpShare * iterations)) *
             (1 + std::cos(std::numbers::pi * done)) / 2;
  }
  return base_rate;
}

}  // namespace prune
