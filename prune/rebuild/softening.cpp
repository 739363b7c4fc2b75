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

float Softening::best_factor() const {
  return factor_at(std::ranges::min_element(divergences) - divergences.begin());
}

}  // namespace prune
