#include "prune/finetune/rate_trial.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

namespace prune {

int trial_steps(int iterations) {
  return std::min(iterations, std::clamp(iterations / 16, 8, 200));
}

double best_rate(const std::function<double(double rate)>& loss_after_trial, double first_loss,
                 Log& log) {
  for (const double rate : std::span(kTrialRates).first(kTrialRates.size() - 1)) {
    const double loss = loss_after_trial(rate);
    log.note(fmt::format("A trial at a rate of {:g} takes the held-out loss from {:.4g} to {:.4g}.",
                         rate, first_loss, loss));
    if (loss < first_loss) return rate;
  }
  return kTrialRates.back();
}

}  // namespace prune
