#pragma once

#include "prune/compress/meter.h"
#include "prune/compress/outline_errors.h"
#include "prune/rebuild/rebuild.h"
#include "prune/survey/survey.h"

namespace prune {

/// A plan, and its network if that had to be built to choose it.
struct Planned {
  Plan plan;
  std::optional<Rebuilt> rebuilt{};
};

/// Surveys a job once, and then finds plans for it, with the probes, timings and builds that the
/// planner itself does not run. It refers to its arguments.
class Search {
 public:
  /// No factor above `most_factor` will be asked for.
  Search(const Job& job, const Meter& meter, double most_factor, Context& context);

  /// The plan that is expected to be best. Without a target, the factor does not matter.
  Plan likeliest(double factor);
  /// Where resolution or depth is open, it builds that plan and its rivals, and gives the one that
  /// does best on the held-out images.
  Planned best(double factor, FitStore& store);

 private:
  /// A mixture, judged on the held-out images with none of its layers refitted.
  struct Candidate {
    Mixing mixing;
    double lasting;     ///< The divergence of its resolution.
    double repairable;  ///< What its other changes add to that.
    bool is_pure;  ///< Whether it changes only the resolution, only the depth or only the layers.

    double expected(double unrepaired) const { return lasting + unrepaired * repairable; }
  };

  Plan roughly(const Mixing& mixing, double most) const;
  /// The likeliest first.
  std::vector<Candidate> candidates(double factor);
  Plan sizes_for(double factor, const Mixing& mixing, Log& log);
  Plan finished(Plan sizes);
  Plan planned(double factor, const Mixing& mixing);
  std::pair<Planned, double> judged(Plan plan, FitStore& store);

  const Job& job_;
  const Meter& meter_;
  Context& context_;
  Survey survey_;
  std::optional<Judge> judge_;
  OutlineErrors outlines_;
};

}  // namespace prune
