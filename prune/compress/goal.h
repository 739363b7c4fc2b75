#pragma once

#include "prune/compress/choose.h"
#include "prune/plan/latency_table.h"
#include "prune/plan/runtimes.h"

namespace prune {

/// A network as the user gave it, and as the planner sees it.
struct Subject {
  Graph given;
  Graph original;  ///< With BatchNorm folded.
  ChannelGroups groups;
  Freedom freedom;
};

/// What a target counts, and by what factor a plan lowers that. It refers to its arguments.
class Goal {
 public:
  /// A target of time profiles its runtime, unless it names a table.
  Goal(const Recipe& recipe, const Subject& subject, const Execution& execution, Context& context);

  double best_reachable() const;
  void require_reachable(double factor) const;
  /// A plan for time is timed whole, and made again if it misses.
  Planned meet(Chooser& chooser, double factor) const;

  struct Times {
    double original_ms;
    double ms;
  };
  /// In the target's runtime, against the network as it was given. None if the table is from
  /// another machine.
  std::optional<Times> time(const Graph& graph) const;
  /// The same for a finished model, with a warning if it misses a latency target of `factor`.
  std::optional<Times> check(const Graph& finished, double factor) const;
  /// By the cost model.
  double factor_of(const Planned& planned) const { return baseline_ / (planned.cost + fixed_); }

 private:
  void use_table(const Methods& methods);
  Planned correct_by_timing(Chooser& chooser, double factor) const;

  const Recipe& recipe_;
  const Target& target_;
  const Subject& subject_;
  Context& context_;
  int batch_;
  std::unique_ptr<Runtime> runtime_;
  std::optional<LatencyTable> table_;
  CostModel cost_;
  double baseline_ = 0;
  double fixed_ = 0;  ///< What no plan changes, and the cost model leaves out.
};

/// For a finished model that was to be `asked` times faster. A miss within timing's error is none.
void warn_if_slower(const Goal::Times& times, double asked, Console& console);

}  // namespace prune
