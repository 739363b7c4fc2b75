#include "prune/compress/bound.h"

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <set>

#include "prune/context/numbers.h"
#include "prune/evaluate/answers.h"
#include "prune/evaluate/confidence.h"
#include "prune/evaluate/estimates.h"
#include "runtime/error.h"

namespace prune {
namespace {

/// A drop of a point or two needs more images than calibration holds out.
std::vector<int> left_over(const Job& job, Context& context) {
  constexpr int kMostMore = 2000;
  const int drawn = job.calibration ? job.calibration->images() : 0;
  std::vector<int> images = draw_images(*job.images, drawn + kMostMore, context).indices;
  std::set<int> fitted;
  if (job.calibration)
    fitted.insert(job.calibration->fitted.begin(), job.calibration->fitted.end());
  std::erase_if(images, [&](int image) { return fitted.contains(image); });
  return images;
}

}  // namespace

std::string bound_text(const Bound& bound) {
  const char* outcome = bound.holds() ? "holds" : "does not hold";
  if (bound.basis == Bound::Basis::metric)
    return fmt::format("The bound of {:g} {}: it loses {:.4g} by your metric.", bound.allowed,
                       outcome, bound.points);
  constexpr std::array kBases{"", "on {} validation images",
                              "on {} of the images that it was not fitted to",
                              "as the original's probabilities foresee on {} images that it was "
                              "not fitted to, whose labels may have been learnt by heart"};
  return fmt::format(
      "The bound of {:g} {}: it loses {:.2f} points of {} {}, and {:.2f} more are allowed for "
      "chance. {} validation images would halve that allowance.",
      bound.allowed, outcome, bound.points, bound.measure,
      fmt::format(fmt::runtime(kBases[static_cast<int>(bound.basis)]), with_commas(bound.images)),
      bound.margin, with_commas(4 * int64_t{bound.images}));
}

BoundJudge::BoundJudge(const Job& job, Context& context)
    : job_(job), context_(context), blank_{job.recipe.bound.value_or(0)} {
  using enum Bound::Basis;
  if (context.metric) return;
  images_ = job.validation.value_or(TestSet());
  if (!job.validation)
    images_ = {TestSet::Origin::calibration, job.images, left_over(job, context)};
  blank_.basis = job.validation ? validation_images : unfitted_images;
  blank_.images = static_cast<int>(images_.images.size());
  const Answers answers = answers_of(job.original.graph);
  if (job.validation || !job.calibration || answers.classes < 0 || answers.all.size() > 1 ||
      !answers.classifying()->kind->traits().is_softened ||
      job.images->label(images_.images.front()) == kNoLabel)
    return;
  // Other views of an image are new to the original, as fresh images are.
  constexpr double kMostMacs = 1.5e12;
  const Calibration& calibration = *job.calibration;
  const auto count = static_cast<int>(std::clamp<int64_t>(
      images_within(kMostMacs, job.original.graph) / blank_.images, 1, calibration.most_variants));
  blank_.basis = views;
  images_.source = {job.images, &calibration.variants};
  images_.images = calibration.with_variants(images_.images, count);
}

Bound BoundJudge::of_original() const {
  Bound bound = blank_;
  bound.measure = "accuracy";
  return bound;
}

Bound BoundJudge::of(const Graph& graph) const {
  // In standard errors. One candidate in ten that is just past the bound still passes.
  constexpr double kAllowance = 1.28;
  constexpr double kSameAnswers = 1e-9;
  Bound bound = blank_;
  if (const std::optional<double> metric = metric_of(graph, job_, context_)) {
    bound.points = job_.original_metric.value_or(0) - *metric;
    return bound;
  }
  const std::vector<Quality> both = qualities_of({&graph}, job_, images_, context_);
  const std::optional<Estimate> lost = bound.basis == Bound::Basis::views
                                           ? both[1].foreseen_loss
                                           : drop_of(both[1], both[0].near_chance.empty());
  if (!lost)
    refuse("{}: target.max_drop has nothing to count: the original finds nothing in these images",
           job_.recipe.name);
  bound.measure = lost->name;
  bound.points = lost->value;
  // The same answers on every image are no matter of chance.
  bound.margin =
      both[1].divergence > kSameAnswers ? kAllowance * (lost->high - lost->value) / kZ95 : 0;
  return bound;
}

}  // namespace prune
