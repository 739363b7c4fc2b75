#include "prune/plan/correction.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace prune {
namespace {

struct Tried {
  double most;
  Plan plan;
  double speed_up;
};

/// Between a cost that was too low and one that was too high, where the logarithms put the aim. It
/// keeps away from both, since time falls in steps.
double cost_between(const Tried& fast, const Tried& slow, double aim) {
  const double share = std::log(fast.speed_up / aim) / std::log(fast.speed_up / slow.speed_up);
  return fast.most * std::pow(slow.most / fast.most, std::clamp(share, 0.25, 0.75));
}

}  // namespace

Plan correct_by_timing(const Prices& prices, double factor, const Attempt& steps, Log& log) {
  constexpr int kMostAttempts = 9;
  // A little over, since the next timing will differ.
  constexpr double kLeast = 1.02;
  constexpr double kAim = 1.05;
  constexpr double kMost = 1.09;
  const double aim = kAim * factor;
  const auto attempt = [&](double most) {
    Plan plan = steps.plan(most);
    const double speed_up = steps.speed_up(plan);
    log.note(fmt::format("A plan that the table puts at {:.2f}x runs {:.2f}x faster.",
                         *plan.expected_factor, speed_up));
    return Tried{most, std::move(plan), speed_up};
  };
  const Tried first = attempt(prices.cost_at(aim));
  double most = prices.cost_at(*first.plan.expected_factor) * first.speed_up / aim;
  steps.probe_again(most);
  std::vector<Tried> tried;
  std::optional<Tried> fast;
  std::optional<Tried> slow;
  while (std::ssize(tried) < kMostAttempts) {
    const Tried& last = tried.emplace_back(attempt(most));
    const bool is_slow = last.speed_up < kLeast * factor;
    if (!is_slow && (last.speed_up < kMost * factor || last.plan.expected_divergence == 0)) break;
    const double cost = prices.cost_at(*last.plan.expected_factor);
    // No plan is cheaper, and a second timing agrees that this one is too slow.
    if (is_slow && cost > 1.001 * most && slow &&
        slow->plan.expected_factor == last.plan.expected_factor)
      break;
    (is_slow ? slow : fast) = last;
    if (fast && slow && slow->most < 1.01 * fast->most) {
      // Either a step lies between them, or noise has misplaced the older one.
      (is_slow ? fast : slow).reset();
    }
    most = fast && slow
               ? cost_between(*fast, *slow, aim)
               : (is_slow ? std::min(most, cost) : most) * std::pow(last.speed_up / aim, 1.2);
  }
  // Less is better: safely fast enough, then just fast enough, each by error; or else by speed.
  const Tried& best = *std::ranges::min_element(tried, {}, [&](const Tried& one) {
    if (one.speed_up < factor) return std::pair(2, -one.speed_up);
    return std::pair(
        one.speed_up >= kLeast * factor && one.speed_up < kMostOvershoot * factor ? 0 : 1,
        one.plan.expected_divergence.value_or(0));
  });
  if (best.speed_up < factor)
    log.alarm(
        fmt::format("no plan ran {:g}x faster; the best reached {:.2f}x", factor, best.speed_up));
  return best.plan;
}

}  // namespace prune
