#include "prune/compress/max_drop.h"

#include <fmt/core.h>

#include <cmath>
#include <set>

#include "prune/compress/build.h"
#include "prune/evaluate/confidence.h"
#include "prune/evaluate/evaluate.h"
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

}  // namespace

Planned fastest_within_drop(const Job& job, const Meter& meter, FitStore& store, Context& context) {
  constexpr int kMostBuilds = 6;
  const Graph& original = job.original.graph;
  const TestSet test{
      TestSet::Origin::calibration, job.images,
      context.metric ? std::vector<int>() : unfitted_images(*job.calibration, context)};
  Planned best{unchanged_plan(job.original), unfitted(original, original)};
  double passed = 1;
  double failed = context.agreed([&] { return meter.best_reachable; });
  Search search(job, meter, failed, context);
  int builds = 0;
  std::vector<Rival> built;
  int kept = -1;
  for (; builds < kMostBuilds && failed >= 1.06 * passed; ++builds) {
    const double factor = std::min(std::sqrt(passed * failed), 2 * passed);
    Planned planned = search.best(factor, store);
    if (!planned.rebuilt) planned.rebuilt = build(job, planned.plan, store);
    const bool passes = context.agreed([&] {
      if (const std::optional<double> metric = metric_of(planned.rebuilt->graph, job, context)) {
        context.log.note(fmt::format("At {:.2f}x it loses {:.4g} by your metric.", factor,
                                     *job.original_metric - *metric));
        return *job.original_metric - *metric <= job.target().value;
      }
      const std::vector<Quality> both = qualities_of({&planned.rebuilt->graph}, job, test, context);
      const std::optional<Estimate> lost = drop_of(both[1], both[0].near_chance.empty());
      if (!lost)
        refuse(
            "{}: target.max_drop has nothing to count: the original finds nothing in these images",
            job.recipe.name);
      const double drop = lost->value;
      context.log.note(fmt::format("At {:.2f}x it loses {:.2f} points of {} on {} images.", factor,
                                   drop, lost->name, test.images.size()));
      return drop <= job.target().value;
    });
    (passes ? passed : failed) = factor;
    built.push_back({fmt::format("a target of {:.2f}x", factor), planned.plan, *planned.rebuilt});
    if (!passes) continue;
    best = std::move(planned);
    best.sensitivities = search.sensitivities_at(best.plan);
    kept = builds;
  }
  if (passed == 1)
    context.log.warn(
        builds > 0
            ? fmt::format(
                  "every compressed model lost more than {:g} points, so this one is only folded",
                  job.target().value)
            : "these methods and holds allow no faster model, so this one is only folded");
  if (kept >= 0) built.erase(built.begin() + kept);
  best.rivals = std::move(built);
  return best;
}

}  // namespace prune
