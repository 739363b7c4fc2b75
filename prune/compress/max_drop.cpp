#include "prune/compress/max_drop.h"

#include <fmt/core.h>

#include <cmath>
#include <set>

#include "prune/compress/build.h"
#include "prune/evaluate/confidence.h"
#include "prune/evaluate/evaluate.h"
#include "prune/race/root_finder.h"
#include "runtime/error.h"

namespace prune {
namespace {

/// A drop of a point or two needs more images than calibration holds out.
std::vector<int> unfitted_images(const Calibration& calibration, Context& context) {
  constexpr int kMostMore = 2000;
  std::vector<int> images =
      draw_images(calibration.source, calibration.images() + kMostMore, context).indices;
  const std::set<int> fitted(calibration.fitted.begin(), calibration.fitted.end());
  std::erase_if(images, [&](int image) { return fitted.contains(image); });
  if (images.size() < 500)
    context.log.warn(
        fmt::format("the drop is judged on only {} images that calibration left over; give more, "
                    "or lower calibration.images",
                    images.size()));
  return images;
}

double points_lost(const Graph& graph, const Job& job, const TestSet& test, Context& context) {
  if (const std::optional<double> metric = metric_of(graph, job, context)) {
    context.log.note(
        fmt::format("It loses {:.4g} by your metric.", *job.original_metric - *metric));
    return *job.original_metric - *metric;
  }
  const std::vector<Quality> both = qualities_of({&graph}, job, test, context);
  const std::optional<Estimate> lost = drop_of(both[1], both[0].near_chance.empty());
  if (!lost)
    refuse("{}: target.max_drop has nothing to count: the original finds nothing in these images",
           job.recipe.name);
  context.log.note(fmt::format("It loses {:.2f} points of {} on {} images.", lost->value,
                               lost->name, test.images.size()));
  return lost->value;
}

}  // namespace

Planned fastest_within_drop(const Job& job, const Meter& meter, Checkpoints& checkpoints,
                            Context& context) {
  constexpr int kMostRaces = 6;
  const Graph& original = job.original.graph;
  const TestSet test{
      TestSet::Origin::calibration, job.images,
      context.metric ? std::vector<int>() : unfitted_images(*job.calibration, context)};
  Search search(job, meter, checkpoints, context);
  // A drop is too noisy to steer by, so all that the finder learns is which side a factor is on.
  RootFinder finder;
  finder.tell(1, 0.5);
  finder.tell(context.agreed([&] { return meter.best_reachable; }), 2);
  std::optional<Planned> best;
  std::vector<Finisher> others;
  const auto add_other = [&](Planned& loser) {
    others.push_back({{loser.plan, loser.factor, loser.divergence},
                      std::move(*loser.rebuilt),
                      job.recipe.effort});
  };
  for (int race = 0; race < kMostRaces && !finder.is_within(1.06); ++race) {
    const double factor = finder.next();
    context.log.note(fmt::format("Trying {:.2f}x.", factor));
    Planned planned = search.winner(factor);
    if (!planned.rebuilt) planned.rebuilt = built(job, planned.plan, checkpoints);
    // The frontier is then drawn by the drop.
    planned.divergence =
        context.agreed([&] { return points_lost(planned.rebuilt->graph, job, test, context); });
    const bool passes = planned.divergence <= job.target().value;
    finder.tell(factor, passes ? 0.5 : 2);
    if (passes && (!best || planned.factor > best->factor)) {
      if (best) add_other(*best);
      best = std::move(planned);
    } else {
      add_other(planned);
    }
  }
  if (!best) {
    context.log.warn(
        others.empty()
            ? "these methods and holds allow no faster model, so this one is only folded"
            : fmt::format(
                  "every compressed model lost more than {:g} points, so this one is only folded",
                  job.target().value));
    best = {unchanged_plan(job.original), unfitted(original, original)};
  }
  best->others = std::move(others);
  return *std::move(best);
}

}  // namespace prune
