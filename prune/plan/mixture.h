#pragma once
// Plans across all the methods: an outline, and the layers' sizes within it.

#include "prune/methods/method.h"
#include "prune/plan/prices.h"

namespace prune {

/// One choice of a method for the whole network.
struct Rung {
  Outline outline;  ///< Only that method's part of it counts.
  /// What it adds to the divergence. None where only a race can weigh it against other methods.
  std::optional<double> error{};
};

/// One such method's choices: first the recipe's own outline, and then ever cheaper ones.
struct Ladder {
  std::string method;
  /// Copies the method's part of an outline into another.
  std::function<void(const Outline& from, Outline& into)> take;
  bool follows_layers = false;  ///< Whether it applies after they are narrowed and split.
  std::vector<Rung> rungs{};

  int top() const { return static_cast<int>(rungs.size()) - 1; }
  /// The one that this outline is on.
  int rung_of(const Outline& outline) const;
};

/// What a plan may mix.
struct Mixing {
  std::vector<std::optional<int>> rungs;  ///< By ladder. With none, the planner chooses.
  bool layers = true;
};

/// The dials with no choice that would change a layer, but those that a recipe has made.
std::vector<Dial> at_rest(std::vector<Dial> dials);

/// plan_within, for one outline.
Plan plan_in(const Outline& outline, const Original& original, std::vector<Dial> dials,
             const Prices& prices, double most, bool roughly = false);

/// The plan with the least expected divergence that is `promise` times cheaper by the prices, or
/// else the cheapest.
Plan plan_at(const Mixing& mixing, const std::vector<Ladder>& ladders, const Original& original,
             const std::vector<Dial>& dials, const Prices& prices, double promise);

/// What one method did to a plan.
struct Contribution {
  std::string method;
  /// By which it lowers the target's cost and the convolutions' MACs, after the methods before it.
  double factor;
  double macs_factor;
  std::optional<double> divergence;  ///< None for sizes that a recipe gave.
  std::string change{};              ///< In words.
};

/// Of the methods that change anything, in the order in which they apply.
std::vector<Contribution> contributions_to(Plan plan, const Original& original,
                                           const std::vector<Ladder>& ladders,
                                           const std::vector<Dial>& dials, const Prices& prices);

/// Those that save most for their error come first, and those that save nothing are left out.
std::vector<Rung> by_saving(std::vector<Rung> choices, const Original& original,
                            const Prices& prices);

/// Errors compound and are repaired, so the expected divergences do not add up to the one that is
/// measured. This shares that out, in proportion to them.
void share_out(double divergence, std::vector<Contribution>& contributions);

}  // namespace prune
