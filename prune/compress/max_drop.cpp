#include "prune/compress/max_drop.h"

#include <fmt/core.h>

#include <cmath>

#include "prune/compress/build.h"
#include "prune/context/deadline.h"

namespace prune {
namespace {

/// Climbs from a safe speed, so that something passes early, and then halves the gap to a failure.
class Climb {
 public:
  Climb(const Job& job, const Meter& meter, const Settings& settings, Context& context,
        const std::function<bool(const Planned&)>& keep)
      : job_(job), meter_(meter), settings_(settings), context_(context), keep_(keep) {}

  Planned run() && {
    constexpr double kFirstStride = 1.5;
    constexpr double kLaterStride = 1.15;
    try {
      // Quick builds find the region, and better ones then have what time is left.
      const bool is_hurried = job_.target().minutes > 0 && job_.recipe.effort != Effort::quick;
      if (is_hurried) climb(Effort::quick, kFirstStride);
      climb(job_.recipe.effort, is_hurried ? kLaterStride : kFirstStride);
    } catch (const OutOfTime&) {
      context_.log.note("The time is up.");
      others_.clear();  // There is none to measure them in.
      if (!best_) return only_folded("no model held the bound in the time given");
    }
    if (best_) {
      best_->others = std::move(others_);
      return *std::move(best_);
    }
    return only_folded(
        others_.empty() ? "these methods and holds allow no faster model"
                        : fmt::format("every compressed model lost more than {:g} points, or may "
                                      "have for all that these images show",
                                      job_.target().value));
  }

 private:
  Planned only_folded(const std::string& cause) {
    context_.log.warn(cause + ", so this one is only folded");
    const Graph& original = job_.original.graph;
    Planned planned{.plan = unchanged_plan(job_.original),
                    .rebuilt = unfitted(original, original),
                    .others = std::move(others_)};
    planned.bound = judge_.of_original();
    return planned;
  }

  double seconds_left() const {
    return job_.target().minutes > 0
               ? 60 * job_.target().minutes - context_.stopwatch.seconds() - seconds_to_finish_
               : INFINITY;
  }

  void climb(Effort effort, double stride) {
    constexpr int kMostRaces = 7;
    constexpr double kNearEnough = 1.06;
    Job job = job_;
    job.recipe.effort = effort;
    Checkpoints checkpoints(job, {job.target().value}, settings_, context_);
    Search search(job, meter_, checkpoints, context_);
    double passed = best_ ? best_->factor : 1;
    double failed = context_.agreed([&] { return meter_.best_reachable; });
    double factor = best_ ? stride * passed : std::max(search.safe_factor(), stride);
    for (int race = 0; race < kMostRaces && failed > kNearEnough * passed; ++race) {
      if (factor >= failed) factor = std::sqrt(passed * failed);
      Planned planned = judged(search, job, checkpoints, factor);
      const double reached = planned.factor;
      const bool passes = take(std::move(planned));
      if (passes) passed = std::max(passed, reached);
      if (!passes || kNearEnough * reached < factor) failed = factor;
      factor = std::min(stride * passed, std::sqrt(passed * failed));
    }
  }

  Planned judged(Search& search, const Job& job, Checkpoints& checkpoints, double factor) {
    if (context_.agreed([&] { return seconds_left() <= 0; })) throw OutOfTime();
    context_.log.note(fmt::format(
        "Trying {:.2f}x.{}{}", factor,
        best_ ? fmt::format(" The best so far is {:.2f}x.", best_->factor) : "",
        std::isinf(seconds_left()) ? "" : fmt::format(" {:.0f} s are left.", seconds_left())));
    const Deadline deadline(context_, [&] { return seconds_left() <= 0; });
    Planned planned = search.winner(factor);
    if (!planned.rebuilt) planned.rebuilt = built(job, planned.plan, checkpoints);
    planned.effort = job.recipe.effort;
    // The frontier is then drawn by the drop.
    planned.divergence = context_.agreed([&] {
      const Bound& bound = planned.bound.emplace(judge_.of(planned.rebuilt->graph));
      context_.log.note(bound_text(bound));
      return bound.points + bound.margin;
    });
    return planned;
  }

  /// Returns whether it passes.
  bool take(Planned planned) {
    planned.others.clear();
    bool passes = planned.divergence <= job_.target().value;
    if (passes && (!best_ || planned.factor > best_->factor)) {
      // The run ends with the same check, and then a timing.
      constexpr double kSecondsOfTiming = 5;
      const Stopwatch stopwatch;
      passes = keep_(planned);
      seconds_to_finish_ = stopwatch.seconds() + kSecondsOfTiming;
      if (!passes) return false;
      if (best_) add_other(*best_);
      best_ = std::move(planned);
    } else {
      add_other(planned);
    }
    return passes;
  }

  void add_other(const Planned& loser) {
    others_.push_back({{loser.plan, loser.factor, loser.divergence},
                       loser.rebuilt.value(),
                       loser.effort.value()});
  }

  const Job& job_;
  const Meter& meter_;
  const Settings& settings_;
  Context& context_;
  const std::function<bool(const Planned&)>& keep_;
  BoundJudge judge_{job_, context_};
  std::optional<Planned> best_;
  std::vector<Finisher> others_;
  double seconds_to_finish_ = 0;
};

}  // namespace

Planned fastest_within_drop(const Job& job, const Meter& meter, const Settings& settings,
                            Context& context, const std::function<bool(const Planned&)>& keep) {
  return Climb(job, meter, settings, context, keep).run();
}

}  // namespace prune
