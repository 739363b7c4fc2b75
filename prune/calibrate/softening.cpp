#include "prune/calibrate/softening.h"

#include <algorithm>

#include "prune/calibrate/answers.h"

namespace prune {

void Softening::add(std::span<const float> original, std::span<const float> compressed) {
  std::vector<float> scaled(compressed.size());
  for (int step = 0; step < std::ssize(divergences_); ++step) {
    for (size_t i = 0; i < scaled.size(); ++i) scaled[i] = factor_at(step) * compressed[i];
    divergences_[step] += kl_divergence(original, scaled, 1);
  }
}

float Softening::best_factor(Team& team) const {
  auto totals = divergences_;
  team.sum(totals);
  return factor_at(std::min_element(totals.begin(), totals.end()) - totals.begin());
}

}  // namespace prune
