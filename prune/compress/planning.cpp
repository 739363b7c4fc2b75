#include "prune/compress/planning.h"

#include <fmt/core.h>

#include <cmath>

#include "prune/calibrate/activations.h"
#include "prune/evaluate/evaluate.h"
#include "prune/plan/complete.h"
#include "prune/plan/correction.h"
#include "prune/plan/planner.h"
#include "prune/rebuild/packing.h"
#include "runtime/error.h"

namespace prune {
namespace {

Survey survey_for(const Job& job, const Context& context) {
  return survey_of(job.recipe, job.original, job.dials, *job.calibration,
                   context.memory - job.memory.survey);
}

/// The survey is probed again on the way, and later plans gain by that.
Plan sizes_for(double factor, Survey& survey, const Job& job, const Meter& meter,
               Context& context) {
  const auto roughly = [&](double most) {
    return plan_within(job.original, survey.dials, meter.prices, most);
  };
  const Attempt steps{
      .plan =
          [&](double most) {
            return plan_within(job.original,
                               dials_at(survey, roughly(most), job.recipe, job.original),
                               meter.prices, most);
          },
      .speed_up =
          [&](const Plan& plan) {
            return time_both(*meter.runtime, job.original.given, skeleton(job.original, plan))
                .speed_up();
          },
      .probe_again =
          [&](double most) {
            const Plan plan = roughly(most);
            survey = probed_at(std::move(survey), plan, job.recipe, job.original, *job.calibration,
                               context.memory - job.memory.survey);
          }};
  if (job.target().counts_time() && meter.runtime)
    return correct_by_timing(meter.prices, factor, meter.runtime->margin(), steps, context.log);
  steps.probe_again(meter.prices.cost_at(factor));
  Plan plan = steps.plan(meter.prices.cost_at(factor));
  if (plan.expected_factor < factor * (1 - 1e-9))
    refuse("{}: the target of {:g}x is unreachable: the best reachable is {:.2f}x", job.recipe.name,
           factor, plan.expected_factor.value_or(1));
  return plan;
}

Plan plan_for(double factor, Survey& survey, const Job& job, const Meter& meter, Context& context) {
  const Stage stage(context.log, "Plan", 1);
  return context.agreed([&] {
    Plan plan = job.recipe.target ? sizes_for(factor, survey, job, meter, context)
                                  : given_plan(job.original, job.dials);
    return completed(std::move(plan), survey, job.recipe, job.original, context.log);
  });
}

/// A drop of a point or two needs more images than calibration holds out.
std::vector<int> unfitted_images(const Calibration& calibration, Context& context) {
  constexpr int kMostMore = 2000;
  std::vector<int> images =
      draw_images(calibration.source, calibration.images() + kMostMore, context).indices;
  images.erase(images.begin(), images.begin() + std::ssize(calibration.fitted));
  if (images.size() < 500)
    context.log.warn(
        fmt::format("the drop is judged on only {} images that calibration left over; give more, "
                    "or lower calibration.images",
                    images.size()));
  return images;
}

}  // namespace

std::vector<Plan> plans_for(const std::vector<double>& factors, const Job& job, const Meter& meter,
                            Context& context) {
  Survey survey = survey_for(job, context);
  std::vector<Plan> plans;
  plans.reserve(factors.size());
  for (const double factor : factors)
    plans.push_back(plan_for(factor, survey, job, meter, context));
  return plans;
}

std::pair<Plan, Rebuilt> fastest_within_drop(const Job& job, const Meter& meter, FitStore& store,
                                             Context& context) {
  constexpr int kMostBuilds = 6;
  const Graph& original = job.original.graph;
  const std::vector<int> images = unfitted_images(*job.calibration, context);
  Survey survey = survey_for(job, context);
  std::pair<Plan, Rebuilt> best{unchanged_plan(job.original), unfitted(original, original)};
  double passed = 1;
  double failed = context.agreed([&] { return meter.best_reachable; });
  int builds = 0;
  for (; builds < kMostBuilds && failed >= 1.06 * passed; ++builds) {
    const double factor = std::min(std::sqrt(passed * failed), 2 * passed);
    Plan plan = plan_for(factor, survey, job, meter, context);
    Rebuilt rebuilt =
        rebuild(*job.calibration, job.original, plan, store, context.memory - job.memory.rebuild);
    const bool passes = context.agreed([&] {
      const std::vector<Quality> both = evaluate({&original, &rebuilt.graph}, *job.images, images,
                                                 calibration_batch(original), context);
      const bool labelled = both[0].top1 && !is_near_chance(original, both[0]);
      const double drop = labelled ? *both[0].top1 - *both[1].top1 : 100 - *both[1].agreement;
      context.log.note(fmt::format("At {:.2f}x it loses {:.2f} points of {} on {} images.", factor,
                                   drop, labelled ? "top-1" : "agreement", images.size()));
      return drop <= job.target().value;
    });
    (passes ? passed : failed) = factor;
    if (passes) best = {std::move(plan), std::move(rebuilt)};
  }
  if (passed == 1)
    context.log.warn(
        builds > 0
            ? fmt::format(
                  "every compressed model lost more than {:g} points, so this one is only folded",
                  job.target().value)
            : "these methods and holds allow no faster model, so this one is only folded");
  return best;
}

}  // namespace prune
