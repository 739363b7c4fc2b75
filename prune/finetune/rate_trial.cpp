#include "prune/finetune/rate_trial.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

namespace prune {

int trial_steps(int iterations) {
  return std::min(iterations, std::clamp(iterations / 16, 8, 200));
}

double best_rate(const std::function<double(double rate)>& loss_after_trial, int iterations,
                 Log& log) {
  constexpr int kMiddle = kTrialRates.size() / 2;
  // A high rate's noise shows at once and its gain only late, so a trial is unfair to it, and the
  // more so the longer the run (Wu et al., arXiv 1803.02021).
  const double allowance = std::min(0.95 + iterations / 6000.0, 1.7);
  std::array<std::optional<double>, kTrialRates.size()> losses;
  const auto loss_at = [&](int index) {
    std::optional<double>& loss = losses[index];
    if (!loss) {
      loss = loss_after_trial(kTrialRates[index]);
      log.note(fmt::format("A trial at a rate of {:g} ends with a held-out loss of {:.4g}.",
                           kTrialRates[index], *loss));
    }
    return *loss;
  };
  int best = kMiddle;
  double least = loss_at(best);
  while (best + 1 < std::ssize(kTrialRates) &&
         std::min(allowance, 1.0) * loss_at(best + 1) <= least)
    least = loss_at(++best);
  while (best > 0 && loss_at(best - 1) < std::min(allowance * least, kRuinedLoss))
    least = std::min(least, loss_at(--best));
  return kTrialRates[best];
}

}  // namespace prune
