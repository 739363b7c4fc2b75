#pragma once

#include "prune/compress/meter.h"
#include "prune/compress/outline_errors.h"
#include "prune/rebuild/rebuild.h"
#include "prune/survey/layer_sensitivity.h"
#include "prune/survey/survey.h"

namespace prune {

/// A network that was built and judged, and lost to another.
struct Rival {
  std::string description;
  Plan plan;
  Rebuilt rebuilt;
};

/// A plan, and its network if that had to be built to choose it.
struct Planned {
  Plan plan;
  std::optional<Rebuilt> rebuilt{};
  Mixing mixing{};
  std::vector<Rival> rivals{};
  std::vector<LayerSensitivity>
      sensitivities{};  ///< By node. Empty without a target, or if resumed.
};

/// Surveys a job once, and then finds plans for it, with the probes, timings and builds that the
/// planner itself does not run. It refers to its arguments.
class Search {
 public:
  /// No factor above `most_factor` will be asked for.
  Search(const Job& job, const Meter& meter, double most_factor, Context& context);

  /// The plan that is expected to be best. Without a target, the factor does not matter.
  Plan likeliest(double factor);
  /// Where resolution, depth or precision is open, it builds that plan and its rivals, and gives
  /// the one that does best on the held-out images.
  Planned best(double factor, FitStore& store);
  /// Times a built plan in the target's runtime. While it is surely too slow or needlessly fast, it
  /// plans and builds again, a few times at most. Returns the best.
  Planned corrected(Planned planned, double factor, FitStore& store);
  std::vector<LayerSensitivity> sensitivities_at(const Plan& plan) const;

 private:
  /// A mixture, judged on the held-out images with none of its layers refitted.
  struct Candidate {
    Mixing mixing;
    double lasting;     ///< The divergence of its resolution.
    double repairable;  ///< What its other changes add to that.
    bool is_pure;  ///< Whether it changes only one of the resolution, the depth and the layers.
    double by_table = INFINITY;  ///< The sum of its steps' own errors.

    double expected(double unrepaired) const { return lasting + unrepaired * repairable; }
  };

  Plan roughly(const Mixing& mixing, double most) const;
  /// With its ranks planned again for the widths that it takes.
  Plan exactly(const Mixing& mixing, double most) const;
  /// What the table must promise, for a plan with or without int8 to run `factor` times faster.
  double table_factor_for(double factor, bool int8) const;
  /// The likeliest first.
  std::vector<Candidate> candidates(double factor);
  Plan sizes_for(double factor, const Mixing& mixing, Log& log);
  Plan finished(Plan sizes);
  Plan planned(double factor, const Mixing& mixing);
  std::pair<Planned, double> judged(Plan plan, const Mixing& mixing, FitStore& store);
  /// The first of `open` whose plan runs fast enough, or else the likeliest. Those tried are taken
  /// out.
  std::pair<Plan, Candidate> first_plan(double factor, std::vector<Candidate>& open);

  const Job& job_;
  const Meter& meter_;
  Context& context_;
  Survey survey_;
  std::optional<Judge> judge_;
  OutlineErrors outlines_;
};

}  // namespace prune
