#pragma once

#include <set>

#include "prune/compress/bound.h"
#include "prune/compress/evaluator.h"
#include "prune/survey/layer_sensitivity.h"

namespace prune {

/// A network that was built, timed and judged.
struct Finisher : Standing {
  Rebuilt rebuilt{};
  Effort effort = Effort::normal;  ///< With which it was built.
};

/// A plan, and its network if that had to be built to choose it.
struct Planned {
  Plan plan;
  std::optional<Rebuilt> rebuilt{};
  double factor = 1;  ///< As measured, where it can be.
  double divergence = 0;
  std::vector<Finisher> others{};                 ///< The next best first.
  std::vector<LayerSensitivity> sensitivities{};  ///< By node. Empty if no layer was surveyed.
  std::optional<Effort> effort{};  ///< With which it was built, if that is not the recipe's.
  std::optional<Bound> bound{};    ///< If it was judged. Only the team's leader has it.
};

/// Enters a job's methods in races. It refers to its arguments.
class Search {
 public:
  Search(const Job& job, const Meter& meter, Checkpoints& checkpoints, Context& context);

  /// The plan that looks best with nothing fitted. Without a target, the factor does not matter.
  Plan favourite(double factor);
  Planned winner(double factor);
  /// A little less than what int8 alone gives, at next to no loss. 1 if there is no int8.
  double safe_factor();
  /// Builds the plain answer that is next slower than a winner, to show what its speed has cost.
  void add_slower(Planned& planned);

 private:
  Race race_for(double factor);
  void measure_ladders(const std::function<bool(const OutlineMethod&)>& is_wanted);
  PlanAt plans_of(const Mixing& mixing);
  std::vector<Entrant> plain_entrants();
  /// A transformer bears fewer tokens far better than fewer channels or blocks, and surveying those
  /// takes several times as long as all else.
  bool tokens_are_enough(double promise);
  std::vector<Entrant> mixtures(const Race& race, const std::vector<Standing>& plain);
  /// With its ranks planned again for the widths that it takes.
  Plan exactly(const Mixing& mixing, double promise);
  /// The winner's plan, complete, and with an expected divergence for every method.
  Plan announced(const Standing& winner, const Race& race);

  const Job& job_;
  const Meter& meter_;
  Context& context_;
  JobEvaluator evaluator_;
  std::vector<Ladder> ladders_;  ///< By method for the whole network.
  std::set<size_t> measured_;    ///< Those that have all their rungs.
};

}  // namespace prune
