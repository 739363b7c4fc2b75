#include "prune/rebuild/softening.h"

#include <algorithm>

#include "prune/evaluate/scores.h"

namespace prune {

void Softening::add(std::span<const float> original, std::span<const float> compressed) {
  std::vector<float> scaled(compressed.size());
  for (int step = 0; step < std::ssize(divergences); ++step) {
    for (size_t i = 0; i < scaled.size(); ++i) scaled[i] = factor_at(step) * compressed[i];
    divergences[step] += kl_divergence(original, scaled, 1);
  }
}

float Softening::best_factor(float most) const {
  ptrdiff_t first = 0;
  while (factor_at(first) > most) ++first;
  // Of equals, as when the scores are too sure for any factor to matter, 1 is kept.
  const auto best = std::min_element(divergences.begin() + first, divergences.end());
  return *best < divergences[kUnchanged] ? factor_at(best - divergences.begin()) : 1;
}

}  // namespace prune
