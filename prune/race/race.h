#pragma once
// Chooses between plans by measuring them. It runs no network and reads no clock itself.

#include "prune/surgery/plan.h"

namespace prune {

/// How much work goes into a plan's network.
enum class Build {
  unfitted,  ///< Every change is made, and no layer makes up for another. It is in floats.
  rough,     ///< Fitted to a few of the images, and in floats.
  fitted,    ///< Fitted to all, and in floats.
  whole,     ///< As it would be written.
};

/// Measures plans. Asked the same again, it must give the same answer.
class Evaluator {
 public:
  virtual ~Evaluator() = default;
  /// How many times faster than the original it runs. Each `attempt` is another timing.
  virtual double speed_up(const Plan& plan, Build build, int attempt) = 0;
  /// From the original, on held-out images. For an unfitted build, what a fit is likely to leave.
  virtual double divergence(const Plan& plan, Build build) = 0;
  /// The part of that which thinner layers and removed blocks cause.
  virtual double repairable_divergence(const Plan& plan, Build build) = 0;
};

/// The best plan of one kind that the table of costs puts at `promise` times cheaper, or else the
/// cheapest. Unless it is to be `exact`, it may skip what only polishes a plan.
using PlanAt = std::function<Plan(double promise, bool exact)>;

struct Entrant {
  PlanAt plan_at;
  /// For an entrant that moves in large steps: the plans that trade what one of its own has to
  /// spare for accuracy.
  std::function<PlanAt(const Plan&)> eased{};
};

/// A plan, with what was measured of it.
struct Standing {
  Plan plan;
  double factor = 1;  ///< By which it lowers what the target counts.
  double divergence = 0;
};

/// One round of successive halving.
struct Heat {
  Build build;
  size_t survivors;
};

struct Race {
  double target;  ///< A factor.
  bool is_timed;  ///< Otherwise the table of costs is the truth.
  /// What a user could do without us. These skip the heats.
  std::vector<Entrant> plain{};
  /// All the others, given where the plain ones came to.
  std::function<std::vector<Entrant>(const std::vector<Standing>&)> mixtures{};
  std::vector<Heat> heats{};
  /// Whether a network that turns out a little off the target is built again.
  bool is_exact = true;
  /// The share of the repairable divergence that finetuning will win back, and that does not count.
  double recovered = 0;

  bool is_met_by(double factor) const { return factor >= target * (1 - 1e-9); }
};

/// A model that beats its target by more than this has given up accuracy for nothing.
constexpr double kMostOvershoot = 1.15;

/// The finalists that were built whole, the best first. That is the one with the least divergence
/// of those that meet the target, or else the fastest. A lone finalist is not judged.
std::vector<Standing> run_race(const Race& race, Evaluator& evaluator);

/// The entrant that looks best with nothing fitted.
Standing favourite_in(Race race, Evaluator& evaluator);

}  // namespace prune
