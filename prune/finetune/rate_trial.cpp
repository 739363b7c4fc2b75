#include "prune/finetune/rate_trial.h"

#include <fmt/core.h>

#include <algorithm>

namespace prune {

int trial_steps(int iterations) {
  return std::min(iterations, std::clamp(iterations / 16, 8, 200));
}

double best_rate(const std::function<double(double rate)>& loss_after_trial, Log& log) {
  constexpr int kMiddle = kTrialRates.size() / 2;
  // A short trial flatters a high rate, whose harm takes longer to show.
  constexpr double kAsGood = 1.02;
  const auto loss_at = [&](int index) {
    const double loss = loss_after_trial(kTrialRates[index]);
    log.note(fmt::format("A trial at a rate of {:g} ends with a held-out loss of {:.4g}.",
                         kTrialRates[index], loss));
    return loss;
  };
  int best = kMiddle;
  double least = loss_at(best);
  for (const int step : {-1, 1}) {
    for (int next = best + step; next >= 0 && next < std::ssize(kTrialRates); next += step) {
      const double loss = loss_at(next);
      if (step < 0 ? !(loss < least) : loss > kAsGood * least) break;
      best = next;
      least = std::min(least, loss);
    }
    if (best != kMiddle) break;
  }
  return kTrialRates[best];
}

}  // namespace prune
