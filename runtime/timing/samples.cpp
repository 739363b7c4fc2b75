#include "runtime/timing/samples.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace prune {

Summary summarise(std::span<const double> samples) {
  if (samples.empty()) return {};
  std::vector<double> sorted(samples.begin(), samples.end());
  std::sort(sorted.begin(), sorted.end());
  const int count = static_cast<int>(sorted.size());
  const auto quantile = [&](double share) {
    const double rank = share * (count - 1);
    const int below = static_cast<int>(rank);
    return std::lerp(sorted[below], sorted[std::min(below + 1, count - 1)], rank - below);
  };
  // How many samples fall below the true median is binomial(count, 1/2).
  const int outside =
      std::max(0, static_cast<int>(std::floor((count - 1 - 1.96 * std::sqrt(count)) / 2)));
  return {count,
          quantile(0.5),
          std::accumulate(sorted.begin(), sorted.end(), 0.0) / count,
          quantile(0.25),
          quantile(0.75),
          quantile(0.99),
          sorted[outside],
          sorted[count - 1 - outside]};
}

}  // namespace prune
