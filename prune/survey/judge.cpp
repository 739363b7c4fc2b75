#include "prune/survey/judge.h"

#include "prune/evaluate/evaluate.h"
#include "prune/evaluate/precision.h"
#include "prune/surgery/resize.h"

namespace prune {
namespace {

constexpr int64_t kEnoughImages = 150;

}  // namespace

Judge::Judge(const Calibration& calibration, const Graph& original, bool may_be_resized,
             double temperature)
    : calibration_(calibration), original_(original) {
  if (may_be_resized && answers_of(original).any(&Traits::has_anchors)) {
    images_ = probed_images(calibration, std::max(kEnoughImages, std::ssize(calibration.held_out)));
    expected_ = readings_of(original, &Traits::has_anchors, calibration.source, images_,
                            *calibration.context.device);
    return;
  }
  const std::vector<int>& images = calibration.held_out;
  probe_.emplace(calibration, original,
                 calibration.with_variants(images, std::ssize(images) < kEnoughImages ? 2 : 1),
                 temperature, 0);
}

double Judge::divergence(const Graph& graph) {
  if (probe_) return usable(probe_->divergence(in_place_of(original_, graph), 0));

  const std::vector<Reading> found = readings_of(graph, &Traits::has_anchors, calibration_.source,
                                                 images_, *calibration_.context.device);
  Matches matches;
  for (size_t i = 0; i < found.size(); ++i)
    matches.add(found[i].objects, confident(expected_[i].objects));
  return usable(1 - matches.pooled_average_precision().value_or(100) / 100);
}

double Judge::divergence_before_refit(const Graph& graph, double zoom) {
  return probe_ ? usable(probe_->divergence_before_refit(in_place_of(original_, graph, zoom)))
                : divergence(graph);
}

}  // namespace prune
