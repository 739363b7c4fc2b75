#pragma once

#include <array>
#include <functional>

#include "prune/context/log.h"

namespace prune {

/// The rates that a trial chooses from. A small network that was trained briefly likes the first,
/// and a large one that was trained for long is ruined by it.
constexpr std::array kTrialRates{3e-3, 1e-3, 3e-4, 1e-4, 3e-5};

/// The steps of each trial, before a run of so many.
int trial_steps(int iterations);

/// What a trial gives if it diverges.
constexpr double kRuinedLoss = 1e30;

/// The highest rate whose trial ends below `first_loss`, or else the lowest. A high rate's noise
/// shows at once and its gain only late (Wu et al., arXiv 1803.02021), so it need not beat the
/// rest.
double best_rate(const std::function<double(double rate)>& loss_after_trial, double first_loss,
                 Log& log);

}  // namespace prune
