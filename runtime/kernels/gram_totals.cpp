#include "runtime/kernels/gram_totals.h"

#include <algorithm>

namespace prune {

GramTotals centre(ShiftedSums sums) {
  const int64_t d = std::ssize(sums.x);
  const int64_t n = std::ssize(sums.y);
  const double share = sums.count == 0 ? 0 : 1.0 / static_cast<double>(sums.count);
  constexpr int64_t kTile = 32;  // Keeps the transposed writes in cache.
#pragma omp parallel for schedule(dynamic)
  for (int64_t top = 0; top < d; top += kTile) {
    const int64_t bottom = std::min(top + kTile, d);
    for (int64_t j = top; j < d; ++j) {
      for (int64_t i = top; i < std::min(bottom, j + 1); ++i) {
        sums.xx[j * d + i] = sums.xx[i * d + j] -= sums.x[i] * sums.x[j] * share;
      }
    }
    for (int64_t i = top; i < bottom; ++i) {
      for (int64_t j = 0; j < n; ++j) sums.xy[i * n + j] -= sums.x[i] * sums.y[j] * share;
    }
  }
  for (int64_t i = 0; i < d; ++i) sums.x[i] = sums.x_shift[i] + sums.x[i] * share;
  for (int64_t j = 0; j < n; ++j) sums.y[j] = sums.y_shift[j] + sums.y[j] * share;
  return {sums.count, std::move(sums.x), std::move(sums.y), std::move(sums.xx), std::move(sums.xy)};
}

}  // namespace prune
