#pragma once
// Plans across all the methods: an outline, and the layers' sizes within it.

#include "prune/methods/method.h"
#include "prune/methods/outlines.h"
#include "prune/plan/precisions.h"
#include "prune/plan/prices.h"

namespace prune {

struct LowerResolution {
  Shape input;
  double error;
  double zoom = 1;  ///< The one that gives the least error.
};

/// The outlines to choose from, with what each step away from the given one adds to the divergence.
struct OutlineErrors {
  Outline given{};
  std::vector<LowerResolution> resolutions{};  ///< Descending.
  std::vector<std::pair<int, double>> blocks{};
  std::vector<Precision> precisions{};  ///< The fastest first.
  double judged_for_rounding = 1;  ///< What their errors come to in the units of the resolutions'.
};

/// The dials with no choice that would change a layer, but those that a recipe has made.
std::vector<Dial> at_rest(std::vector<Dial> dials);

/// plan_within, for one of the outlines.
Plan plan_in(const Outline& outline, const OutlineErrors& errors, const Original& original,
             std::vector<Dial> dials, const Prices& prices, double most);

/// The methods that a plan may mix.
struct Mixing {
  /// How many of the highest resolutions are passed over, of which the given one is the first. The
  /// plan takes the highest of the others that is cheap enough, or else the lowest.
  int lowering = 0;
  bool depth = true;
  bool layers = true;
  bool int8 = true;

  bool operator==(const Mixing&) const = default;
};

/// The plan with the least expected divergence at a cost of at most `most`; or else the cheapest.
Plan best_mixture(const Mixing& mixing, const OutlineErrors& errors, const Original& original,
                  const std::vector<Dial>& dials, const Prices& prices, double most);

/// The part of a plan's expected divergence that no refit repairs: that of its resolution.
double lasting_divergence(const Plan& plan);

/// The part that int8 adds.
double rounding_divergence(const Plan& plan);

/// Scales the other methods' expected divergences, so that the plan's comes to this one.
void share_out_beyond_lasting(double divergence, Plan& plan);

/// The least outline, with no errors, for finding what can be reached.
Outline smallest(const Outlines& outlines);

/// What one method did to a plan.
struct Contribution {
  std::string method;
  /// By which it lowers the target's cost and the convolutions' MACs, after the methods before it.
  double factor;
  double macs_factor;
  std::optional<double> divergence;  ///< None for sizes that a recipe gave.
};

/// Of the methods that change anything, in the order in which they apply.
std::vector<Contribution> contributions_to(Plan plan, const Original& original,
                                           const std::vector<Dial>& dials, const Prices& prices);

/// Errors compound and are repaired, so the expected divergences do not add up to the one that is
/// measured. This shares that out, in proportion to them.
void share_out(double divergence, std::vector<Contribution>& contributions);

}  // namespace prune
